"""List and run the tools of `jetd mcp`."""

import asyncio
from typing import Any

from jetd import hosts
from jetd.client import to_json
from jetd.errors import BadInput, JetdError
from jetd.mcp.approval import CALL_ALLOWED_TOOL, CALL_READ_ONLY_TOOL, CALL_TOOL, is_valid_caller, select_caller
from jetd.mcp.catalogue import compact_schema
from jetd.mcp.definitions import ToolListing
from jetd.mcp.gateway import Gateway, GatewayTool, create_pool
from jetd.mcp.relay import current_request
from jetd.mcp.results import ResultFilter, create_text_block
from jetd.mcp.routing import Router
from jetd.mcp.search import Search
from jetd.mcp.skill_files import read_skill_file, render_skill
from jetd.mcp.upstream import UpstreamError
from jetd.messages import dump_json, parse_json

# The list cannot change later, so it waits this long for an uncached server whose tools may have an "ask" rule.
_LISTING_TIMEOUT_SECONDS = 4


class Tools:
    def __init__(self, gateway: Gateway, router: Router, results: ResultFilter) -> None:
        self._gateway, self._router, self._results = gateway, router, results
        self._search = Search(gateway, router)
        self._listing: asyncio.Task[list[dict[str, Any]]] | None = None
        # From each declared name to the tool's id.
        self._declared_ids: dict[str, str] = {}

    def describe_servers(self, tools: dict[str, GatewayTool]) -> ToolListing:
        servers: dict[str, list[str]] = {name: [] for name in self._gateway.upstreams}
        for tool in tools.values():
            servers[tool.upstream.name].append(tool.definition.name)
        has_allowed_tools = any(tool.approval == "allow" for tool in tools.values())
        host, offers_skills = self._gateway.host, self._router.offers_skills
        return ToolListing(host, offers_skills, servers if self._gateway.files else None, has_allowed_tools)

    async def list_tools(self) -> list[dict[str, Any]]:
        """Return the same list for the life of the process, which keeps the provider's prompt cache."""
        self._listing = self._listing or asyncio.create_task(self._create_listing())
        return await asyncio.shield(self._listing)

    async def _create_listing(self) -> list[dict[str, Any]]:
        if hosts.load_tool_rules(self._gateway.host):
            await self._gateway.refresh_tools(_LISTING_TIMEOUT_SECONDS)
        tools = self._gateway.list_tools()
        listed = self.describe_servers(tools).list_tools()
        if restricted := [tool for tool in tools.values() if tool.approval == "ask"]:
            barred_ids = await self._router.list_barred_ids(create_pool(restricted))
            listed += [await self._declare_tool(tool) for tool in restricted if tool.id not in barred_ids]
        self._search.listed_names = {tool["name"] for tool in listed}
        return listed

    async def _declare_tool(self, tool: GatewayTool) -> dict[str, Any]:
        name = select_caller(tool.upstream.config, tool.definition, tool.approval)
        is_first = not any(id_.startswith(tool.upstream.config.qualify_name("")) for id_ in self._declared_ids.values())
        self._declared_ids[name] = tool.id
        content = await self._gateway.screen_description(tool.upstream, tool.definition)
        description = content["description"]
        # The agent may call a declared tool without a search, which is what delivers the instructions otherwise.
        if is_first and (instructions := tool.upstream.catalogue.instructions):
            screened = await self._gateway.screen_description(tool.upstream, instructions)
            description += f"\n\nIts server's instructions: {screened['instructions']}"
        schema = compact_schema(content["inputSchema"])
        return {"name": name, "description": description, "inputSchema": schema, "annotations": content["annotations"]}

    async def call_tool(self, name: str, arguments: dict[str, Any], session: str) -> dict[str, Any]:
        """Return the tools/call result of one of jetd's tools, listed or not."""
        try:
            if name in (CALL_TOOL, CALL_READ_ONLY_TOOL, CALL_ALLOWED_TOOL):
                return await self._call_upstream(name, _get_text(arguments, "name"), _get_object(arguments), session)
            if name in self._declared_ids:
                return await self._call_upstream(name, self._declared_ids[name], arguments, session)
            output = await self._call_own_tool(name, arguments)
            return {"content": [create_text_block(output) if isinstance(output, str) else output]}
        except JetdError as error:
            return {"content": [create_text_block(str(error))], "isError": True}

    async def _call_own_tool(self, name: str, arguments: dict[str, Any]) -> str | dict[str, Any]:
        match name:
            case "find_capabilities":
                return await self._search.find_capabilities(_get_text(arguments, "query"))
            case "load_skill":
                pool = self._gateway.get_pool(self._gateway.list_tools())
                skill = await self._router.load_skill(_get_text(arguments, "name"), pool)
                if arguments.get("file"):
                    return await asyncio.to_thread(read_skill_file, skill, _get_text(arguments, "file"))
                return await asyncio.to_thread(render_skill, skill, self._gateway.host)
            case "filter_passages":
                options: Any = {key: arguments.get(key) for key in ("candidates", "top_k", "private")}
                return dump_json(to_json(await self._router.client.filter(_get_text(arguments, "query"), **options)))
            case "read_result":
                result_id = _get_text(arguments, "result_id")
                return await self._results.read_result(result_id, arguments.get("query"), arguments.get("offset"))
        raise BadInput(f"jetd has no tool named {name!r}; a tool from find_capabilities is called with its call_with")

    async def _call_upstream(self, caller: str, name: str, arguments: dict[str, Any], session: str) -> dict[str, Any]:
        tool = await self._gateway.resolve_tool(name)
        self._check_approval(caller, tool)
        await self._router.permit_call(tool.id, self._gateway.get_pool_with(tool))
        request = current_request.get()
        try:
            response = await tool.upstream.send_request(
                lambda client: client.call_tool(
                    tool.definition.name, arguments, progress_callback=request.report_progress if request else None
                )
            )
            result = response.model_dump(mode="json", by_alias=True, exclude_none=True)
        except UpstreamError as error:
            result = {"content": [create_text_block(str(error))], "isError": True}
        tool.upstream.record_links(result["content"])
        return await self._results.prune_result(result, tool.id, arguments, tool.definition.is_repeatable, session)

    def _check_approval(self, caller: str, tool: GatewayTool) -> None:
        config = tool.upstream.config
        if is_valid_caller(caller, config, tool.definition, tool.approval):
            return
        if tool.approval == "deny":
            raise JetdError(f"{tool.id} is refused: the user's settings deny or exclude it")
        expected_caller = select_caller(config, tool.definition, tool.approval)
        if tool.approval == "ask" and expected_caller not in self._declared_ids:
            raise JetdError(f"{tool.id} needs the user's approval, which works after the user restarts the editor")
        if tool.approval == "ask":
            raise JetdError(f"{tool.id} needs the user's approval, so call jetd's tool {expected_caller} directly")
        if caller == CALL_READ_ONLY_TOOL:
            raise JetdError(f"{tool.id} is not marked read-only, so it goes through {CALL_TOOL}")
        raise JetdError(f"{tool.id} goes through {expected_caller}")


def _get_text(arguments: dict[str, Any], key: str) -> str:
    value = arguments.get(key)
    if not isinstance(value, str):
        raise BadInput(f"{key} is missing" if value is None else f"{key} must be a string")
    if not value.strip() or "\0" in value:
        raise BadInput(f"{key} is empty or holds a null character")
    return value


def _get_object(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the nested `arguments`. Some models send an object that has no declared properties as JSON text."""
    value = arguments.get("arguments") or {}
    if not isinstance(value := parse_json(value) if isinstance(value, str) else value, dict):
        raise BadInput("arguments must be an object")
    return value
