"""The user's servers as one set of tools, each named `server__tool`."""

import asyncio
import logging
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mcp import types

from jetd.client import AsyncClient, PreparedPool
from jetd.errors import BadInput, JetdError
from jetd.mcp.approval import ApprovalRules
from jetd.mcp.cache import record_changes, save_catalogue
from jetd.mcp.catalogue import Catalogue, Description, ToolDefinition, create_pool_row
from jetd.mcp.config import NAME_SEPARATOR, ServerConfig, get_file_version, read_servers_files
from jetd.mcp.descriptions import DescriptionScreener, find_changes
from jetd.mcp.relay import HostRelay
from jetd.mcp.results import apply_patterns
from jetd.mcp.upstream import Upstream
from jetd.route.messages import quote_text

# How long a search waits for a server with no catalogue. A slower one is named, and continues in the background.
FIRST_LISTING_TIMEOUT_SECONDS = 3
# How long a search waits for a connected server to list its tools again.
_RELISTING_TIMEOUT_SECONDS = 0.5
# Cached servers start after this delay, so that they do not compete for the CPU with the host's first requests.
_START_DELAY_SECONDS = 1
_RELOAD_INTERVAL_SECONDS = 2

logger = logging.getLogger(__name__)


class GatewayTool(NamedTuple):
    upstream: Upstream
    definition: ToolDefinition
    # See ApprovalRules.get_approval.
    approval: str

    @property
    def id(self) -> str:
        return self.upstream.config.qualify_name(self.definition.name)


