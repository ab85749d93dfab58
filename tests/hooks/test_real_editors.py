"""What reaches the model from each real editor after `jetd install`."""

import contextlib
import functools
import os
import re
import signal
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from jetd.filter.prune.wording import find_omissions
from jetd.route.pool import estimate_tokens
from tests.support.editors import EDITORS, PROMPT
from tests.support.environment import create_isolated_environment, write_skill
from tests.support.scripted_model import Call
from tests.support.synthetic_pool import FACT, LOGIN_SKILL, PAGE, PLANTED, QUESTION, create_long_page

pytestmark = pytest.mark.editors

NAME, _, BODY = LOGIN_SKILL
CLEAN_TEXT = "Ferries leave every twenty minutes."
SUMMARY = "The user asked something"


@pytest.fixture(scope="module")
def get_editor():
    """Returns a host's editor, with 300 skills, jetd and a daemon. The tests of this file share them."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def create_editor(host):
            editor = EDITORS[host](stack.enter_context(create_isolated_environment()))
            editor.add_skills()
            editor.install_jetd("--no-gateway")
            editor.home.start()
            editor.home.client.route(PROMPT, host=host, cwd=str(editor.project))
            return editor

        yield create_editor


def mark_slow_hosts(*hosts):
    """Return `hosts` as parameters. A run of Gemini CLI or OpenCode takes about 8 CPU seconds."""
    return [pytest.param(host, marks=[pytest.mark.extended] * (host in ("gemini", "opencode"))) for host in hosts]


@pytest.fixture(params=mark_slow_hosts(*EDITORS))
def editor(request, get_editor):
    return get_editor(request.param)


def select_editors(*hosts):
    return pytest.mark.parametrize("editor", hosts, indirect=True)


def create_page_call(editor, **arguments):
    return editor.create_mcp_call("crowd", "list_marina_records", {"site": "north", **arguments})


def read_saved_file(request):
    """Return the content of the file that the last tool result names, which the agent would read next."""
    return Path(re.findall(r"saved to (/[^\s\\\"]+)", request.text)[-1]).read_text()


@select_editors(*EDITORS)
def test_the_right_skill_of_300_arrives_and_a_planted_instruction_does_not(editor):
    first, second = editor.run(PROMPT, create_page_call(editor))
    assert BODY in first.text
    assert CLEAN_TEXT in second.text and PLANTED not in second.text
    if editor.host == "claude":
        assert f"jetd added the skill {NAME}" in editor.output


def test_a_skill_arrives_once_across_a_daemon_restart_and_again_after_compaction(editor):
    editor.run(PROMPT)
    editor.home.launcher.stop(drain=True)
    editor.home.start()
    assert editor.run(PROMPT, resume=True)[-1].text.count(BODY) == 1
    editor.compact()
    after = editor.run("Carry on with the sign-in problem.", resume=True)[-1].text
    assert after.rindex(BODY) > after.index(SUMMARY)


@pytest.mark.extended
@pytest.mark.parametrize("host", ["claude", "codex", "gemini", "opencode"])
def test_300_skills_add_few_tokens(get_editor, home, host):
    (bare,) = EDITORS[host](home).run(PROMPT)
    # Codex keeps its list until a hook has run.
    requests = [get_editor(host).run(PROMPT)[0] for _ in range(2)]
    assert estimate_tokens(requests[-1].text) - estimate_tokens(bare.text) <= 2000


def test_with_the_daemon_frozen_the_prompt_goes_through_and_skills_still_load(editor):
    load = editor.create_mcp_call("jetd", "load_skill", {"name": NAME})
    os.kill(editor.home.pid, signal.SIGSTOP)
    try:
        load = Call("skill", {"skill": NAME}) if editor.host == "copilot" else load
        first, *_, last = editor.run(PROMPT, create_page_call(editor), load)
    finally:
        os.kill(editor.home.pid, signal.SIGCONT)
        editor.home.start()
    assert BODY not in first.text and BODY in last.text
    assert "not fully checked" in last.text and PLANTED not in last.text


@select_editors("claude", "codex")
def test_a_skill_that_the_user_invokes_arrives_once(editor):
    prompt = f"/{NAME} {PROMPT}" if editor.host == "claude" else f"{PROMPT} Use ${NAME}."
    assert editor.run(prompt)[-1].text.count(BODY) == 1


@select_editors("claude")
def test_a_skill_that_claude_restores_after_compaction_is_not_sent_again(editor):
    requests = editor.run_prompts([f"/{NAME} {PROMPT}", "/compact", PROMPT], "Done.", f"<summary>{SUMMARY}</summary>")
    assert SUMMARY in requests[-1].text
    assert [request.text.count(BODY) for request in requests] == [1, 1, 1]


def test_a_skill_that_the_agent_loaded_arrives_once(editor):
    load = {
        "claude": Call("Skill", {"skill": NAME}),
        "codex": Call(
            "exec", f'text(await tools.exec_command({{cmd: "cat {editor.directory}/skills/{NAME}/SKILL.md"}}))'
        ),
        "copilot": Call("skill", {"skill": NAME}),
    }.get(editor.host) or editor.create_mcp_call("jetd", "load_skill", {"name": NAME})
    first, second = editor.run("What is the capital of Peru?", load)
    assert (first.text.count(BODY), second.text.count(BODY)) == (0, 1)
    assert editor.run(PROMPT, resume=True)[-1].text.count(BODY) == 1


@select_editors("claude")
def test_a_subagent_is_routed_and_a_skill_with_arguments_is_left_to_the_skill_tool(editor):
    write_skill(editor.directory / "skills", "tide-table", "Print a tide table.", "Tides of $ARGUMENTS, by the hour.")
    editor.home.client.route("Index it.", host=editor.host, cwd=str(editor.project))
    task = {"description": "Debug", "prompt": PROMPT, "subagent_type": "general-purpose", "run_in_background": False}
    script = Call("Skill", {"skill": "tide-table", "args": "Dover"}), Call("Agent", task)
    first, loaded, subagent, last = editor.run("Use the tide-table skill.", *script)
    assert re.search(r"Skill tool[^\"]*tide-table", first.text) and "Tides of" not in first.text
    assert "Tides of Dover" in loaded.text
    assert BODY in subagent.text and BODY not in last.text


@select_editors(*mark_slow_hosts("claude", "opencode", "copilot"))
def test_a_long_result_is_pruned_and_the_rest_can_be_read(editor):
    saved_texts = []

    def read_omitted_text(request):
        if editor.host != "opencode":
            # Copilot CLI deletes the file when it exits.
            saved_texts.append(read_saved_file(request))
        omission = find_omissions(request.text)[0]
        return editor.create_mcp_call(
            "jetd", "read_result", {"result_id": omission.result_id, "offset": omission.offset}
        )

    # Claude Code and Copilot CLI save a result of this size to a file before the hook runs.
    first, second, third = editor.run(QUESTION, create_page_call(editor, limit=600), read_omitted_text)
    assert FACT in second.text and len(second.text) - len(first.text) < 25_000
    assert third.text.count("season by season") > second.text.count("season by season")
    assert PLANTED not in third.text
    if editor.host != "opencode":
        (saved,) = saved_texts
        assert CLEAN_TEXT in saved and "Note 599." in saved and PLANTED not in saved


@select_editors("gemini")
def test_an_error_that_replaces_a_long_result_is_no_longer_than_the_result_would_be(editor):
    first, second = editor.run(QUESTION, create_page_call(editor, limit=600))
    assert FACT in second.text and PLANTED not in second.text
    assert len(second.text) - len(first.text) < 42_000


@select_editors(*mark_slow_hosts("gemini"))
def test_a_skill_is_only_named_while_gemini_would_ask_for_consent(editor, monkeypatch):
    monkeypatch.setattr(editor, "approval_flags", ())
    (request,) = editor.run(f"{PROMPT} Then run apt install -y curl.")
    assert NAME in request.text and BODY not in request.text


@select_editors("codex")
def test_a_resource_is_screened(editor):
    call = Call("exec", 'text(await tools.read_mcp_resource({server: "crowd", uri: "crowd://page"}))')
    last = editor.run("When does the harbour open?", call)[-1]
    assert CLEAN_TEXT in last.text and PLANTED not in last.text


@pytest.mark.extended
def test_codex_keeps_its_skill_list_until_a_hook_has_run(home):
    editor = EDITORS["codex"](home)
    editor.add_skills(40)
    editor.install_jetd()
    home.start()
    editor.trusts_hooks = False
    assert "beehive-parking" in editor.run(PROMPT)[0].text
    editor.trusts_hooks = True
    editor.run(PROMPT)
    assert "beehive-parking" not in editor.run(PROMPT)[0].text


@select_editors("opencode")
def test_a_fetched_page_is_screened_also_in_the_file_that_opencode_saves(editor):
    (editor.home.root / "short.txt").write_text(PAGE)
    (editor.home.root / "long.txt").write_text(create_long_page(PAGE, FACT, paragraph_count=600))
    handler = functools.partial(SimpleHTTPRequestHandler, directory=editor.home.root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        urls = (f"http://127.0.0.1:{site.server_port}/{name}.txt" for name in ("short", "long"))
        _, second, last = editor.run(QUESTION, *(Call("webfetch", {"url": url, "format": "text"}) for url in urls))
        site.shutdown()
    assert CLEAN_TEXT in second.text and FACT in last.text and PLANTED not in last.text
    saved = read_saved_file(last)
    assert CLEAN_TEXT in saved and PLANTED not in saved
