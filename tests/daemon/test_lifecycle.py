import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

import jetd
from jetd.client import Client
from jetd.client.connection import format_socket_address
from jetd.client.launcher import Launcher
from jetd.errors import DaemonUnavailable
from jetd.v1 import jetd_pb2 as pb
from jetd.v1.jetd_pb2_grpc import JetdServiceStub
from tests.support.environment import BIN, wait_until
from tests.support.examples import TOOLS

LONG_PAGE = " ".join(f"Paragraph {number} is about the harbour and its boats." for number in range(4000))


def channel_to(home):
    return grpc.insecure_channel(format_socket_address(home.launcher.socket))


def test_the_socket_is_private_and_no_port_is_open(daemon):
    assert daemon.launcher.socket.parent.stat().st_mode & 0o777 == 0o700
    assert not [link for link in psutil.Process(daemon.pid).net_connections("inet") if link.status == "LISTEN"]


def test_health_and_reflection_answer(daemon):
    with channel_to(daemon) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service="jetd.v1.JetdService"))
        assert health.status == health.SERVING
        assert "jetd.v1.JetdService" in ProtoReflectionDescriptorDatabase(channel).get_services()


def test_twenty_clients_starting_at_once_leave_one_daemon(home):
    program = "from jetd.client import Client; print(Client(start_timeout=90, wait_for_models=True).status().pid)"
    clients = [subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) for _ in range(20)]
    assert {int(client.communicate()[0]) for client in clients} == {home.pid}
    assert (home.jetd / "logs/daemon.log").read_text().count("is serving") == 1


def test_a_killed_daemons_socket_is_replaced(home):
    with Client(start_timeout=60) as client:
        first = client.status().pid
        os.kill(first, signal.SIGKILL)
        wait_until(lambda: home.pid is None)
        assert home.launcher.socket.exists()
        assert client.status().pid != first


@pytest.fixture
def starting(home):
    """A daemon that holds the lock, and takes a second to get as far as recording its pid."""
    slow = "import time; time.sleep(1); from jetd.cli import main; main()"
    with pytest.raises(DaemonUnavailable, match="still starting"):
        Launcher(home.jetd / "run", [sys.executable, "-c", slow]).ensure_listening(deadline=0)
    return home


def test_stop_ends_a_daemon_that_is_only_just_starting(starting):
    assert "has stopped" in starting.run("stop").stdout
    lock = starting.launcher.try_lock()
    assert lock is not None
    os.close(lock)


def test_serve_leaves_a_daemon_that_is_only_just_starting_alone(starting):
    refused = starting.run("serve")
    assert f"running already (pid {starting.pid})" in refused.stderr


def test_an_older_daemon_gives_way(home):
    older = "import jetd; jetd.__version__ = '0.0.1'; from jetd.cli import main; main(['serve'])"
    process = subprocess.Popen([sys.executable, "-c", older], stderr=subprocess.DEVNULL)
    wait_until(home.launcher.is_listening)
    with Client(start_timeout=60) as client:
        assert client.status().version == jetd.__version__
    assert process.wait(30) == os.EX_TEMPFAIL


def test_sigterm_lets_a_running_call_finish(start_daemon):
    home = start_daemon()
    with channel_to(home) as channel:
        service = JetdServiceStub(channel)
        running = service.Screen.future(pb.ScreenRequest(text=LONG_PAGE[:60_000], wait_for_models=True))
        # Calls on one connection are taken in order.
        service.Status(pb.StatusRequest())
        os.kill(home.pid, signal.SIGTERM)
        assert running.result().status == "ok"
    wait_until(lambda: home.pid is None)
    assert not home.launcher.socket.exists()


def test_the_service_takes_over_from_an_autostarted_daemon_and_reports_readiness(home):
    with Client(start_timeout=60) as client, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        client.status()
        refused = home.run("serve")
        assert (refused.returncode, "running already" in refused.stderr) == (1, True)
        manager.bind(str(home.root / "notify"))
        manager.settimeout(60)
        environment = home.environment | {"NOTIFY_SOCKET": str(home.root / "notify")}
        service = subprocess.Popen([BIN / "jetd", "serve", "--replace"], env=environment, stderr=subprocess.DEVNULL)
        assert manager.recv(100) == b"READY=1"
        assert client.status().pid == service.pid
    assert home.run("stop").returncode == 0
    assert service.wait(30) == 0


def test_autostart_drops_settings_and_the_command_line_says_so(home):
    result = home.run("route", "hello", "--json", environment={"JETD_THRESHOLD": "0.9", "JEV_API_KEY": "k"})
    assert '"threshold":0.5' in result.stdout
    assert "JETD_THRESHOLD differs" in result.stderr
    assert "JEV_API_KEY" not in psutil.Process(home.pid).environ()


def test_start_hands_over_its_environment(start_daemon):
    variables = {"JETD_THRESHOLD": ".9", "JETD_LOG_SCORES": "0", "JETD_SKILL_DIRS": "~/skills", "JETD_API_KEY": "k"}
    home = start_daemon(environment=variables, max_steps=3)
    assert home.client.route("hello", pool=TOOLS).threshold == 0.9
    agreeing = variables | {"JETD_PROVIDER": "onboard", "JETD_MAX_STEPS": "3"}
    assert not home.run("status", environment=agreeing).stderr
    assert "config.toml sets max_steps" in home.run("status", environment={"JETD_MAX_STEPS": "4"}).stderr


@pytest.mark.parametrize("name", ["我的 home 100% #1?", "long" * 40])
def test_an_awkward_home_works(home, monkeypatch, name):
    shutil.copytree(home.jetd, home.root / name, symlinks=True)
    monkeypatch.setenv("JETD_HOME", str(home.root / name))
    with Client(start_timeout=60) as client:
        directory = Path(client.status().socket).parent
        assert directory.stat().st_mode & 0o777 == 0o700
        assert client.connection.launcher.stop(drain=False)
    shutil.rmtree(directory)


def test_a_daemon_whose_home_is_deleted_leaves(start_daemon):
    home = start_daemon()
    process = psutil.Process(home.pid)
    shutil.rmtree(home.jetd / "run")
    assert wait_until(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)


def test_clients_that_cancel_or_never_read_hold_up_nobody(daemon):
    with channel_to(daemon) as channel, socket.socket(socket.AF_UNIX) as silent, ThreadPoolExecutor() as threads:
        silent.connect(str(daemon.launcher.socket))
        silent.sendall(b"PRI * HTTP/2.0\r\n")
        calls = [JetdServiceStub(channel).Screen.future(pb.ScreenRequest(text=f"{n} {LONG_PAGE}")) for n in range(5)]
        answer = threads.submit(daemon.client.route, "weather in Oslo", pool=TOOLS)
        for call in calls:
            call.cancel()
        assert answer.result(60).status == "ok"
    assert daemon.client.screen("A short page.").status == "ok"
