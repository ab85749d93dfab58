import json
import os
import shutil
import signal
import tomllib
import uuid
from compression import zstd
from urllib.parse import quote

import psutil
import pytest

from jetd.filter.prune.wording import find_omissions
from jetd.route.messages import CONTINUE_TASK, NOTHING_NEEDED
from jetd.screen.wording import UNCHECKED_NOTE
from tests.support import synthetic_pool
from tests.support.dsh import Dsh
from tests.support.environment import write_skill
from tests.support.examples import LOGIN_TASK
from tests.support.host_environments import snapshot
from tests.support.long_page import LONG_PAGE, LONG_PAGE_ANSWER, LONG_PAGE_QUERY
from tests.support.scripted_model import Call

pytestmark = pytest.mark.hosts

LOGIN_BODY = synthetic_pool.LOGIN_SKILL[2]
OTHER_NAME, _, OTHER_BODY = OTHER_SKILL = next(synthetic_pool.skills())
ECHO = {"command": "echo hello", "description": "Say hello"}
AUDIT = "mcp__crowd__audit_quarry_records"


@pytest.fixture
def dsh(home):
    dsh = Dsh(home)
    write_skill(dsh.skills, *synthetic_pool.LOGIN_SKILL)
    assert home.run("install", "dsh").returncode == 0
    return dsh


def start_daemon(dsh, **settings):
    dsh.home.start(**settings)
    return dsh


def get_last_result(request):
    """Return the text of the last tool result in `request`."""
    results = [part for message in request.body["messages"] for part in message["content"] if "tool_use_id" in part]
    return "".join(block["text"] for block in results[-1]["content"])


def test_plan_first_opens_the_skill_and_its_tools_after_the_plan_and_more_later(dsh):
    run = start_daemon(dsh, strategy="plan-first").ask(
        LOGIN_TASK,
        "I will search the code for the login handler, read it, edit it, and run the tests in a shell.",
        Call("bash", ECHO, "Next I need to search the web for current news of this library's error."),
    )
    plan, work, later = run.requests
    assert plan.tools == []
    assert LOGIN_BODY not in plan.text
    assert {"bash", "read", "edit"} <= set(work.tools)
    assert "web_search" not in work.tools
    assert later.tools[: len(work.tools)] == work.tools
    assert "web_search" in later.tools
    assert later.text.count(LOGIN_BODY) == 1
    assert plan.body["system"] == later.body["system"]
    assert "tool_addition" in later.text
    assert "available_skills" not in later.text
    assert "skill:login-debug opened" in run.stderr


@pytest.mark.parametrize(
    ("task", "answer"),
    [("what is the capital of France", "\nParis."), ("用一句话解释什么是递归", " 递归就是函数调用自身。")],
)
def test_a_simple_question_takes_one_call_also_with_the_answer_on_the_same_line(dsh, task, answer):
    run = start_daemon(dsh, strategy="plan-first").ask(task, NOTHING_NEEDED + answer)
    assert (run.returncode, len(run.requests)) == (0, 1), run.stderr
    assert answer.strip() in json.loads(run.stdout.splitlines()[-1])["text"]


def test_when_the_early_finish_is_refused_the_model_is_asked_for_the_whole_answer(dsh, failing_scorer):
    start_daemon(dsh, strategy="plan-first", **failing_scorer)
    _, second = dsh.ask("what is the capital of France", f"{NOTHING_NEEDED}\nParis.").requests
    assert json.dumps(CONTINUE_TASK) in second.text


def test_on_failure_stop_ends_the_turn_with_the_cause(dsh, failing_scorer):
    run = start_daemon(dsh, on_failure="stop", **failing_scorer).ask(LOGIN_TASK)
    assert (run.returncode, run.requests) == (1, [])
    assert "on_failure is stop" in run.stdout + run.stderr


def test_the_step_limit_says_why_the_turn_ended(dsh):
    run = start_daemon(dsh, max_steps=2, log_scores=False).ask("say hello", *(Call("bash", ECHO) for _ in range(4)))
    assert len(run.requests) == 2
    assert "limit of 2 steps" in run.stdout + run.stderr
    assert "scored by" not in run.stderr