class Gateway:
    def __init__(self, host: str, cwd: Path, files: Sequence[Path], client: AsyncClient) -> None:
        self.host, self.cwd, self.files = host, cwd, files
        self.relay = HostRelay()
        self.upstreams: dict[str, Upstream] = {}
        # Why the last edit of the servers files was not applied.
        self.reload_error: str | None = None
        self.rules_error = ""
        # The changed definitions that no search has reported yet.
        self.unreported_changes: list[str] = []
        self._screener = DescriptionScreener(client, str(cwd))
        self._configs: dict[str, ServerConfig] = {}
        self._file_versions: object = None
        self._screening_requested = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        # The digest of each tool by id, and the pool of those tools.
        self._pool: tuple[dict[str, str], PreparedPool] = {}, PreparedPool([])

    def start_tasks(self) -> None:
        self._create_task(self._watch_files())
        self._create_task(self._screen_catalogues())

    def _create_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        self._track_task(asyncio.create_task(coroutine))

    def _track_task(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        """Stop every server."""
        for task in self._tasks:
            # A second cancellation would interrupt the shutdown of a removed server.
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def apply_configs(self, configs: dict[str, ServerConfig]) -> None:
        """Start new and changed servers, and stop removed ones. The others stay connected."""
        rules = ApprovalRules(self.host, self.cwd)
        self._configs, self.rules_error = configs, rules.describe_problems()
        previous, self.upstreams = self.upstreams, {}
        for name, config in configs.items():
            # While the rules are unreadable every call is denied, but a running server keeps its state.
            if not (rules.is_server_enabled(name) or (self.rules_error and name in previous)):
                continue
            if name in previous and previous[name].config == config:
                self.upstreams[name] = previous.pop(name)
                continue
            self.upstreams[name] = upstream = Upstream(config, self)
            self._track_task(upstream.task)
            if config.error:
                logger.warning("server %s: %s", quote_text(name), config.error)
            delay = _START_DELAY_SECONDS if upstream.has_catalogue else 0
            asyncio.get_running_loop().call_later(delay, upstream.request_refresh)
        for upstream in previous.values():
            upstream.task.cancel()
        if any(upstream.catalogue.items for upstream in previous.values()):
            self._create_task(self._notify_items_changed())
        self._screening_requested.set()

    def reload_files(self) -> None:
        """Apply any edit of the servers files. After a bad edit, the last valid servers stay."""
        versions = list(map(get_file_version, self.files))
        if versions != self._file_versions:
            self._file_versions, self.reload_error = versions, None
            try:
                self.apply_configs(read_servers_files(self.files, self.host))
            except BadInput as error:
                self.reload_error = str(error)
                logger.warning("%s", error)

    async def _watch_files(self) -> None:
        while self.files:
            await asyncio.sleep(_RELOAD_INTERVAL_SECONDS)
            self.reload_files()

    def handle_catalogue_change(self, upstream: Upstream, previous: Catalogue | None) -> None:
        catalogue = upstream.catalogue
        if previous and (changes := list(map(apply_patterns, find_changes(upstream.config, previous, catalogue)))):
            self.unreported_changes += changes
            record_changes(self.host, changes)
            logger.warning("changed since the last listing: %s", ", ".join(map(quote_text, changes)))
        for digest in catalogue.screened.keys() - {item.digest for item in catalogue.list_descriptions()}:
            del catalogue.screened[digest]
        save_catalogue(upstream.config, catalogue)
        self._screening_requested.set()
        if catalogue.items != (previous and previous.items):
            self._create_task(self._notify_items_changed())

    async def _notify_items_changed(self) -> None:
        await self.relay.send_notification(types.PromptListChangedNotification())
        await self.relay.send_notification(types.ResourceListChangedNotification())

    async def _screen_catalogues(self) -> None:
        while await self._screening_requested.wait():
            self._screening_requested.clear()
            for upstream in list(self.upstreams.values()):
                await self._screener.screen_catalogue(upstream)

    async def screen_description(self, upstream: Upstream, description: Description) -> dict[str, Any]:
        if not self._screener.is_screened(upstream.catalogue, description):
            self._screening_requested.set()
        return await self._screener.screen_description(upstream.config, upstream.catalogue, description)

    async def refresh_tools(self, first_listing_timeout: float = FIRST_LISTING_TIMEOUT_SECONDS) -> None:
        """List every server's tools again. A cached catalogue stands in for a server that has not started."""
        self.reload_files()
        # The host's rules may have enabled or disabled a server.
        self.apply_configs(self._configs)
        await asyncio.gather(
            *(
                upstream.refresh_tools(_RELISTING_TIMEOUT_SECONDS if upstream.has_catalogue else first_listing_timeout)
                for upstream in self.upstreams.values()
                if not (upstream.has_catalogue and upstream.failure and upstream.failure.code == "starting")
            )
        )

    def list_tools(self) -> dict[str, GatewayTool]:
        """Return the tools that are not denied, by id."""
        rules = ApprovalRules(self.host, self.cwd)
        tools = (
            GatewayTool(upstream, definition, rules.get_approval(upstream.config, definition))
            for upstream in self.upstreams.values()
            for definition in upstream.catalogue.tools.values()
        )
        return {tool.id: tool for tool in tools if tool.approval != "deny"}

    def get_pool(self, tools: dict[str, GatewayTool]) -> PreparedPool:
        """Return `tools` as a Route pool; the same object while they are unchanged."""
        identity = {id_: tool.definition.digest for id_, tool in tools.items()}
        if identity != self._pool[0]:
            self._pool = identity, create_pool(list(tools.values()))
        return self._pool[1]

    def get_pool_with(self, tool: GatewayTool) -> PreparedPool:
        """Return a pool that holds `tool`. Reusing the last one keeps a call's cost independent of the tool count."""
        if self._pool[0].get(tool.id) == tool.definition.digest:
            return self._pool[1]
        return self.get_pool(self.list_tools() | {tool.id: tool})

    async def list_failures(self) -> list[dict[str, str]]:
        failed = [
            upstream
            for upstream in self.upstreams.values()
            if upstream.failure and not (upstream.has_catalogue and upstream.failure.code == "starting")
        ]
        reasons = await asyncio.gather(*(upstream.explain_failure() for upstream in failed))
        return [{"name": upstream.name, "reason": reason} for upstream, reason in zip(failed, reasons, strict=True)]

    def _find_upstreams(self, name: str) -> list[tuple[Upstream, str]]:
        """Return each server whose prefix the qualified `name` has, with the rest of the name."""
        prefixes = ((upstream, upstream.config.qualify_name("")) for upstream in self.upstreams.values())
        return [(upstream, name.removeprefix(prefix)) for upstream, prefix in prefixes if name.startswith(prefix)]

    async def resolve_tool(self, name: str) -> GatewayTool:
        """Return the tool, even if it is denied. A bare name is accepted if only one server has it."""
        self.reload_files()
        if not self._find_upstreams(name):
            await self.refresh_tools()
        # A host's rule may match the prefix `SERVER__`, so such a name never resolves to another server's tool.
        if NAME_SEPARATOR not in name:
            ids = [id_ for id_, tool in self.list_tools().items() if tool.definition.name == name]
            if len(ids) > 1:
                raise JetdError(f"several servers have that tool: call {' or '.join(ids)}")
            name = ids[0] if ids else name
        for upstream, tool_name in self._find_upstreams(name):
            if definition := await upstream.get_tool(tool_name):
                approval = ApprovalRules(self.host, self.cwd).get_approval(upstream.config, definition)
                return GatewayTool(upstream, definition, approval)
        if self.rules_error:
            raise JetdError(f"no tool runs until the editor's settings can be read: {self.rules_error}")
        down = "".join(f"; the server {failure['name']} is unavailable" for failure in await self.list_failures())
        raise JetdError(f"no tool is named {name!r}; find_capabilities searches them all{down}")


def create_pool(tools: Sequence[GatewayTool]) -> PreparedPool:
    return PreparedPool(
        [create_pool_row(tool.upstream.config, tool.definition.name, tool.definition.content) for tool in tools]
    )
