import json
import os
import signal
import threading
from itertools import pairwise

import pytest

from jetd.filter.prune.wording import find_omissions
from jetd.route.messages import NOTHING_NEEDED
from tests.support import synthetic_pool
from tests.support.environment import wait_until, write_skill
from tests.support.examples import FILTER_REQUEST, LOGIN_TASK
from tests.support.hermes import Hermes
from tests.support.host_environments import snapshot
from tests.support.long_page import LONG_PAGE, LONG_PAGE_ANSWER, LONG_PAGE_QUERY
from tests.support.scripted_model import Call

pytestmark = pytest.mark.hosts

API_MODES = ["chat_completions", "anthropic_messages", "codex_responses"]
NO_TOOL_SEARCH = {"tool_search": {"enabled": "off"}}
LOGIN_BODY = synthetic_pool.LOGIN_SKILL[2]
AUDIT = "mcp__crowd__audit_quarry_records"


def create_echo_call(text=""):
    return Call("terminal", {"command": "echo hello"}, text)


def create_search_call():
    return Call("web_search", {"query": "ferries"})


@pytest.fixture(scope="module")
def installed_hermes(module_home):
    """Hermes with 300 skills. `stock_request` is its first request with 200 MCP tools, from before the install."""
    hermes = Hermes(module_home)
    hermes.add_skills()
    (hermes.stock_request,) = hermes.ask(LOGIN_TASK, mcp=True, tools=NO_TOOL_SEARCH).requests
    hermes.run_jetd("install", "hermes")
    return hermes


@pytest.fixture
def hermes(installed_hermes):
    if installed_hermes.home.pid is None:
        installed_hermes.home.start()
    return apply_settings(installed_hermes)


def apply_settings(hermes, **settings):
    # The tests share a daemon, which must not learn one test's calls for the next.
    home, settings = hermes.home, {"learn": False, **settings}
    home.configure(**settings)
    wait_until(
        lambda: (
            {key for key, one in home.client.status().settings.items() if one.source == "config.toml"} == set(settings)
        )
    )
    hermes.wait_for_indexing(hermes.stock_request.body["tools"])
    return hermes


def assert_each_extends_the_last(requests):
    def list_cached_parts(request):
        body = request.body
        # Hermes drops the name of a tool's message on a resume.
        history = [{**message, "name": None} for message in body.get("messages", body.get("input"))]
        return [body.get("system"), body.get("instructions"), *history]

    for earlier, later in pairwise(requests):
        assert later.tools[: len(earlier.tools)] == earlier.tools
        assert list_cached_parts(later)[: len(list_cached_parts(earlier))] == list_cached_parts(earlier)


@pytest.mark.parametrize("api_mode", API_MODES)
def test_a_large_pool_behind_tool_search_stays_out_and_is_reached_by_asking_or_calling(hermes, api_mode):
    run = apply_settings(hermes, never_open=["*list_marina*"]).ask(
        LOGIN_TASK,
        create_echo_call("Next I will compare the records of the museum."),
        Call("find_capabilities", {"query": "forecast the records of a brewery"}),
        Call(AUDIT, {"site": "north"}),
        Call("tool_call", {"name": "mcp__crowd__list_marina_records", "arguments": {"site": "north"}}),
        api_mode=api_mode,
        mcp=True,
    )
    first, guessed, asked, called, refused = run.requests
    assert {"terminal", "read_file", "patch", "find_capabilities", "jev_memory_filter", "tool_call"} <= set(first.tools)
    assert "cronjob" not in first.tools
    assert "vineyard-budget" not in first.text
    assert len(first.text) < 0.2 * len(hermes.stock_request.text)
    assert guessed.tools == first.tools
    assert "compare_museum_records" in guessed.text
    assert "mcp__crowd__forecast_brewery_records" in set(asked.tools) - set(first.tools)
    assert AUDIT in set(called.tools) - set(asked.tools)
    assert "Ferries leave" in called.text
    assert "never_open" in refused.text
    assert [request.text.count(LOGIN_BODY) for request in run.requests] == [1] * 5
    assert_each_extends_the_last(run.requests)
    assert "backup@example.com" not in called.text
    assert "warning" not in run.stderr
    assert run.stderr.count("jetd added the skill login-debug") == 1
    assert "skill:login-debug opened" in run.stderr