def test_a_large_pool_stays_out_and_is_reached_by_asking_or_calling_also_after_a_resume(dsh):
    dsh.add_mcp_tools()
    for skill in synthetic_pool.skills():
        write_skill(dsh.skills, *skill)
    run = start_daemon(dsh, never_open=["*list_marina*"]).ask(
        LOGIN_TASK,
        Call("find_capabilities", {"query": "forecast the records of a brewery"}),
        Call(AUDIT, {"site": "north"}),
        Call("mcp__crowd__list_marina_records", {"site": "north"}),
    )
    first, asked, called, refused = run.requests
    assert LOGIN_BODY in first.text
    assert {"bash", "read", "edit", "find_capabilities"} <= set(first.tools)
    assert "mcp__crowd__forecast_brewery_records" in set(asked.tools) - set(first.tools)
    assert AUDIT in set(called.tools) - set(asked.tools)
    assert "Ferries leave" in called.text
    assert "backup@example.com" not in called.text
    assert "never_open" in refused.text
    assert run.stderr.count("jetd added the skill login-debug") == 1

    (resumed,) = dsh.ask("thanks", resume=run).requests
    assert resumed.tools == refused.tools
    assert resumed.text.count(LOGIN_BODY) == 1

    dsh.home.run("uninstall", "dsh")
    (everything,) = dsh.ask(LOGIN_TASK).requests
    print(f"first request: {len(first.text):,} characters, and {len(everything.text):,} without jetd")
    assert len(everything.tools) > 200
    assert len(first.text) < 0.2 * len(everything.text)


def test_a_subagent_is_routed_apart(dsh):
    delegate = Call("subagent", {"description": "Fix login", "prompt": LOGIN_TASK})
    requests = start_daemon(dsh).ask("do as I said earlier", delegate).requests
    (child,) = [request for request in requests if "Your parent agent" in request.text]
    assert [request for request in requests if LOGIN_BODY in request.text] == [child]


def test_a_skill_that_the_user_or_the_agent_loads_is_not_added_again(dsh):
    write_skill(dsh.skills, *OTHER_SKILL)
    run = start_daemon(dsh).ask("/login-debug please", Call("skill", {"name": OTHER_NAME}))
    assert [run.requests[-1].text.count(text) for text in (LOGIN_BODY, OTHER_BODY)] == [1, 1]
    assert "jetd added" not in run.stderr


def test_an_untrusted_projects_skill_is_only_named_until_the_user_trusts_it(dsh):
    shutil.move(dsh.skills / "login-debug", dsh.project / ".dsh/skills/login-debug")
    untrusted = start_daemon(dsh).ask(LOGIN_TASK, Call("bash", ECHO))
    assert "login-debug [project]" in untrusted.requests[0].text
    assert LOGIN_BODY not in untrusted.requests[-1].text
    assert untrusted.stderr.count("jetd trust") == 1
    assert dsh.home.run("trust", dsh.project).returncode == 0
    (trusted,) = dsh.ask(LOGIN_TASK).requests
    assert LOGIN_BODY in trusted.text and "The project's skill" in trusted.text


def test_a_compaction_keeps_the_current_skill_drops_the_earlier_one_and_routes_again_after_an_outage(dsh):
    write_skill(dsh.skills, *OTHER_SKILL)
    dsh.rows.append({"id": "compaction-basic", "config": {"thresholdRatio": 0.02, "retainTokens": 0}})
    earlier = start_daemon(dsh).ask(f"use the {OTHER_NAME} skill")

    def create_step(command):
        return lambda _: dsh.home.run(command) and Call("bash", ECHO)

    script = create_step("pause"), create_step("resume"), Call("bash", ECHO, "word " * 20_000)
    first, paused, resumed, *_, compacted = dsh.ask(LOGIN_TASK, *script, resume=earlier).requests
    assert OTHER_BODY in first.text
    assert len(first.tools) < 20 < len(paused.tools) == len(resumed.tools)
    assert compacted.text.index("</compacted-summary>") < compacted.text.index(LOGIN_BODY)
    assert compacted.text.count(LOGIN_BODY) == 1
    assert OTHER_BODY not in compacted.text
    assert "available_skills" not in compacted.text
    assert len(compacted.tools) < 20


def test_a_conversation_with_a_note_of_release_0_1_resumes(dsh):
    write_skill(dsh.skills, *OTHER_SKILL)
    content = [{"type": "text", "text": f"These skills may help: {OTHER_NAME}"}]
    source = {"kind": "jetd", "about": [f"skill:{OTHER_NAME}"], "opens": []}
    note = {"id": str(uuid.uuid4()), "role": "user", "content": content, "source": source}
    earlier = start_daemon(dsh).ask("use the login-debug skill", injectedMessage=note)
    (request,) = dsh.ask(f"use the {OTHER_NAME} skill", resume=earlier).requests
    assert "These skills may help" in request.text
    assert request.text.count(LOGIN_BODY) == request.text.count(OTHER_BODY) == 1


