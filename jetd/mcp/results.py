"""Screen and prune what a server returns."""

import json
from typing import Any

from jetd.client import AsyncClient
from jetd.hosts import load_hook_protocol
from jetd.messages import dump_json
from jetd.screen.wording import FIELD

# A host counts its own wrapper around a result towards its limit.
_WRAPPER_CHARS = 200
# Codex's models call MCP tools from JavaScript, which parses the result.
_SCRIPTING_HOSTS = ("codex",)


class ResultFilter:
    def __init__(self, client: AsyncClient, host: str, cwd: str) -> None:
        self._client, self._host, self._cwd = client, host, cwd
        protocol = load_hook_protocol(host)
        limits = (
            {"host_max_chars": protocol.max_result_chars, "host_max_bytes": protocol.max_result_bytes}
            if protocol
            else {}
        )
        self._limits: Any = {key: limit - _WRAPPER_CHARS for key, limit in limits.items() if limit}

    async def prune_result(
        self, result: dict[str, Any], tool_id: str, arguments: dict[str, Any], is_repeatable: bool | None, session: str
    ) -> dict[str, Any]:
        """Return a tools/call result, error or not, with its text screened and pruned. Binary data is unchanged."""
        data = result.get("structuredContent")
        content = {"content": result["content"] or [create_text_block("" if data is None else dump_json(data))]}
        if data is not None:
            # Clients of the handshake era accept only an object.
            content["structuredContent"] = data if isinstance(data, dict) else {"result": data}
        # The host's limit applies to what a script prints, not to the result that it parses.
        options = {"read_by_script": True} if self._host in _SCRIPTING_HOSTS else self._limits
        response = await self._client.prune(
            json=content,
            tool=tool_id,
            arguments=arguments,
            cwd=self._cwd,
            session=session,
            tool_output=True,
            repeatable=is_repeatable,
            **options,
        )
        if response.changed:
            content = json.loads(response.json)
        if response.agent_note:
            content["content"].append(create_text_block(response.agent_note))
            # Claude Code and Codex show the model only the structured content.
            if isinstance(data := content.get("structuredContent"), dict):
                data[FIELD] = {"withheld": len(response.withheld), "note": response.agent_note}
        return content | {"isError": bool(result.get("isError"))}

    async def read_result(self, result_id: str, query: str | None, offset: int | None) -> str:
        return (await self._client.read_result(result_id, query, offset, cwd=self._cwd, **self._limits)).text


def create_text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def apply_patterns(value: Any) -> Any:
    """Screen the strings of a JSON value with the patterns alone, for text that is meant to instruct the agent."""
    # Compiling the patterns is slow, and a search with no failure to report does not need them.
    from jetd.screen.document import JsonDocument
    from jetd.screen.patterns import find_hits

    document = JsonDocument(dump_json([value]))
    for segment in document.segments:
        segment.hits = find_hits(segment.text)
    return json.loads(document.render(unchecked=False))[0]