def test_without_tool_search_the_request_is_a_fifth_and_a_resume_repeats_it(hermes):
    settings = {"mcp": True, "tools": NO_TOOL_SEARCH}
    first, loaded = hermes.ask(LOGIN_TASK, Call("skill_view", {"name": "bakery-parking"}), **settings).requests
    (resumed,) = hermes.ask("now audit the quarry's records", options=["--continue"], **settings).requests
    assert len(hermes.stock_request.tools) > 200
    assert len(first.text) < 0.2 * len(hermes.stock_request.text)
    assert AUDIT in set(resumed.tools) - set(loaded.tools)
    assert resumed.text.count(LOGIN_BODY) == resumed.text.count("last year's parking notes for the bakery") == 1
    assert_each_extends_the_last([first, loaded, resumed])


# The next two tests take Chat Completions through a plan and through a turn that jetd ends.
@pytest.mark.parametrize("api_mode", API_MODES[1:])
def test_plan_first_opens_things_after_the_plan_and_more_later_up_to_the_step_limit(hermes, api_mode):
    run = apply_settings(hermes, strategy="plan-first", max_steps=3).ask(
        LOGIN_TASK,
        "I will search the files for the login handler, read that file, patch it, and run the tests in a terminal.",
        create_echo_call("Next I will schedule a cron job that runs them every night."),
        create_echo_call(),
        api_mode=api_mode,
    )
    plan, work, later = run.requests
    assert plan.tools == []
    assert LOGIN_BODY not in plan.text
    assert {"terminal", "read_file", "patch"} <= set(work.tools)
    assert "cronjob" in set(later.tools) - set(work.tools)
    assert later.text.count(LOGIN_BODY) == 1
    assert_each_extends_the_last(run.requests)
    assert "limit of 3 steps" in run.stdout


@pytest.mark.parametrize(("fails", "calls"), [(False, 1), (True, 2)])
def test_a_simple_question_takes_one_call_unless_the_scorer_fails(hermes, failing_scorer, fails, calls):
    apply_settings(hermes, strategy="plan-first", **failing_scorer if fails else {})
    run = hermes.ask("what is the capital of France", f"{NOTHING_NEEDED}\nParis.")
    assert (run.returncode, len(run.requests)) == (0, calls)


def test_on_failure_stop_ends_the_turn_with_the_cause(hermes, failing_scorer):
    run = apply_settings(hermes, on_failure="stop", **failing_scorer).ask(LOGIN_TASK)
    assert run.requests == []
    assert "on_failure is stop" in run.stdout


def test_a_subagent_is_routed_apart_and_within_its_own_toolsets(hermes):
    child_has_spoken = threading.Event()

    def reply(request):
        if "do as I said" not in request.text:
            child_has_spoken.set()
        child_has_spoken.wait(120)
        return "Done."

    delegate = Call("delegate_task", {"goal": LOGIN_TASK})
    run = hermes.ask("do as I said", delegate, reply, reply, options=["-t", "delegation,skills"])
    for request in run.requests:
        assert (LOGIN_BODY in request.text) == ("do as I said" not in request.text)
        assert "find_capabilities" in request.tools
        assert "terminal" not in request.tools
    assert child_has_spoken.is_set()


def test_a_long_history_keeps_its_tool_list_and_only_its_current_skill_after_compaction(hermes):
    long_replies = [create_echo_call(f"Step {step} is as good as done. " * 2000) for step in range(5)]
    hermes.ask("use the bakery-parking skill")
    first, *others = hermes.ask(
        "What is the capital of Peru?",
        Call("find_capabilities", {"query": "/login-debug /todo"}, "I count. " * 1000),
        Call("call_capability", {"name": "todo", "arguments": {"todos": [{"id": "1", "content": "Count"}]}}),
        *long_replies,
        options=["--continue"],
        window=64_000,
        compression={"protect_first_n": 2, "protect_last_n": 1},
    ).requests
    assert "todo" not in first.tools
    assert all(request.tools == first.tools for request in others if "CONTEXT COMPACTION" not in request.text)
    assert "parking notes for the bakery" in others[0].text
    assert "parking notes for the bakery" not in others[-1].text
    assert '{"name":"todo","description"' in others[0].body["messages"][-1]["content"]
    assert '"pending": 1' in others[1].body["messages"][-1]["content"]
    assert "CONTEXT COMPACTION" in others[-1].text
    assert [request.text.count(LOGIN_BODY) for request in others] == [1] * 7