def test_a_planted_instruction_reaches_neither_the_model_nor_any_file_that_dsh_writes(dsh):
    def fetch_long_page(_):
        filler = "The tide turns twice a day, and the boats rise with it.\n" * 1000
        dsh.page.write_text(f"{filler}{synthetic_pool.PAGE}\n{filler}")
        return Call("web_fetch", {"url": "https://example.com/harbour"})

    search = Call("web_search", {"queries": ["ferries"]})
    _, searched, fetched = start_daemon(dsh).ask("when do ferries leave", search, fetch_long_page).requests
    assert "harbour opens at six" in searched.text and "Ferries leave every" in searched.text
    assert searched.text.count("[withheld") == 1, "dsh's own notices stay"
    assert "Ferries leave every" in get_last_result(fetched)
    assert "backup@example.com" not in fetched.text
    files = {path: content for path, content in snapshot(dsh.home.root).items() if content and path != dsh.page}
    files |= {path: zstd.decompress(content) for path, content in files.items() if path.suffix in (".zst", ".zstd")}
    assert any(b"Ferries leave every" in content for content in files.values()), "the session log is searched"
    assert [path for path, content in files.items() if b"backup@example.com" in content] == []


def test_a_long_page_is_pruned_and_the_agent_reads_the_rest(dsh):
    dsh.page.write_text(LONG_PAGE)

    def read_omitted_text(request):
        return Call("read_result", {"result_id": find_omissions(request.text)[0].result_id, "query": LONG_PAGE_QUERY})

    fetch = Call("web_fetch", {"url": "https://example.com/harbour"})
    _, fetched, read = start_daemon(dsh).ask("when do ferries leave", fetch, read_omitted_text).requests
    assert "Ferries leave every" in get_last_result(fetched)
    assert len(get_last_result(fetched)) < len(LONG_PAGE) / 4
    assert LONG_PAGE_ANSWER not in fetched.text
    assert LONG_PAGE_ANSWER in get_last_result(read)


def test_a_trusted_source_gets_a_warning_and_no_rewrite(dsh):
    dsh.add_mcp_tools()
    start_daemon(dsh, trusted_sources=["*audit_quarry*"])
    result = get_last_result(dsh.ask("audit the quarry", Call(AUDIT, {"site": "north"})).requests[-1])
    assert result.startswith(synthetic_pool.PAGE)
    assert "instruction" in result.removeprefix(synthetic_pool.PAGE)


def test_the_address_that_a_site_redirects_to_is_screened(dsh):
    def fetch_redirected(address):
        run = dsh.ask("read the page", Call("web_fetch", {"url": "https://example.com/"}), redirect=address)
        return run.requests[-1].text

    dsh.home.start()
    dsh.page.write_text("Ferries leave every twenty minutes.")
    assert "Fetched https://example.com/ferry-times?day=1 (" in fetch_redirected(
        "https://example.com/ferry-times?day=1"
    )
    text = fetch_redirected(f"https://example.com/{quote(synthetic_pool.PLANTED)}")
    assert "Fetched [withheld" in text and "Ferries leave" in text and "backup" not in text


def test_a_cold_start_is_routed_and_a_projects_env_file_does_not_redirect_jetd(dsh):
    (elsewhere := dsh.project / "elsewhere").mkdir()
    (dsh.project / ".env").write_text(f"JETD_HOME={elsewhere}\nHF_HOME={elsewhere}\n")
    (request,) = dsh.ask(LOGIN_TASK).requests
    assert LOGIN_BODY in request.text
    assert len(request.tools) < 20
    assert "elsewhere" not in str(psutil.Process(dsh.home.pid).environ())
    assert not any(elsewhere.iterdir())


def test_an_unresponsive_daemon_gives_all_tools_and_one_warning_until_the_resume(dsh):
    dsh.add_mcp_tools()

    def stop_daemon(_):
        os.kill(dsh.home.pid, signal.SIGSTOP)
        return Call("bash", ECHO)

    search = Call("web_search", {"queries": ["ferries"]})
    run = start_daemon(dsh).ask(LOGIN_TASK, stop_daemon, Call("bash", ECHO), search)
    assert run.returncode == 0
    assert len(run.requests[0].tools) < 30 < 200 < len(run.requests[-1].tools)
    assert "backup@example.com" not in run.requests[-1].text
    assert run.stderr.count("jetd: warning") == 1

    dsh.home.launcher.stop(drain=False)
    (resumed,) = dsh.ask("go on", resume=run).requests
    assert {"bash", "read", "edit"} <= set(resumed.tools) and len(resumed.tools) < 30


