"""The daemon's life: take the lock, serve on the socket, drain, and leave."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import socket
import sys

import grpc
import uvloop
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from jetd import __version__, paths
from jetd.client.connection import SIZE_OPTIONS, format_socket_address
from jetd.client.launcher import DRAIN_SECONDS, Launcher
from jetd.daemon.hook_server import HookServer
from jetd.daemon.logs import start_logging
from jetd.daemon.service import Service
from jetd.errors import JetdError
from jetd.heap import limit_kept_memory
from jetd.v1.jetd_pb2_grpc import add_JetdServiceServicer_to_server

_SERVICE_NAME = "jetd.v1.JetdService"
# Any failure makes a service manager start the upgraded jetd.
_EXIT_FOR_UPGRADE = os.EX_TEMPFAIL
_SECONDS_BETWEEN_SOCKET_CHECKS = 5

log = logging.getLogger(__name__)


def serve(lock: int | None, *, replace: bool) -> int:
    """Run until told to stop, and return the exit code. A client that starts the daemon hands over its lock."""
    os.umask(0o077)
    limit_kept_memory()
    launcher = Launcher(paths.get_run_dir())
    in_foreground = lock is None
    if lock is None:
        lock = _take_lock(launcher, replace)
    os.set_inheritable(lock, False)
    launcher.record_own_pid()
    start_logging(to_terminal=in_foreground)
    # A Route call changes threads several times, and waits this long at each while bulk work runs.
    sys.setswitchinterval(0.0005)
    return uvloop.new_event_loop().run_until_complete(_run(launcher))


def _take_lock(launcher: Launcher, replace: bool) -> int:
    while (lock := launcher.try_lock()) is None:
        if replace:
            launcher.stop(drain=True)
        elif (pid := launcher.await_pid()) is not None:
            raise JetdError(f"a daemon is running already (pid {pid}); stop it, or pass --replace")
    return lock


async def _run(launcher: Launcher) -> int:
    loop = asyncio.get_running_loop()
    exit_code: asyncio.Future[int] = loop.create_future()

    def stop(code: int) -> None:
        if not exit_code.done():
            exit_code.set_result(code)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop, 0)

    service = Service(shut_down_for_upgrade=lambda: stop(_EXIT_FOR_UPGRADE))
    server = grpc.aio.server(options=SIZE_OPTIONS)
    add_JetdServiceServicer_to_server(service, server)
    health_service = health.aio.HealthServicer()
    await health_service.set(_SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(health_service, server)
    reflection.enable_server_reflection((_SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME), server)

    launcher.socket.unlink(missing_ok=True)
    server.add_insecure_port(format_socket_address(launcher.socket))
    await server.start()
    hook_server = HookServer(launcher.socket.parent)
    await hook_server.start()
    # Full collections would otherwise walk every imported module, in the middle of calls.
    gc.freeze()
    _notify_service_manager("READY=1")
    log.info("jetd %s is serving on %s", __version__, launcher.socket)

    await _serve_while_reachable(launcher, exit_code)
    _notify_service_manager("STOPPING=1")
    await health_service.enter_graceful_shutdown()
    await hook_server.stop()
    await server.stop(DRAIN_SECONDS)
    await service.close()
    log.info("stopped")
    return exit_code.result() if exit_code.done() else _EXIT_FOR_UPGRADE


async def _serve_while_reachable(launcher: Launcher, exit_code: asyncio.Future[int]) -> None:
    """Once its socket is deleted, nobody could call or stop this daemon, and its models would stay in memory."""
    with contextlib.suppress(FileNotFoundError):
        own_socket = launcher.socket.stat()
        while not exit_code.done() and os.path.samestat(own_socket, launcher.socket.stat()):
            await asyncio.wait([exit_code], timeout=_SECONDS_BETWEEN_SOCKET_CHECKS)


def _notify_service_manager(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)
