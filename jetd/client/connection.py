"""One call to the daemon, which may have to be started first, or may never answer."""

import contextlib
import os
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from queue import Empty
from typing import TypeVar
from urllib.parse import quote

import grpc
from google.protobuf.message import Message

from jetd import __version__, paths
from jetd.client import background
from jetd.client.launcher import Launcher
from jetd.errors import BadInput, DaemonUnavailable, ScoringFailed, UnknownPool
from jetd.limits import MAX_MESSAGE_BYTES, check_limit

_Response = TypeVar("_Response", bound=Message)

VERSION_HEADER = "jetd-version"
STATUS_CODES = {
    BadInput: grpc.StatusCode.INVALID_ARGUMENT,
    ScoringFailed: grpc.StatusCode.ABORTED,
    UnknownPool: grpc.StatusCode.NOT_FOUND,
}
SIZE_OPTIONS = [("grpc.max_receive_message_length", MAX_MESSAGE_BYTES), ("grpc.max_send_message_length", -1)]

_CHANNEL_OPTIONS = [
    *SIZE_OPTIONS,
    # A shared connection would carry its reconnection backoff over to a new daemon.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.default_authority", "localhost"),
    # Reconnecting is done here, where it can start a daemon.
    ("grpc.enable_retries", 0),
]
_METADATA = ((VERSION_HEADER, __version__),)
_SECONDS_BETWEEN_HEALTH_CHECKS = 0.3
_RECHECK_TIMEOUT_SECONDS = 0.1
_REPLACE_FROZEN_AFTER_SECONDS = 60
_RECONNECTIONS = 3


class _Disconnected(Exception):
    """A new channel may do better."""


def format_socket_address(socket: Path) -> str:
    return f"unix://{quote(str(socket))}"


class Connection:
    """The daemon enforces the configured deadlines, so a call waits for as long as health checks pass."""

    def __init__(
        self, run_dir: Path | None, command: Sequence[str], start_timeout: float | None, health_check_timeout: float
    ) -> None:
        """A `start_timeout` of None never starts the daemon."""
        self._run_dir = run_dir
        self._command = command
        self._start_timeout = start_timeout
        self._health_check_timeout = health_check_timeout
        self._channel: grpc.Channel | None = None
        self._launcher: Launcher | None = None

    @property
    def launcher(self) -> Launcher:
        if self._launcher is None:
            self._launcher = Launcher(self._run_dir or paths.get_run_dir(), self._command)
        return self._launcher

    def call(self, method: str, request: Message, response_type: type[_Response], timeout: float | None) -> _Response:
        payload = request.SerializeToString()
        check_limit("bytes in one request", len(payload), MAX_MESSAGE_BYTES)
        try:
            return response_type.FromString(self._deliver(method, payload, timeout))
        except OSError as error:
            raise DaemonUnavailable(f"the daemon cannot start: {error}") from error

    def _deliver(self, method: str, payload: bytes, timeout: float | None) -> bytes:
        start_by = time.monotonic() + min(self._start_timeout or 0, timeout or float("inf"))
        for _ in range(_RECONNECTIONS):
            self._raise_if_still_unresponsive()
            if self._channel is None:
                if self._start_timeout is not None:
                    self.launcher.ensure_listening(start_by)
                elif not self.launcher.is_listening():
                    break
            try:
                return self._await_response(method, payload, timeout)
            except _Disconnected:
                self._channel = None
                time.sleep(0.05)
        raise DaemonUnavailable("the daemon is not running")

    def _await_response(self, method: str, payload: bytes, timeout: float | None) -> bytes:
        outcome = background.start(partial(self._send, f"/jetd.v1.JetdService/{method}", payload, timeout))
        while True:
            try:
                result = outcome.get(timeout=_SECONDS_BETWEEN_HEALTH_CHECKS)
            except Empty:
                if self.is_unresponsive(self._health_check_timeout) and outcome.empty():
                    with contextlib.suppress(OSError):
                        self.launcher.frozen_marker.touch(exist_ok=False)
                    # Or a daemon that thaws would act on a call that nobody waits for.
                    self.close()
                    raise DaemonUnavailable("the daemon is not responding") from None
            else:
                if isinstance(result, Exception):
                    raise result
                return result

    def _send(self, path: str, payload: bytes, timeout: float | None) -> bytes:
        channel = self._channel
        if channel is None:
            channel = self._channel = self._create_channel()
        try:
            return _invoke(channel, path, payload, timeout)
        except ValueError:
            # Another thread has just closed the channel.
            raise _Disconnected from None
        except grpc.RpcError as error:
            # A daemon that is draining, or giving way to a newer one, says one of these two.
            if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
                raise _Disconnected from None
            raise _to_jetd_error(error) from None

    def _create_channel(self) -> grpc.Channel:
        return grpc.insecure_channel(format_socket_address(self.launcher.socket), _CHANNEL_OPTIONS)

    def is_unresponsive(self, health_check_timeout: float) -> bool:
        # On the calls' channel, a check would be stuck behind whatever large request fills the socket.
        with self._create_channel() as channel:
            try:
                _invoke(channel, "/grpc.health.v1.Health/Check", b"", health_check_timeout)
            except grpc.RpcError as error:
                return error.code() == grpc.StatusCode.DEADLINE_EXCEEDED
        return False

    def _raise_if_still_unresponsive(self) -> None:
        marker = self.launcher.frozen_marker
        if not os.access(marker, os.F_OK):
            return
        if self.is_unresponsive(_RECHECK_TIMEOUT_SECONDS):
            frozen_for = time.time() - marker.stat().st_mtime
            may_replace = self._start_timeout is not None and frozen_for > _REPLACE_FROZEN_AFTER_SECONDS
            if not (may_replace and self.is_unresponsive(self._health_check_timeout)):
                raise DaemonUnavailable("the daemon is not responding")
            self.launcher.stop(drain=False)
            self._channel = None
        marker.unlink(missing_ok=True)

    def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel is not None:
            channel.close()


def _invoke(channel: grpc.Channel, path: str, payload: bytes, timeout: float | None) -> bytes:
    method: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(path)
    return method(payload, timeout, _METADATA)


def _to_jetd_error(error: grpc.RpcError) -> Exception:
    for kind, code in STATUS_CODES.items():
        if error.code() == code:
            return kind(error.details())
    if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
        return DaemonUnavailable("the daemon did not answer in time")
    return DaemonUnavailable(f"the daemon failed: {error.details()}")
