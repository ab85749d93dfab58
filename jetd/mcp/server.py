"""`jetd mcp`: a fixed tool list in front of any number of skills and servers."""

import asyncio
import gc
import signal
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from mcp import MCPError, stdio_server, types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.context import CallNext, HandlerResult

from jetd import __version__
from jetd.client import AsyncClient
from jetd.client.launcher import HOST_START_SECONDS
from jetd.errors import JetdError
from jetd.mcp.cache import register_servers_files
from jetd.mcp.config import ServerConfig
from jetd.mcp.gateway import Gateway
from jetd.mcp.resources import ResourceProxy
from jetd.mcp.results import ResultFilter, apply_patterns
from jetd.mcp.routing import Router, Settings
from jetd.mcp.tools import Tools
from jetd.mcp.upstream import UpstreamError
from jetd.mcp.validation import install_tolerant_parser

type _Context = ServerRequestContext[Any]

# The lists may change with the servers files, so a host must not cache them.
_UNCACHED = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


class _RequestHandlers:
    def __init__(self, gateway: Gateway, router: Router) -> None:
        results = ResultFilter(router.client, gateway.host, router.cwd)
        self._gateway, self._relay = gateway, gateway.relay
        self._tools, self._proxy = Tools(gateway, router, results), ResourceProxy(gateway, results)

    def build_server(self) -> Server[Any]:
        instructions = self._tools.describe_servers(self._gateway.list_tools()).render_instructions()
        server = Server("jetd", version=__version__, instructions=instructions)
        server.middleware = [self._observe_message]
        handlers: dict[str, tuple[Any, Callable[..., Awaitable[HandlerResult]]]] = {
            "tools/list": (types.PaginatedRequestParams, self._list_tools),
            "tools/call": (types.CallToolRequestParams, self._call_tool),
        }
        if self._gateway.files:
            handlers["prompts/list"] = types.PaginatedRequestParams, self._list_prompts
            handlers["prompts/get"] = types.GetPromptRequestParams, self._get_prompt
            handlers["completion/complete"] = types.CompleteRequestParams, self._complete_argument
        # OpenCode adds three tools to every request once any server has this capability.
        if self._proxy.may_have_items("resources"):
            handlers["resources/list"] = types.PaginatedRequestParams, self._list_resources
            handlers["resources/templates/list"] = types.PaginatedRequestParams, self._list_resources
            handlers["resources/read"] = types.ReadResourceRequestParams, self._read_resource
        for method, (params_type, handler) in handlers.items():
            server.add_request_handler(method, params_type, handler)
        return server

    async def _observe_message(self, ctx: _Context, call_next: CallNext) -> HandlerResult:
        if ctx.method not in ("initialize", "ping"):
            self._relay.attach_session(ctx.session)
        if ctx.method == "notifications/roots/list_changed":
            for upstream in list(self._gateway.upstreams.values()):
                await upstream.notify_roots_changed()
        try:
            return await call_next(ctx)
        except UpstreamError as error:
            raise MCPError(types.INTERNAL_ERROR, apply_patterns(str(error))) from None
        except JetdError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None

    async def _list_tools(self, _context: _Context, _params: object) -> HandlerResult:
        return _UNCACHED | {"tools": await self._tools.list_tools()}

    async def _call_tool(self, context: _Context, params: types.CallToolRequestParams) -> HandlerResult:
        # Only Codex names its conversation.
        session = str((context.meta or {}).get("sessionId") or "")

        async def call() -> dict[str, Any]:
            result = await self._tools.call_tool(params.name, params.arguments or {}, session)
            return {"resultType": "complete", "isError": False} | result

        return await self._relay.run_request(context, params, call)

    async def _list_prompts(self, _context: _Context, _params: object) -> HandlerResult:
        return _UNCACHED | {"prompts": await self._proxy.list_prompts()}

    async def _get_prompt(self, context: _Context, params: types.GetPromptRequestParams) -> HandlerResult:
        async def get() -> dict[str, Any]:
            return {"resultType": "complete"} | await self._proxy.get_prompt(params.name, params.arguments)

        return await self._relay.run_request(context, params, get)

    async def _complete_argument(self, _context: _Context, params: types.CompleteRequestParams) -> HandlerResult:
        return await self._proxy.complete_argument(params)

    async def _list_resources(self, context: _Context, _params: object) -> HandlerResult:
        key = "resources" if context.method == "resources/list" else "resourceTemplates"
        return _UNCACHED | {key: await self._proxy.list_resources(key)}

    async def _read_resource(self, context: _Context, params: types.ReadResourceRequestParams) -> HandlerResult:
        async def read() -> dict[str, Any]:
            return _UNCACHED | await self._proxy.read_resource(params.uri)

        return await self._relay.run_request(context, params, read)


async def _serve_stdio(server: Server[Any]) -> None:
    notifications = NotificationOptions(prompts_changed=True, resources_changed=True)
    async with stdio_server() as (read_stream, write_stream):
        await server.run(read_stream, write_stream, server.create_initialization_options(notifications))


async def serve_requests(
    host: str,
    files: Sequence[Path],
    configs: dict[str, ServerConfig],
    offers_skills: bool,
    read_settings: Callable[[], Settings],
) -> None:
    """Serve on standard input and output until the host disconnects. `configs` is the content of `files`."""
    install_tolerant_parser()
    # Each server has its own process group, so it would outlive a gateway that a signal ended at once.
    terminated = asyncio.Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(signal_number, terminated.set)
    client, cwd = AsyncClient(host=host, start_timeout=HOST_START_SECONDS), Path.cwd()
    warm_up = asyncio.create_task(client.warm_up())
    register_servers_files(host, files)
    gateway = Gateway(host, cwd, files, client)
    gateway.apply_configs(configs)
    gateway.start_tasks()
    server = _RequestHandlers(gateway, Router(client, host, str(cwd), offers_skills, read_settings)).build_server()
    serving, ending = asyncio.create_task(_serve_stdio(server)), asyncio.create_task(terminated.wait())
    # The caller disabled collection for the imports. Their objects are permanent, so no later collection visits them.
    gc.freeze()
    gc.enable()
    await asyncio.wait([serving, ending], return_when=asyncio.FIRST_COMPLETED)
    warm_up.cancel()
    await gateway.close()
    if not serving.done():
        # A thread is blocked on standard input, and cannot be cancelled.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
    serving.result()