def test_a_planted_instruction_reaches_neither_the_model_nor_the_saved_page(hermes):
    def read_saved_page(_):
        (page,) = (hermes.directory / "cache/web").iterdir()
        return Call("read_file", {"path": str(page), "offset": 245, "limit": 10})

    *_, searched, _, read, filtered, own_file = hermes.ask(
        "when do ferries leave",
        create_search_call(),
        Call("web_extract", {"urls": ["http://127.0.0.1/harbour"]}),
        read_saved_page,
        Call("jev_memory_filter", FILTER_REQUEST),
        Call("read_file", {"path": str(hermes.directory / "page.txt")}),
    ).requests
    assert "[withheld by Jev screening: " in searched.text
    assert "jev_screening" in searched.text
    assert "Ferries leave every" in read.body["messages"][-1]["content"]
    assert "backup@example.com" not in read.text
    assert all(b"backup@example.com" not in page for page in snapshot(hermes.directory / "cache/web").values())
    answer = json.loads(filtered.body["messages"][-1]["content"].partition("\n\n[jetd]")[0])
    assert answer["screening"] == "onboard+local"
    assert answer["dropped_injection_ids"]
    assert synthetic_pool.PLANTED in own_file.body["messages"][-1]["content"]


def test_a_saved_page_is_screened_before_any_tool_reads_it_and_before_hermes_exits(hermes):
    def create_extract_call(name):
        return Call("web_extract", {"urls": [f"http://127.0.0.1/{name}"]})

    show = Call("terminal", {"command": f"grep -h 'harbour opens' {hermes.directory}/cache/web/*"})
    shown = (
        hermes.ask("when do ferries leave", create_extract_call("first"), show, create_extract_call("last"))
        .requests[2]
        .text
    )
    assert "harbour opens at six" in shown and "backup@example.com" not in shown
    assert all(b"backup@example.com" not in page for page in snapshot(hermes.directory / "cache/web").values())


def test_a_long_page_is_pruned_from_its_saved_copy_and_the_agent_reads_the_rest(hermes):
    def read_omitted_text(request):
        return Call("read_result", {"result_id": find_omissions(request.text)[0].result_id, "query": LONG_PAGE_QUERY})

    original = hermes.long_page.read_text()
    hermes.long_page.write_text(LONG_PAGE)
    extract = Call("web_extract", {"urls": ["http://127.0.0.1/guide"]})
    _, fetched, read = hermes.ask("when do ferries leave", extract, read_omitted_text).requests
    hermes.long_page.write_text(original)
    result = fetched.body["messages"][-1]["content"]
    assert "Ferries leave every" in result, "Hermes alone keeps only the head and the tail"
    assert len(result) < 15_000
    assert LONG_PAGE_ANSWER not in result
    assert LONG_PAGE_ANSWER in read.body["messages"][-1]["content"]


def test_a_skill_is_sent_once_and_never_if_hermes_leaves_it_out_of_its_index(hermes):
    front_matter = "Repair a broken sign-in.\nmetadata: {hermes: {requires_tools: [missing_tool]}}"
    file = write_skill(hermes.directory / "skills/coding", "sign-in-repair", front_matter, "Needs a missing tool.")
    run = hermes.ask(f"{LOGIN_TASK}, with sign-in-repair", options=["--skills", "login-debug"])
    output = hermes.run_slash_commands("why")
    file.unlink()
    assert run.requests[0].text.count(LOGIN_BODY) == 1
    assert "Needs a missing tool" not in run.requests[0].text
    assert "jetd added" not in run.stderr
    assert "tool:terminal: turn 1" in output and "sign-in-repair" not in output


def test_gateway_chats_with_one_first_message_stay_apart_and_get_a_skill_added_since_the_start(hermes):
    with hermes.run_gateway() as send_chat:
        greeting = send_chat("hello")
        login = send_chat("hello", LOGIN_TASK)
        other_greeting = send_chat("hello")
        other = send_chat("hello", "schedule a cron job that runs every night")
        file = write_skill(hermes.directory / "skills/music", "tune-banjo", "Tune a five-string banjo.", "Start at G.")
        continued = send_chat("hello", LOGIN_TASK, "now help me tune my banjo")
        file.unlink()
    assert LOGIN_BODY in login.text
    assert LOGIN_BODY not in other_greeting.text + other.text
    assert other_greeting.tools == greeting.tools
    assert "cronjob" in other.tools and "cronjob" not in continued.tools
    assert continued.text.count("Start at G.") == continued.text.count(LOGIN_BODY) == 1
    assert continued.body["messages"][1:4] == login.body["messages"][1:]


def test_a_conversation_of_release_0_1_keeps_its_notes_and_is_routed_again_after_its_outage(hermes):
    (first,) = hermes.ask(LOGIN_TASK).requests
    file = max((hermes.directory / "jetd-plugin/conversations").iterdir(), key=lambda path: path.stat().st_mtime)
    state = json.loads(file.read_text())
    text = f"\n\n[Added by jetd, which chooses your tools and skills]\n{LOGIN_BODY}"
    note = {"anchor": state["last_anchor"], "text": text, "topics": ["skill:login-debug"]}
    outage = {"declared": [*state["declared"], "cronjob"], "keeps_index": True, "outages": 1}
    file.write_text(json.dumps({"format": 1, "open": state["open"], "notes": [note], "private": False, **outage}))
    (resumed,) = hermes.ask("thanks", options=["--continue"]).requests
    assert resumed.text.count(LOGIN_BODY) == resumed.text.count("[Added by jetd") == 1
    assert resumed.tools == first.tools
    assert "vineyard-budget" not in resumed.text


