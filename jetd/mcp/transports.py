"""Connect to one server, and describe a failure without quoting its URL or headers."""

import contextlib
import subprocess
import sys
from typing import Any, NamedTuple

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from jetd.errors import BadInput
from jetd.mcp.entries import ServerEntry
from jetd.mcp.listing import repair_results
from jetd.mcp.results import apply_patterns

# There is no read timeout, because the host cancels a call that exceeds its own.
_HTTP_TIMEOUT = httpx2.Timeout(30, read=None)
_SSE_READ_TIMEOUT_SECONDS = 86_400
_MAX_REASON_CHARS = 2000


class Failure(NamedTuple):
    # "starting", "invalid_entry", "sign_in_required", "timeout", "protocol_error" or "connection_failed".
    code: str
    reason: str


class ConnectionMethod(NamedTuple):
    # The SDK's `mode`.
    mode: str
    uses_sse: bool


def list_connection_methods(entry: ServerEntry, prefers_modern: bool) -> list[ConnectionMethod]:
    """Return the methods to try in order. The host's own protocol era is first, as it was without the gateway."""
    if entry.url and entry.type == "sse":
        return [ConnectionMethod("legacy", uses_sse=True)]
    modes = ["auto", "legacy"] if prefers_modern else ["legacy", "auto"]
    may_use_sse = bool(entry.url) and entry.type in ("", "remote")
    return [ConnectionMethod(mode, False) for mode in modes] + [ConnectionMethod("legacy", True)] * may_use_sse


async def connect_client(
    name: str,
    entry: ServerEntry,
    method: ConnectionMethod,
    stack: contextlib.AsyncExitStack,
    options: dict[str, Any],
    is_quiet: bool,
) -> Client:
    """Connect to an expanded entry. Closing `stack` disconnects, and stops a server that was started."""
    transport: Any
    if entry.command:
        parameters = StdioServerParameters(command=entry.command, args=entry.args, env=entry.env, cwd=entry.cwd)
        error_log: Any = subprocess.DEVNULL if is_quiet else sys.stderr
        transport = stdio_client(parameters, error_log)
    else:
        # The SDK's OAuth package is slow to import.
        from jetd.mcp.oauth import create_auth

        auth = await create_auth(name, entry)
        if method.uses_sse:
            transport = sse_client(entry.url, entry.headers, sse_read_timeout=_SSE_READ_TIMEOUT_SECONDS, auth=auth)
        else:
            http = httpx2.AsyncClient(headers=entry.headers, timeout=_HTTP_TIMEOUT, auth=auth)
            transport = streamable_http_client(entry.url, http_client=await stack.enter_async_context(http))
    client = Client(transport, mode=method.mode, validate_tool_results=False, middleware=[repair_results], **options)
    return await stack.enter_async_context(client)


def describe_failure(error: BaseException) -> Failure:
    if isinstance(error, BaseExceptionGroup):
        return describe_failure(error.exceptions[0])
    if isinstance(error, BadInput):
        return Failure("invalid_entry", str(error))
    if isinstance(error, TimeoutError):
        return Failure("timeout", "it did not respond in time")
    if isinstance(error, httpx2.HTTPStatusError):
        return Failure("protocol_error", f"HTTP {error.response.status_code}")
    if isinstance(error, OSError) and error.strerror:
        return Failure("connection_failed", error.strerror)
    if isinstance(error, MCPError):
        return Failure("protocol_error", apply_patterns(str(error)[:_MAX_REASON_CHARS]))
    from mcp.client.oauth import AuthorizationRequiredError

    if isinstance(error, AuthorizationRequiredError):
        return Failure("sign_in_required", "it needs sign-in")
    # The text of other errors may quote the URL, with any key in it.
    return Failure("connection_failed", type(error).__name__)
