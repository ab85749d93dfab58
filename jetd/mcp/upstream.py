"""One of the user's servers, connected in a background task so that it cannot block any other."""

import asyncio
import contextlib
import contextvars
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from mcp import Client, MCPError, types

from jetd.cache import LRUCache
from jetd.errors import BadInput, JetdError
from jetd.mcp.cache import load_catalogue
from jetd.mcp.catalogue import Catalogue, ToolDefinition
from jetd.mcp.config import ServerConfig
from jetd.mcp.entries import ServerEntry
from jetd.mcp.listing import list_other_items, list_tools
from jetd.mcp.relay import HostRelay, HostRequest, current_request
from jetd.mcp.transports import ConnectionMethod, Failure, connect_client, describe_failure, list_connection_methods

if TYPE_CHECKING:
    from jetd.mcp.oauth import BackgroundSignIn

# A first `npx` or `uvx` downloads its server.
_RESPONSE_TIMEOUT_SECONDS = 60
_MAX_LINKED_URIS = 10_000
_ITEMS_CHANGED = (types.PromptListChangedNotification, types.ResourceListChangedNotification)


class UpstreamError(JetdError):
    """A server failed a request. The message may quote the server."""


class UpstreamOwner(Protocol):
    host: str
    cwd: Path
    relay: HostRelay

    def handle_catalogue_change(self, upstream: Upstream, previous: Catalogue | None) -> None: ...