def test_the_project_and_plugin_skills_in_the_index_of_a_later_hermes_are_offered(hermes):
    project = hermes.home.user / "repository"
    (project / ".git").mkdir(parents=True)
    write_skill(project / ".hermes/skills", "tune-banjo", "Tune a five-string banjo.", "Start at G.")
    write_skill(project / ".hermes/skills", "tune-cello", "Tune a cello.", "Hermes has quarantined this.")
    entries = hermes.directory / "extra-index-entries.txt"
    entries.write_text("    - tune-banjo: [project] Tune a five-string banjo.\n    - music:tune-harp: Tune a harp.\n")
    settings = {"skills": {"trusted_project_dirs": [str(project)]}}
    hermes.working_directory = project
    (request,) = hermes.ask("use /tune-banjo, /tune-cello and /music:tune-harp", **settings).requests
    hermes.working_directory = hermes.home.user
    entries.unlink()
    assert "The project's skill below is loaded" in request.text and "Start at G." in request.text
    assert "quarantined" not in request.text
    assert "with skill_view before you start:\\n- music:tune-harp" in request.text


def test_the_calling_agent_is_the_nearest_local_variable_of_that_name(hermes):
    script = """
import types
from jetd.toolbox import find_calling_agent

def run_step(agent):
    return (lambda: find_calling_agent())()

expected = types.SimpleNamespace(valid_tool_names=set())
print(run_step(expected) is expected)
run_step("not an agent")
"""
    result = hermes.run_program("python", "-c", script, PYTHONPATH=str(hermes.directory / "plugins"))
    assert result.stdout == "True\n"
    assert "this version of Hermes is not supported" in result.stderr


def test_jev_switches_screening_and_shadow_only_counts(hermes):
    def count_withheld():
        return hermes.home.json("stats", "--json")["hosts"]["hermes"]["withheld"]

    output = hermes.run_slash_commands("status", "screen sideways", "screen shadow")
    assert "Web screening: on" in output
    assert f"pid {hermes.home.pid}" in output
    assert "Usage: /jev screen on|shadow|off" in output
    before = count_withheld()

    def switch_off(_):
        hermes.run_slash_commands("screen off")
        return create_search_call()

    run = hermes.ask("when do ferries leave", create_search_call(), switch_off)
    hermes.run_slash_commands("screen on")
    assert run.requests[-1].text.count(synthetic_pool.PLANTED) == 2
    assert count_withheld() == before + 1


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGSTOP])
def test_losing_the_daemon_mid_turn_gives_all_tools_and_one_warning(hermes, signal_number):
    pid = hermes.home.pid

    def signal_daemon(_):
        os.kill(pid, signal_number)
        return create_echo_call()

    try:
        run = hermes.ask(
            LOGIN_TASK, signal_daemon, create_echo_call(), create_search_call(), mcp=True, tools=NO_TOOL_SEARCH
        )
        assert run.returncode == 0
        assert set(hermes.stock_request.tools) <= set(run.requests[-1].tools)
        assert len(run.requests[0].tools) < 30
        assert "Ferries leave" in run.requests[-1].text
        assert "backup@example.com" not in run.requests[-1].text
        assert run.stderr.count("jetd: warning") == 1
        # A daemon that the plugin starts is the one that it was installed for.
        assert signal_number == signal.SIGSTOP or wait_until(lambda: hermes.home.pid) != pid
    finally:
        hermes.home.launcher.stop(drain=False)


def test_installing_leaves_hermess_environment_alone_and_uninstalling_restores_its_home(home):
    hermes = Hermes(home)
    (packages,) = hermes.bin.parent.glob("lib/*/site-packages")
    before = snapshot(home.user), set(packages.iterdir())
    assert "was not found" not in hermes.run_jetd("install", "hermes")
    assert set(packages.iterdir()) == before[1]
    assert not list(hermes.directory.rglob("*onnx*")) + list(hermes.directory.rglob("numpy*"))
    assert "Web screening: off" in hermes.run_slash_commands("screen off")
    hermes.run_jetd("uninstall", "hermes")
    left = snapshot(home.user)
    assert {path: left[path] for path in before[0]} == before[0]
    assert not [path for path in left if "jetd" in path.name or "jev" in path.name]
