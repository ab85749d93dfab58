"""The hook as a process: its imports, its fallback and its exit code."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from jetd.hooks import relay
from tests.support.environment import BIN, wait_until, write_skill
from tests.support.hook_session import LOGIN_PROMPT, HookSession, get_context, get_replacement
from tests.support.synthetic_pool import LOGIN_SKILL, PAGE, PLANTED

BODY = LOGIN_SKILL[2]


def create_prompt_payload(session):
    return json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": session.id, "prompt": LOGIN_PROMPT})


def test_with_a_daemon_the_hook_imports_neither_grpc_nor_its_runtime(session):
    command = [sys.executable, "-X", "importtime", "-m", "jetd", "hook", "claude"]
    options = {"env": session.home.environment, "capture_output": True, "text": True}
    result = subprocess.run(command, input=create_prompt_payload(session), **options)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert BODY in get_context(json.loads(result.stdout))
    assert "jetd.hooks.relay" in modules
    assert modules.isdisjoint({"grpc", "google.protobuf", "json", "typing", "jetd.hooks.protocol"})


def test_the_daemon_declines_a_hook_of_another_version(session):
    header, payload = b"99.0.0\0claude", create_prompt_payload(session).encode()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(session.home.jetd / "run" / relay.SOCKET_NAME))
        connection.sendall(b"%d %d\n%s%s" % (len(header), len(payload), header, payload))
        assert connection.makefile("rb").read().strip() == b""
    assert BODY in get_context(session.send_prompt())


def test_the_daemon_starts_pauses_freezes_and_returns_without_a_lost_or_repeated_skill(home):
    write_skill(home.user / ".claude/skills", *LOGIN_SKILL)
    session, late_session = HookSession(home), HookSession(home)
    assert session.send_event("SessionStart", source="startup") == {}
    wait_until(home.launcher.is_listening, 120)
    home.start()
    assert BODY in get_context(session.send_prompt())

    assert home.run("pause").returncode == 0
    assert late_session.send_prompt() == session.send_result(PAGE) == {}
    assert home.run("resume").returncode == 0

    os.kill(home.pid, signal.SIGSTOP)
    assert "not responding" in late_session.send_prompt()["systemMessage"]
    assert session.send_prompt() == {}
    clean = session.send_result("Ferries leave every twenty minutes.")
    assert "not fully checked" in get_context(clean) and "systemMessage" not in clean
    assert PLANTED not in get_replacement(session.send_result(PAGE))

    # The daemon now finds the prompt of `late_session` in its socket's queue, and must not record it as delivered.
    os.kill(home.pid, signal.SIGCONT)
    wait_until(lambda: home.run("status").returncode == 0)
    assert BODY in get_context(late_session.send_prompt())
    assert session.send_prompt() == {}

    # This daemon has no hook socket, like that of version 0.1.
    (home.jetd / "run" / relay.SOCKET_NAME).unlink()
    assert BODY in get_context(HookSession(home).send_prompt())
    os.kill(home.pid, signal.SIGSTOP)
    assert "not responding" in session.send_prompt()["systemMessage"]


@pytest.mark.parametrize("text", [b"", b"[]", b"\xff\xfe{", b"[" * 500_000], ids=len)
def test_bad_input_is_reported_on_standard_error_with_exit_code_zero(hook_home, text):
    result = hook_home.run("hook", "claude", input=text)
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr == "jetd: the hook's input is not a JSON object\n"


def test_an_unknown_event_gets_no_reply(session):
    assert session.send_event("Stop") == {}


def test_an_unknown_host_is_reported_with_exit_code_zero(hook_home):
    result = hook_home.run("hook", "emacs")
    assert result.returncode == 0 and "claude, codex" in result.stderr


def test_input_that_never_ends_is_handled_after_a_timeout(session):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([BIN / "jetd", "hook", "claude"], env=session.home.environment, **pipes) as hook:
        hook.stdin.write(create_prompt_payload(session).encode())
        hook.stdin.flush()
        assert hook.wait(60) == 0
        assert BODY in get_context(json.load(hook.stdout))
