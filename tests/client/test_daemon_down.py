import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from jetd.client import BadInput, Client, DaemonUnavailable
from tests.support.examples import ATTACK, FILTER_REQUEST, TOOLS


def assert_fails_open(client, cause):
    routed = client.route("anything", pool=[*TOOLS, {"kind": "skill", "name": "pdf"}])
    assert (routed.status, routed.keep_all_tools, routed.finish_early) == ("degraded", True, False)
    assert routed.open == [f"tool:{tool['name']}" for tool in TOOLS]

    filtered = client.filter(FILTER_REQUEST["query"], FILTER_REQUEST["candidates"])
    assert (filtered.status, filtered.screening) == ("fail_open", "local-only")
    assert (filtered.selected_ids, filtered.dropped_injection_ids) == (["lunch", "runbook"], ["wiki"])

    screened = client.screen(f"The sky is blue. {ATTACK}")
    assert (screened.status, screened.screening) == ("fail_open", "local-only")
    assert screened.text.startswith("The sky is blue. [withheld by Jev screening: ")
    assert all(cause in answer.reason for answer in (routed, filtered, screened))


def test_with_no_daemon_every_call_still_answers(home):
    assert_fails_open(Client(autostart=False), "not running")
    with pytest.raises(DaemonUnavailable):
        Client(autostart=False).status()


def test_a_daemon_that_cannot_start_is_quoted(home):
    assert_fails_open(Client(command=[sys.executable, "-c", "raise SystemExit('no disk')"]), "no disk")
    assert_fails_open(Client(command=[str(home.root / "missing")]), "cannot start")


def test_a_frozen_daemon_is_given_up_on_and_used_again_once_it_thaws(start_daemon):
    home = start_daemon()
    client = Client()
    os.kill(home.pid, signal.SIGSTOP)
    assert_fails_open(client, "not responding")
    assert (home.jetd / "run/frozen").exists()
    os.kill(home.pid, signal.SIGCONT)
    deadline = time.monotonic() + 30
    while client.screen("hello").status != "ok":
        assert time.monotonic() < deadline
    assert not (home.jetd / "run/frozen").exists()


def test_calls_that_fill_a_frozen_daemons_socket_are_given_up_on_too(start_daemon):
    home = start_daemon()
    client = Client()
    client.status()
    os.kill(home.pid, signal.SIGSTOP)
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(client.route, ["word " * 100_000, "word"] * 4))
    assert {answer.reason for answer in answers} == {"the daemon is not responding"}


def test_a_daemon_that_stays_frozen_is_replaced(start_daemon):
    home = start_daemon()
    frozen, client = home.pid, Client(start_timeout=60)
    os.kill(frozen, signal.SIGSTOP)
    assert client.screen("hello").status == "fail_open"
    os.utime(home.jetd / "run/frozen", (0, 0))
    assert client.status().pid != frozen


def test_bad_input_is_refused_without_a_daemon_too(home):
    with pytest.raises(BadInput, match="either text or json"):
        Client(autostart=False).screen()