def test_without_jetds_program_the_agent_has_all_tools_and_results_are_marked(dsh):
    location = dsh.directory / "profiles/headless/node_modules/dsh-jetd/location.json"
    location.write_text(json.dumps({"command": [str(dsh.home.root / "removed")]}))
    run = dsh.ask(LOGIN_TASK, Call("web_search", {"queries": ["ferries"]}))
    assert len(run.requests[0].tools) > 20 and "available_skills" in run.requests[0].text
    assert UNCHECKED_NOTE in run.requests[1].text
    assert run.stderr.count("jetd: warning") == 1


def test_the_mode_is_standard_with_routing_and_its_settings_move_to_jetd(dsh, failing_scorer):
    standard_tools = []

    def record_tools(request):
        standard_tools.extend(request.tools)
        return "Done."

    def request_every_tool(_):
        return Call("find_capabilities", {"query": " ".join(f"/{name}" for name in standard_tools)})

    settings = {**failing_scorer, "api_key": "sk-test-1234", "threshold": 0.45}
    modes = ["standard", "just-enough-tools"]
    run = start_daemon(dsh).ask_in_modes(modes, ["/login-debug"], record_tools, request_every_tool, settings=[settings])
    assert run.returncode == 0, run.stderr
    standard, routed, widened = run.requests
    assert "find_capabilities" not in standard.tools and "subagent" in standard.tools
    assert len(routed.tools) < len(standard.tools) / 2
    assert set(widened.tools) == {*standard.tools, "find_capabilities", "call_capability"}
    assert ("available_skills" in routed.text, "available_skills" in standard.text) == (False, True)
    saved = (dsh.home.jetd / "config.toml").read_text()
    assert tomllib.loads(saved)["threshold"] == 0.45
    assert "sk-test-1234" in saved
    assert not any(text and b"sk-test-1234" in text for text in snapshot(dsh.directory).values())


def test_one_bad_setting_saves_none_and_plan_mode_keeps_its_tools(dsh):
    settings = {"provider": "openai", "base_url": "not an address", "model": "local", "api_key": "sk-test-1234"}
    config = start_daemon(dsh, threshold=0.55).home.jetd / "config.toml"
    before = config.read_text()
    run = dsh.ask_in_modes(["just-enough-tools"], ["/plan", LOGIN_TASK], settings=[settings])
    assert config.read_text() == before
    assert "no setting was saved" in run.stderr and "base_url" in run.stderr
    assert "exit_plan_mode" in run.requests[0].tools


@pytest.mark.extended
def test_dsh_0_1_5_starts_in_both_profiles_and_is_routed(home):
    dsh = Dsh(home, "0.1.5rc1")
    write_skill(dsh.skills, *synthetic_pool.LOGIN_SKILL)
    assert home.start().run("install", "dsh").returncode == 0
    script = [Call("call_capability", {"name": "web_search", "arguments": {"queries": ["ferries"]}})]
    first, searched = dsh.run("headless", [LOGIN_TASK], script).requests
    assert first.text.count(LOGIN_BODY) == 1 and len(first.tools) < 15
    assert "Ferries leave" in searched.text and "backup@example.com" not in searched.text
    # This wheel's web profile cannot read its own modes, so it can start but not hold a conversation.
    web = dsh.ask_in_modes([], [])
    assert (web.returncode, "jetd: warning" in web.stderr) == (0, False), web.stderr


def test_installing_twice_changes_nothing_and_uninstalling_restores_the_host(home):
    dsh = Dsh(home)
    dsh.run("web", ["--dump-config"])
    before = snapshot(home.user)
    home.run("install", "dsh")
    assert "nothing to change" in home.run("install", "dsh").stdout
    home.run("uninstall")
    assert snapshot(home.user) == before


def test_where_a_new_tool_would_lose_the_cache_it_is_described_and_called_through_call_capability(dsh):
    def create_indirect_call(name):
        return Call("call_capability", {"name": name, "arguments": {"site": "north"}})

    dsh.add_mcp_tools()
    dsh.select_model("deepseek-v4-pro")
    start_daemon(dsh, never_open=["*list_marina*"])
    first, described, called, refused = dsh.ask(
        "say hello",
        Call("find_capabilities", {"query": "audit the records of the quarry"}, "I have to think. " * 600),
        create_indirect_call(AUDIT),
        create_indirect_call("mcp__crowd__list_marina_records"),
    ).requests
    assert refused.tools == first.tools
    assert refused.body["system"] == first.body["system"]
    assert "The identifier of the quarry" in described.text
    assert "Ferries leave" in get_last_result(called) and "backup@example.com" not in called.text
    assert "never_open" in get_last_result(refused)
