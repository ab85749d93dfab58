"""Read a connected server's catalogue, skipping each invalid item and stopping at a cursor that does not advance."""

import contextlib
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from mcp import Client, ClientSession, MCPError
from mcp.client import MCPMessage, SendNext
from mcp.types import METHOD_NOT_FOUND

from jetd.mcp.catalogue import Catalogue, Description, ToolDefinition
from jetd.mcp.results import apply_patterns
from jetd.mcp.validation import LIST_KEYS, is_app_only, is_valid_result, normalize_tool, repair_call_result

_MAX_ITEMS = 10_000
_MAX_PAGES = 1000
# A server may issue a new cursor with the same items, or with none, forever.
_MAX_PAGES_WITHOUT_PROGRESS = 10
_MAX_INSTRUCTIONS_CHARS = 20_000
_MAX_SKIPPED_NAME_CHARS = 80
_IDENTITY_KEYS = {"tools": "name", "prompts": "name", "resources": "uri", "resourceTemplates": "uriTemplate"}

# The middleware records the skipped tools of the current task's listing here, by name.
_skipped_tools: ContextVar[dict[str, str]] = ContextVar("skipped_tools")


async def repair_results(message: MCPMessage[ClientSession], call_next: SendNext) -> dict[str, Any]:
    """Client middleware that removes or repairs the invalid parts of a result before the SDK validates it."""
    result = await call_next(message)
    version = message.context.protocol_version or ""
    if message.method == "tools/call":
        return repair_call_result(version, result)
    if not (key := LIST_KEYS.get(message.method)):
        return result
    base = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}

    def is_valid(item: Any) -> bool:
        return is_valid_result(message.method, version, base | {key: [item]})

    items = result[key] if isinstance(result.get(key), list) else []
    items = _normalize_tools(items, is_valid) if key == "tools" else list(filter(is_valid, items))
    cursor = result.get("nextCursor")
    return base | {key: items} | ({"nextCursor": str(cursor)} if cursor else {})


def _normalize_tools(tools: list[Any], is_valid: Callable[[Any], bool]) -> list[dict[str, Any]]:
    valid_tools = []
    for tool in tools:
        if is_app_only(tool):
            continue
        try:
            if not is_valid(content := normalize_tool(tool)):
                raise ValueError("its inputSchema is invalid")
            valid_tools.append(content)
        except ValueError as error:
            name = tool.get("name") if isinstance(tool, dict) else None
            label = name[:_MAX_SKIPPED_NAME_CHARS] if isinstance(name, str) else "(unnamed)"
            _skipped_tools.get({})[apply_patterns(label)] = str(error)
    return valid_tools


async def _list_items(list_page: Callable[..., Awaitable[Any]], key: str) -> dict[str, dict[str, Any]]:
    """Return the items of every page by their identity. Raises MCPError only for the first page."""
    items: dict[str, dict[str, Any]] = {}
    cursors: list[str | None] = [None]
    pages_without_progress = 0
    while len(items) < _MAX_ITEMS and len(cursors) <= _MAX_PAGES:
        try:
            page = await list_page(cursor=cursors[-1], cache_mode="bypass")
        except MCPError as error:
            if cursors[-1] is None and error.code != METHOD_NOT_FOUND:
                raise
            break
        previous_count = len(items)
        for item in page.model_dump(mode="json", by_alias=True, exclude_unset=True)[key][: _MAX_ITEMS - len(items)]:
            items.setdefault(item[_IDENTITY_KEYS[key]], item)
        pages_without_progress = pages_without_progress + 1 if len(items) == previous_count else 0
        if page.next_cursor in cursors or pages_without_progress >= _MAX_PAGES_WITHOUT_PROGRESS:
            break
        cursors.append(page.next_cursor)
    return items


async def list_tools(client: Client) -> Catalogue:
    """Return a catalogue of the server's tools and instructions."""
    catalogue = Catalogue()
    with _skipped_tools.set(catalogue.skipped_tools):
        tools = await _list_items(client.list_tools, "tools")
    catalogue.tools = {name: ToolDefinition(content) for name, content in tools.items()}
    if instructions := (client.instructions or "").strip():
        catalogue.instructions = Description({"instructions": instructions[:_MAX_INSTRUCTIONS_CHARS]})
    return catalogue


async def list_other_items(client: Client) -> dict[str, list[dict[str, Any]]]:
    """Return `Catalogue.items`, with a key for each kind of item that the server supports."""
    capabilities = client.server_capabilities
    methods: dict[str, Callable[..., Awaitable[Any]]] = {"prompts": client.list_prompts} if capabilities.prompts else {}
    if capabilities.resources:
        methods |= {"resources": client.list_resources, "resourceTemplates": client.list_resource_templates}
    items: dict[str, list[dict[str, Any]]] = {key: [] for key in methods}
    for key, list_page in methods.items():
        with contextlib.suppress(MCPError):
            listed = await _list_items(list_page, key)
            # `ui://` resources are the pages of MCP Apps, which the gateway does not relay.
            kept = [item for identity, item in listed.items() if not identity.startswith("ui://")]
            items[key] = apply_patterns(kept) if kept else []
    return items
