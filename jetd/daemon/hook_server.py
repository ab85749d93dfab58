"""Serve the hook socket, so that a hook process only passes bytes. jetd/hooks/relay.py describes the wire format.

Events are handled on threads that call the daemon through the ordinary client, exactly as a hook process does when
this server declines.
"""

import asyncio
import contextlib
import logging
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from jetd import __version__
from jetd.client import Client
from jetd.errors import JetdError
from jetd.hooks import relay
from jetd.hooks.events import EventHandler
from jetd.hooks.replies import encode_reply, read_event
from jetd.hosts import load_hook_protocol
from jetd.limits import MAX_MESSAGE_BYTES

_MAX_CONCURRENT_EVENTS = 32

log = logging.getLogger(__name__)


class _HookCall:
    """One event, shared between its connection's task and the thread that handles it."""

    def __init__(self, header: bytes, payload: bytes) -> None:
        self._version, self._host, self._environment = relay.decode_header(header)
        self._payload = payload
        self._started = time.monotonic()
        self.deadline = self._started + relay.RESULT_TIMEOUT_SECONDS
        # The hook process no longer waits, so nothing may be recorded as delivered.
        self.abandoned = threading.Event()

    def create_reply(self, client: Client) -> bytes | None:
        """Return the reply; None to make the hook process handle the event, and report any failure."""
        try:
            # Over gRPC, a newer hook makes this daemon give way.
            if (
                self._version != __version__
                or self.abandoned.is_set()
                or not (protocol := load_hook_protocol(self._host))
            ):
                return None
            if (event := read_event(protocol, self._payload, self._environment)) is None:
                return b""
            self.deadline = self._started + event.timeout
            handler = EventHandler(client, protocol, event, self.deadline)
            reply = encode_reply(protocol, event, handler.handle_event())
            if not self.abandoned.is_set():
                handler.save_state()
            return reply
        except JetdError:
            return None
        except Exception as error:
            # The error's own message might quote the payload.
            log.error(
                "a hook failed with %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            )
            return None


class HookServer:
    def __init__(self, run_dir: Path) -> None:
        self._socket = run_dir / relay.SOCKET_NAME
        self._client = Client(run_dir=run_dir, autostart=False)
        # Not the default executor: these threads wait for calls that need it.
        self._executor = ThreadPoolExecutor(_MAX_CONCURRENT_EVENTS, "hook")
        self._connections: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        self._socket.unlink(missing_ok=True)
        self._server = await asyncio.start_unix_server(self._accept_connection, self._socket, limit=2**20)

    async def stop(self) -> None:
        """Stop listening, and finish the events that have arrived. The gRPC server must still be running."""
        self._server.close()
        if self._connections:
            await asyncio.wait(self._connections, timeout=relay.RESULT_TIMEOUT_SECONDS)
        self._executor.shutdown(wait=False, cancel_futures=True)
        self._client.close()

    def _accept_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve_connection(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def _serve_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, ValueError):
            async with asyncio.timeout(relay.RESULT_TIMEOUT_SECONDS):
                header_size, payload_size = map(int, (await reader.readline()).split())
                if header_size + payload_size > MAX_MESSAGE_BYTES:
                    return
                call = _HookCall(await reader.readexactly(header_size), await reader.readexactly(payload_size))
            if (reply := await self._wait_for_reply(call, reader, writer)) is not None:
                writer.write(reply or b"\n")
                await writer.drain()

    async def _wait_for_reply(
        self, call: _HookCall, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> bytes | None:
        # A hook process sends nothing after its request, so this read ends only when it disconnects.
        disconnection = asyncio.ensure_future(reader.read(1))
        reply = asyncio.get_running_loop().run_in_executor(self._executor, call.create_reply, self._client)
        futures: list[asyncio.Future[Any]] = [reply, disconnection]
        try:
            while time.monotonic() < call.deadline:
                await asyncio.wait(futures, timeout=relay.HEARTBEAT_INTERVAL_SECONDS, return_when="FIRST_COMPLETED")
                if disconnection.done():
                    # Retrieving a reset connection's error keeps it out of the log.
                    disconnection.exception()
                    break
                if reply.done():
                    return reply.result()
                writer.write(relay.HEARTBEAT)
            return None
        finally:
            call.abandoned.set()
            disconnection.cancel()
