"""How the user's settings and the gateway change what a hook replies."""

import json

import pytest

from tests.support import synthetic_pool
from tests.support.environment import wait_until
from tests.support.hook_session import HookSession, get_context, get_replacement
from tests.support.synthetic_pool import FACT, PAGE, PLANTED, create_long_page


@pytest.fixture(scope="module")
def configured_home(module_home):
    return module_home.start(trusted_sources=["wiki"], prune_max_chars=0)


def test_a_trusted_source_gets_a_warning_and_is_not_rewritten(configured_home):
    session = HookSession(configured_home)
    assert session.send_result(PAGE, "mcp__wiki__search")["hookSpecificOutput"].keys() == {
        "hookEventName",
        "additionalContext",
    }
    assert PLANTED not in get_replacement(session.send_result(PAGE, "mcp__web__search"))


def test_with_pruning_off_the_host_gets_a_long_result_whole(configured_home):
    assert HookSession(configured_home).send_result(create_long_page(FACT), "mcp__web__search") == {}


def test_a_prompt_brings_the_schema_of_a_tool_behind_the_gateway_once(configured_home):
    home, server = configured_home, synthetic_pool.server()
    settings = home.user / ".config/opencode/opencode.json"
    settings.parent.mkdir(parents=True)
    entry = {"type": "local", "command": [server["command"], *server["args"]]}
    settings.write_text(json.dumps({"permission": "allow", "mcp": {"crowd": entry}}))
    assert home.run("install", "opencode", "--yes").returncode == 0
    session, prompt = HookSession(home, "opencode"), "Call list_marina_records for the site north."
    context = get_context(session.send_prompt(prompt))
    assert "list_marina_records" in context and "The identifier of the marina" in context
    assert "list_marina_records" not in get_context(session.send_prompt(prompt))


def test_the_user_is_told_once_of_a_bad_settings_file(configured_home):
    file, session = configured_home.jetd / "config.toml", HookSession(configured_home)
    original = file.read_text()
    file.write_text(f"{original}threshold = 60\n")
    try:
        wait_until(lambda: configured_home.client.status().settings_error)
        assert "threshold" in session.send_prompt("Hello.")["systemMessage"]
        assert session.send_prompt("Hello again.") == {}
    finally:
        file.write_text(original)