class Upstream:
    """Connects when a refresh is requested, and again after a failure, so a dead server costs nothing in between."""

    def __init__(self, config: ServerConfig, owner: UpstreamOwner, is_quiet: bool = False) -> None:
        """`is_quiet` discards the server's standard error."""
        self.config, self.name, self._owner, self._is_quiet = config, config.name, owner, is_quiet
        # The resources that recent results linked to.
        self.linked_uris: LRUCache[str, bool] = LRUCache(_MAX_LINKED_URIS)
        cached = load_catalogue(config) if config.entry else None
        # As last listed, in this process or an earlier one. It is kept through a failure.
        self.catalogue = cached or Catalogue()
        self.has_catalogue = cached is not None
        # Why the server cannot be called now.
        self.failure: Failure | None = Failure("starting", "it is still starting")
        self._client: Client | None = None
        self._requests: list[HostRequest | None] = []
        self._sign_in: BackgroundSignIn | None = None
        # Exactly one of these two is set.
        self._refresh_requested, self._refresh_finished = asyncio.Event(), asyncio.Event()
        self._refresh_finished.set()
        self._refresh_started_at = 0.0
        self._items_changed = asyncio.Event()
        self._items_listed = asyncio.Event()
        # An empty context, because the task outlives the `current_request` in which a reload may create it.
        self.task = asyncio.create_task(self._maintain_connection(), context=contextvars.Context())

    def record_links(self, blocks: list[dict[str, Any]]) -> None:
        for block in blocks:
            if uri := block.get("resource", block).get("uri"):
                self.linked_uris.put(uri, True)

    def request_refresh(self) -> None:
        """List the tools again in the background, connecting first if needed."""
        # A server that is busy with a long call may not respond, and must not be disconnected for that.
        if not self._refresh_requested.is_set() and not (self._requests and self._client):
            self._refresh_started_at = time.monotonic()
            self._refresh_requested.set()
            self._refresh_finished.clear()

    async def refresh_tools(self, timeout: float | None) -> None:
        """Request a refresh, and wait for it until `timeout` seconds after it started."""
        self.request_refresh()
        await self._wait_for(self._refresh_finished, timeout)

    async def wait_for_items(self, timeout: float) -> None:
        """Wait for the first listing of prompts and resources, unless they are cached."""
        if self.catalogue.items is None and self.failure and self.failure.code == "starting":
            await self.refresh_tools(timeout)
        if self._client and self.catalogue.items is None:
            await self._wait_for(self._items_listed, timeout)

    async def _wait_for(self, event: asyncio.Event, timeout: float | None) -> None:
        remaining = None if timeout is None else self._refresh_started_at + timeout - time.monotonic()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(event.wait(), remaining)

    async def get_tool(self, name: str) -> ToolDefinition | None:
        """Return the tool as the running server lists it, never from the cache. Raises JetdError if it is down."""
        if self.failure or name not in self.catalogue.tools or self._refresh_requested.is_set():
            await self.refresh_tools(timeout=None)
        await self._get_client()
        return self.catalogue.tools.get(name)

    async def send_request[Result](self, operation: Callable[[Client], Awaitable[Result]]) -> Result:
        """Run `operation` once; a request that got no response may have taken effect. Raises JetdError."""
        if self.failure:
            await self.refresh_tools(timeout=None)
        client = await self._get_client()
        self._requests.append(request := current_request.get())
        try:
            return await operation(client)
        except Exception as error:
            if isinstance(error, MCPError) and error.code == types.URL_ELICITATION_REQUIRED:
                raise
            failure = describe_failure(error)
        finally:
            self._requests.remove(request)
        self.request_refresh()
        if failure.code == "sign_in_required":
            raise JetdError(f"the call to the server {self.name} failed: {await self._offer_sign_in()}")
        raise UpstreamError(f"the call to the server {self.name} failed: {failure.reason}")

    async def notify_roots_changed(self) -> None:
        if self._client:
            await self._client.session.send_notification(types.RootsListChangedNotification())

    async def explain_failure(self) -> str:
        """Return why the server is unavailable, with a link if the user has to sign in."""
        if self.failure and self.failure.code == "sign_in_required":
            return await self._offer_sign_in()
        return self.failure.reason if self.failure else ""

    async def _offer_sign_in(self) -> str:
        from jetd.mcp.oauth import BackgroundSignIn

        if self._sign_in is None or self._sign_in.task.done():
            self._sign_in = BackgroundSignIn(self.name, self._expand_entry(), self.request_refresh)
        link = await self._sign_in.get_link()
        remedy = f"open {link}" if link else f"run `jetd mcp --servers FILE --login {self.name}`"
        return f"it needs sign-in, for which the user must {remedy}"

    async def _get_client(self) -> Client:
        if self._client is None:
            raise JetdError(f"the server {self.name} is unavailable: {await self.explain_failure()}")
        return self._client

    def _expand_entry(self) -> ServerEntry:
        return self.config.expand_entry(self._owner.host, self._owner.cwd)

    def _finish_refresh(self) -> None:
        self._refresh_requested.clear()
        self._refresh_finished.set()

    async def _maintain_connection(self) -> None:
        try:
            await self._owner.relay.connected.wait()
            # An error while the connection closes can replace the cancellation.
            while not self.task.cancelling() and await self._refresh_requested.wait():
                self.failure = await self._connect_until_failure()
                was_connected, self._client = self._client is not None, None
                # A server that exited while idle is restarted before its failure is reported.
                if not was_connected:
                    self._finish_refresh()
        finally:
            self._client, self.failure = None, Failure("connection_failed", "its entry was changed or removed")
            self._refresh_requested.set()
            self._refresh_finished.set()
            if self._sign_in:
                self._sign_in.task.cancel()

    async def _connect_until_failure(self) -> Failure:
        try:
            entry = self._expand_entry()
        except BadInput as error:
            return describe_failure(error)
        failures = []
        for method in list_connection_methods(entry, self._owner.relay.is_modern):
            try:
                await self._serve_connection(entry, method)
            except Exception as error:
                failures.append(describe_failure(error))
            else:
                failures.append(Failure("connection_failed", "it closed the connection"))
            if self._client or self.task.cancelling() or failures[-1].code != "protocol_error":
                break
        return failures[-1] if self._client or failures[-1].code == "sign_in_required" else failures[0]

    async def _serve_connection(self, entry: ServerEntry, method: ConnectionMethod) -> None:
        timeout = max(_RESPONSE_TIMEOUT_SECONDS, entry.timeout_ms / 1000, entry.startup_timeout_sec)
        options = self._owner.relay.create_client_options(self._get_host_request)
        options["message_handler"] = self._handle_notification
        async with contextlib.AsyncExitStack() as stack:
            async with asyncio.timeout(timeout):
                client = await connect_client(self.name, entry, method, stack, options, self._is_quiet)
            # A slow or silent resources/list must not delay the tools.
            stack.callback(asyncio.create_task(self._track_items(client)).cancel)
            while await self._refresh_requested.wait():
                async with asyncio.timeout(timeout):
                    catalogue = await list_tools(client)
                catalogue.items, catalogue.screened = self.catalogue.items, self.catalogue.screened
                self._replace_catalogue(catalogue)
                self._client, self.failure = client, None
                self._finish_refresh()

    async def _track_items(self, client: Client) -> None:
        await self._refresh_finished.wait()
        while True:
            self._items_changed.clear()
            with contextlib.suppress(Exception):
                items = await list_other_items(client)
                self._replace_catalogue(replace(self.catalogue, items=items))
            self._items_listed.set()
            await self._items_changed.wait()

    def _replace_catalogue(self, catalogue: Catalogue) -> None:
        previous = self.catalogue if self.has_catalogue else None
        if catalogue != previous:
            self.catalogue, self.has_catalogue = catalogue, True
            self._owner.handle_catalogue_change(self, previous)

    def _get_host_request(self) -> HostRequest | None:
        """A request of the handshake era does not say which call it belongs to, so take the latest."""
        return current_request.get() or next(reversed(self._requests), None)

    async def _handle_notification(self, message: Any) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.request_refresh()
        elif isinstance(message, _ITEMS_CHANGED):
            self._items_changed.set()
        elif isinstance(message, types.ElicitCompleteNotification):
            await self._owner.relay.send_notification(message)
