"""Relay a server's progress reports and its requests (elicitation, sampling, roots) to the host.

A host of the handshake era takes requests at any time. One of the 2026-07-28 era takes them only as the interim result
of its own request, which it then repeats with the responses. The upstream call stays in progress meanwhile.
"""

import asyncio
import contextlib
import secrets
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar
from typing import Any

from mcp import MCPError, ServerSession, types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

# A host that never repeats its request must not keep the upstream call open forever.
_INPUT_TIMEOUT_SECONDS = 3600
_INPUT_KEY = "input"


class HostRequest:
    """One request of the host, across the rounds in which it is repeated."""

    def __init__(self, context: ServerRequestContext[Any]) -> None:
        self.context = context
        self.input_requests: asyncio.Queue[tuple[types.InputRequest, asyncio.Future[Any]]] = asyncio.Queue()

    async def report_progress(self, progress: float, total: float | None, message: str | None) -> None:
        await self.context.session.report_progress(progress, total, message)


current_request: ContextVar[HostRequest | None] = ContextVar("current_request", default=None)


class HostRelay:
    def __init__(self) -> None:
        # Set at the host's first request after the handshake, when its capabilities are known.
        self.connected = asyncio.Event()
        self.is_modern = False
        self._session: ServerSession | None = None
        # By request_state.
        self._suspended: dict[str, tuple[HostRequest, asyncio.Task[Any], asyncio.Future[Any]]] = {}

    def attach_session(self, session: ServerSession) -> None:
        if self._session is None:
            self._session, self.is_modern = session, session.protocol_version in MODERN_PROTOCOL_VERSIONS
            self.connected.set()

    def create_client_options(self, get_request: Callable[[], HostRequest | None]) -> dict[str, Any]:
        """Return the options for an upstream Client that has the host's capabilities.

        `get_request` returns the host's request that the server is working on.
        """

        def create_callback(request_type: Any, result_type: Any) -> Callable[..., Awaitable[Any]]:
            async def relay_request(_context: object, params: object = None) -> Any:
                return await self._request_input(request_type(params=params), result_type, get_request())

            return relay_request

        capabilities = (self._session and self._session.client_capabilities) or types.ClientCapabilities()
        options: dict[str, Any] = {}
        if capabilities.elicitation is not None:
            options["elicitation_callback"] = create_callback(types.ElicitRequest, types.ElicitResult)
            options["elicitation_capabilities"] = capabilities.elicitation
        if capabilities.sampling is not None:
            options["sampling_callback"] = create_callback(types.CreateMessageRequest, types.CreateMessageResult)
        if capabilities.roots is not None:
            options["list_roots_callback"] = create_callback(types.ListRootsRequest, types.ListRootsResult)
        return options

    async def _request_input(self, request: Any, result_type: Any, host_request: HostRequest | None) -> Any:
        if self._session and not self.is_modern:
            try:
                return await self._session.send_request(request, result_type)
            except MCPError as error:
                return error.error
        if host_request:
            response: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
            host_request.input_requests.put_nowait((request, response))
            with contextlib.suppress(TimeoutError):
                if (result := await asyncio.wait_for(response, _INPUT_TIMEOUT_SECONDS)) is not None:
                    return result
        return types.ErrorData(code=types.INVALID_REQUEST, message="the client did not respond to this request")

    async def send_notification(self, notification: types.ServerNotification) -> None:
        """Notify a host of the handshake era. A later one gets lists that are never cached."""
        if self._session and not self.is_modern:
            await self._session.send_notification(notification)

    async def run_request[Result](
        self,
        context: ServerRequestContext[Any],
        params: types.InputResponseRequestParams,
        operation: Callable[[], Coroutine[Any, Any, Result]],
    ) -> Result | types.InputRequiredResult:
        """Run `operation` for one request of the host, or resume the operation that `params.request_state` names."""
        if params.request_state is None:
            request = HostRequest(context)
            with current_request.set(request):
                if not self.is_modern:
                    return await operation()
                task = asyncio.create_task(operation())
        elif suspended := self._suspended.pop(params.request_state, None):
            request, task, response = suspended
            request.context = context
            if not response.done():
                response.set_result((params.input_responses or {}).get(_INPUT_KEY))
        else:
            raise MCPError(types.INVALID_PARAMS, "requestState is unknown or was already used")

        next_input = asyncio.create_task(request.input_requests.get())
        try:
            await asyncio.wait([task, next_input], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            task.cancel()
            raise
        finally:
            next_input.cancel()
        if task.done():
            return task.result()
        input_request, response = next_input.result()
        state = secrets.token_urlsafe(16)
        self._suspended[state] = request, task, response
        return types.InputRequiredResult(input_requests={_INPUT_KEY: input_request}, request_state=state)
