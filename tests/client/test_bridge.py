import contextlib
import json
import subprocess

import pytest

from tests.support import synthetic_pool
from tests.support.environment import BIN, write_skill
from tests.support.examples import FILTER_REQUEST, LOGIN_TASK

POOL = [{"name": "bash", "description": "Run a shell command, such as the tests."}]


@contextlib.contextmanager
def start_bridge(home):
    """Yield a function that sends one request to a real bridge, and returns its response."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([BIN / "jetd", "bridge", "hermes"], env=home.environment, **pipes) as bridge:

        def send_request(method, params, **fields):
            print(json.dumps({"id": 7, "method": method, "params": params, **fields}), file=bridge.stdin, flush=True)
            return json.loads(next(line for line in bridge.stdout if line.strip()))

        yield send_request


@pytest.fixture(scope="module")
def call(daemon):
    with start_bridge(daemon) as send_request:
        yield send_request


def test_the_requests_of_release_0_1s_plugin_are_served(call):
    params = {"task": "/bash", "progress": "", "first_step": True, "called": [], "open": [], "discover_skills": False}
    assert call("route", params, slot=1, pool=POOL)["result"]["open"] == ["tool:bash"]
    assert call("route", params, slot=1)["result"]["open"] == ["tool:bash"]
    screened = call("screen", {"json": [synthetic_pool.PAGE], "source": "page", "tool_output": True})
    assert screened["id"] == 7
    assert "Ferries leave" in screened["result"]["json"][0] and "backup@" not in screened["result"]["json"][0]


def test_a_rejected_pool_does_not_leave_the_earlier_one_in_use(call):
    assert "result" in call("route", {"task": "hello"}, slot=2, pool=POOL)
    for fields in ({"pool": [{"name": "bash", "kind": "other"}]}, {}):
        assert call("route", {"task": "hello"}, slot=2, **fields)["kind"] == "BadInput"


def test_filter_status_and_an_unknown_method(call, daemon):
    assert call("filter", FILTER_REQUEST)["result"]["selected_ids"]
    assert call("status", {})["result"]["pid"] == daemon.pid
    assert "unknown method 'close'" in call("close", {})["error"]


def test_prune_returns_content_only_if_it_changed(call):
    assert "text" not in call("prune", {"text": "Ferries leave hourly.", "tool": "web_fetch"})["result"]
    assert "[withheld" in call("prune", {"text": synthetic_pool.PAGE, "tool": "web_fetch"})["result"]["text"]


@pytest.mark.parametrize("names", [[], ["login-debug"]])
def test_a_prompt_waits_for_indexing_and_gets_only_the_skills_that_the_host_lists(call, tmp_path, names):
    write_skill(tmp_path, *synthetic_pool.LOGIN_SKILL)
    params = {"task": LOGIN_TASK, "skill_dirs": [str(tmp_path)], "skill_listing": {"names": names}}
    response = call("route", {**params, "context": {"event": "prompt"}}, slot=3, pool=POOL)["result"]
    assert response["status"] == "ok"
    assert response["score_log"][0].startswith("scored by onboard, threshold 0.5: opened")
    assert any("skill:login-debug opened" in line for line in response["score_log"]) == bool(names)


def test_never_open_holds_when_the_daemon_cannot_start(home):
    home.configure(never_open=["bash", "login-*"])
    # The daemon cannot bind its socket where a directory is.
    (home.launcher.socket / "occupied").mkdir(parents=True)
    params = {"task": LOGIN_TASK, "context": {"event": "step"}, "skill_listing": {"names": ["login-debug", "other"]}}
    with start_bridge(home) as call:
        response = call("route", params, pool=[*POOL, {"name": "read"}])["result"]
    assert (response["failure_code"], response["keep_all_tools"]) == ("daemon_unavailable", True)
    assert response["barred"] == ["tool:bash", "skill:login-debug"]
