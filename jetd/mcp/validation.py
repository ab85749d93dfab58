"""Confine a server's malformed output to the item that holds it. The SDK alone rejects the whole message."""

import json
import logging
from collections.abc import Callable
from functools import cache
from typing import Any

from mcp.types import jsonrpc_message_adapter
from mcp.types.methods import validate_server_result
from pydantic import ValidationError

from jetd.messages import dump_json

# The key of the items in the result of each listing method.
LIST_KEYS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
_MAX_NAME_CHARS = 200
_MAX_SCHEMA_DEPTH = 64
_MAX_DEFINITION_CHARS = 200_000
# Within the recursion limit of the SDK's serializer, and over _MAX_SCHEMA_DEPTH.
_MAX_MESSAGE_DEPTH = 90
_MAX_INTEGER_DIGITS = 4000
_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")


@cache
def install_tolerant_parser() -> None:
    """Make every SDK transport accept a message that is valid JSON but that pydantic's parser rejects.

    The SDK drops such a message, so its request never completes. Its transports have no option for a parser, but all
    of them call this one adapter.
    """
    parse_strictly: Callable[..., Any] = jsonrpc_message_adapter.validate_json

    def parse_message(data: str | bytes, **options: Any) -> Any:
        try:
            return parse_strictly(data, **options)
        except ValidationError as error:
            text = data if isinstance(data, str) else data.decode(errors="replace")
            if '"jsonrpc"' not in text:
                raise
            try:
                # A log line without a newline may precede the message.
                message = json.loads(text[text.find('{"') :], strict=False, parse_int=_parse_integer)
            except ValueError, RecursionError:
                raise error from None
            return jsonrpc_message_adapter.validate_python(_repair_value(message, _MAX_MESSAGE_DEPTH), **options)

    jsonrpc_message_adapter.validate_json = parse_message  # type: ignore[method-assign,assignment]
    # The SDK logs a traceback for each stray line, which stalls every server when one prints thousands.
    logging.getLogger("mcp.client").setLevel(logging.CRITICAL)


def _parse_integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= _MAX_INTEGER_DIGITS else digits


def _repair_value(value: Any, depth: int) -> Any:
    """Replace lone surrogates, and encode each container below `depth` as a JSON string."""
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict | list) and not depth:
        return json.dumps(value)
    if isinstance(value, dict):
        return {_repair_value(key, depth): _repair_value(item, depth - 1) for key, item in value.items()}
    return [_repair_value(item, depth - 1) for item in value] if isinstance(value, list) else value


def _exceeds_depth(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return not depth or any(_exceeds_depth(item, depth - 1) for item in items)


def is_valid_result(method: str, version: str, result: dict[str, Any]) -> bool:
    try:
        validate_server_result(method, version, result)
    except ValidationError:
        return False
    return True


def is_app_only(tool: Any) -> bool:
    """Return whether MCP Apps reserves the tool for its user interface, and hides it from the model."""
    match tool:
        case {"_meta": {"ui": {"visibility": list(visibility)}}}:
            return "model" not in visibility
    return False


def normalize_tool(tool: Any) -> dict[str, Any]:
    """Return the fields of a listed tool that the gateway uses. Raises ValueError with the reason to skip it."""
    name = tool.get("name") if isinstance(tool, dict) else None
    if not (isinstance(name, str) and 0 < len(name) <= _MAX_NAME_CHARS and name.isprintable()):
        raise ValueError("its name is invalid")
    schema, annotations = tool.get("inputSchema") or {}, tool.get("annotations")
    if not isinstance(schema, dict):
        raise ValueError("its inputSchema is not an object")
    if _exceeds_depth(schema, _MAX_SCHEMA_DEPTH):
        raise ValueError(f"its inputSchema is nested more than {_MAX_SCHEMA_DEPTH} levels deep")
    hints = annotations if isinstance(annotations, dict) else {}
    content = {
        "name": name,
        "description": tool["description"] if isinstance(tool.get("description"), str) else "",
        # Arguments are always an object, so a schema that omits or widens `type` means the same with it.
        "inputSchema": schema | {"type": "object"},
        "annotations": {key: hints[key] for key in _HINTS if isinstance(hints.get(key), bool)},
    }
    if len(json.dumps(content, ensure_ascii=False, allow_nan=False)) > _MAX_DEFINITION_CHARS:
        raise ValueError(f"its definition is longer than {_MAX_DEFINITION_CHARS:,} characters")
    return content


def repair_call_result(version: str, result: dict[str, Any]) -> dict[str, Any]:
    """Return a valid tools/call result. The tool has run, so an invalid part is passed on as JSON text."""
    if is_valid_result("tools/call", version, result):
        return result
    base = {"resultType": "complete", "isError": bool(result.get("isError"))}
    content = result.get("content") or []
    blocks = [
        block
        if is_valid_result("tools/call", version, base | {"content": [block]})
        else {"type": "text", "text": block if isinstance(block, str) else dump_json(block)}
        for block in (content if isinstance(content, list) else [content])
    ]
    data = result.get("structuredContent")
    structured = {} if data is None else {"structuredContent": data if isinstance(data, dict) else {"result": data}}
    return base | structured | {"content": blocks}
