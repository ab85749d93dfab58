"""Read pools as people have them: tools in MCP, OpenAI or Anthropic form, or jetd's own rows."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from jetd.errors import BadInput
from jetd.limits import MAX_CAPABILITIES, check_limit
from jetd.messages import dump_json, parse_json, to_message
from jetd.v1 import jetd_pb2 as pb

Row = Mapping[str, Any] | pb.Capability

_SCHEMA_KEYS = ("schema", "inputSchema", "input_schema", "parameters")


def get_capability_id(row: pb.Capability) -> str:
    return row.id or f"{row.kind or 'tool'}:{row.name}"


def check_rows(rows: Iterable[pb.Capability]) -> None:
    for index, row in enumerate(rows):
        if not (row.name or row.id):
            raise BadInput(f"pool[{index}] has no name")
        if row.kind not in ("", "tool", "skill"):
            raise BadInput(f"pool[{index}].kind must be tool or skill")


def to_capabilities(rows: Any) -> list[pb.Capability]:
    if isinstance(rows, Mapping):
        rows = _unwrap_reply(rows).get("tools")
    if not isinstance(rows, list | tuple):
        raise BadInput('pool must be a list of tools, or {"tools": [...]}')
    check_limit("capabilities", len(rows), MAX_CAPABILITIES)
    capabilities = [
        to_message(pb.Capability, _normalize_row(row) if isinstance(row, Mapping) else row, f"pool[{index}]")
        for index, row in enumerate(rows)
    ]
    check_rows(capabilities)
    return capabilities


def _unwrap_reply(document: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the result of a saved JSON-RPC reply, and any other object unchanged."""
    if "jsonrpc" not in document and not isinstance(document.get("result"), Mapping):
        return document
    result = document.get("result")
    if not isinstance(result, Mapping) or "tools" not in result:
        raise BadInput("this JSON-RPC message is not a successful reply to tools/list")
    return result


def _normalize_row(row: Mapping[str, Any]) -> dict[str, Any]:
    function = row.get("function")
    fields = {**row, **function} if isinstance(function, Mapping) else dict(row)
    schema = next((fields[key] for key in _SCHEMA_KEYS if fields.get(key)), None)
    fields["schema"] = schema if schema is None or isinstance(schema, str) else dump_json(schema)
    return fields


def parse_pool(text: str) -> list[pb.Capability]:
    """Read a JSON list, `{"tools": [...]}`, or JSON Lines."""
    # Not splitlines(): that also cuts at U+2028, which JSON allows inside a string.
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        raise BadInput("the file is empty")
    if len(lines) > 1 and _is_whole_value(lines[0][1]):
        values = [_parse_line(number, line) for number, line in lines]
        return to_capabilities([row for value in values for row in _list_rows(value)])
    document = parse_json(text)
    is_one_row = isinstance(document, dict) and "tools" not in _unwrap_reply(document)
    return to_capabilities([document] if is_one_row else document)


def _list_rows(value: Any) -> list[Any]:
    """Return the rows of one line: itself, or in a saved MCP session, the tools of a reply."""
    if not (isinstance(value, dict) and "jsonrpc" in value):
        return [value]
    tools = value["result"].get("tools") if isinstance(value.get("result"), dict) else None
    return tools if isinstance(tools, list) else []


def _is_whole_value(line: str) -> bool:
    try:
        json.loads(line)
    except ValueError, RecursionError:
        return False
    return True


def _parse_line(number: int, line: str) -> Any:
    try:
        return parse_json(line)
    except BadInput as error:
        raise BadInput(f"line {number}: {error}") from None
