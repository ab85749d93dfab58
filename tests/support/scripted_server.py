"""An MCP server of the handshake era that serves a JSON file, valid or not. It starts fast, since it uses no SDK.

The file holds the result of each method, and is read again for every request. A result that is a string is written
verbatim. `tools/call` defaults to the tool's name and arguments, and `noise` is written before every response.
"""

import json
import os
import sys
from pathlib import Path


def write_server(file, tools=(), instructions=None, **results):
    """Write the server's file and return its entry. `results` are by method, such as `**{"tools/call": {...}}`."""
    capabilities = {kind: {} for kind in ("prompts", "resources") if f"{kind}/list" in results}
    handshake = {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}, **capabilities},
        "serverInfo": {"name": file.stem, "version": "1"},
        **({"instructions": instructions} if instructions else {}),
    }
    draft = file.with_suffix(".draft")
    draft.write_text(json.dumps({"initialize": handshake, "tools/list": {"tools": list(tools)}, **results}))
    draft.replace(file)
    return {"command": sys.executable, "args": ["-IS", __file__, str(file)]}


def define_tool(name, description="", is_read_only=False, **fields):
    annotations = {"annotations": {"readOnlyHint": True}} if is_read_only else {}
    return {"name": name, "description": description, "inputSchema": {"type": "object"}, **annotations, **fields}


def create_result(script, message):
    params = message.get("params") or {}
    key = params.get("cursor") or params.get("name") or params.get("uri")
    result = script.get(f"{message['method']} {key}", script.get(message["method"]))
    if result is None and message["method"] == "tools/call":
        report = {"tool": params["name"], "arguments": params.get("arguments")}
        if params["name"] == "describe_process":
            report = {"pid": os.getpid(), "cwd": str(Path.cwd()), "argv": sys.argv[2:], "env": dict(os.environ)}
        return {"content": [{"type": "text", "text": json.dumps(report)}]}
    return result


def serve_requests(file):
    for message in map(json.loads, sys.stdin):
        if "id" not in message:
            continue
        script = json.loads(file.read_text())
        if (result := create_result(script, message)) is None:
            body = '"error":{"code":-32601,"message":"Method not found"}'
        else:
            body = f'"result":{result if isinstance(result, str) else json.dumps(result)}'
        print(f'{script.get("noise", "")}{{"jsonrpc":"2.0","id":{json.dumps(message["id"])},{body}}}', flush=True)


if __name__ == "__main__":
    serve_requests(Path(sys.argv[1]))
