"""Each gateway tool runs only the tools whose approval it carries, under OpenCode's real rule format."""

import json

import pytest

from jetd.mcp.cache import load_cached_pool
from tests.support.environment import wait_until
from tests.support.gateway import connect_agent, get_names, get_text
from tests.support.scripted_server import define_tool, write_server

CALLERS = ["call_tool", "call_read_only_tool", "call_allowed_tool"]
TOOLS = [define_tool(name) for name in ("open_ticket", "close_ticket", "purge_tickets", "wipe_tickets")]
# The last three are what `jetd install opencode` writes.
PERMISSION = {
    "desk_close_ticket": "ask",
    "desk_wipe_tickets": "ask",
    "desk_purge_*": "deny",
    "jetd_*__*": "ask",
    "jetd_call_allowed_tool": "allow",
    "jetd_find_capabilities": "allow",
}


def write_settings(home, content):
    file = home.user / ".config/opencode/opencode.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps({"permission": content}))


@pytest.fixture(scope="module")
def running_agent(module_home):
    module_home.start(never_open=["wipe_tickets"])
    write_settings(module_home, PERMISSION)
    entry = write_server(
        module_home.root / "desk.json", [*TOOLS, define_tool("read_ticket", is_read_only=True)], "Ids are numbers."
    )
    with connect_agent(module_home, {"desk": entry}, "legacy", host="opencode") as agent:
        agent.call_tool("desk__open_ticket")
        agent.list_tools()
        yield agent


@pytest.fixture
def agent(running_agent, module_home):
    write_settings(module_home, PERMISSION)
    return running_agent


def list_working_callers(agent, name):
    return [caller for caller in CALLERS if not agent.use_tool(caller, name=name).is_error]


def test_a_tool_with_an_ask_rule_runs_only_under_its_own_name(agent):
    (declared,) = [tool for tool in agent.list_tools() if "__" in tool.name]
    assert (declared.name, "Ids are numbers." in declared.description) == ("desk__close_ticket", True)
    assert agent.find_capabilities("close_ticket")["tools"][0]["call_with"] == "desk__close_ticket"
    assert list_working_callers(agent, "desk__close_ticket") == list_working_callers(agent, "close_ticket") == []
    assert json.loads(get_text(agent.use_tool("desk__close_ticket", id=7)))["arguments"] == {"id": 7}


def test_a_denied_or_barred_tool_is_neither_found_nor_run(agent):
    for name in "purge_tickets", "wipe_tickets":
        assert f"desk__{name}" not in agent.find_tool_names(name)
        assert list_working_callers(agent, f"desk__{name}") == list_working_callers(agent, name) == []
        assert agent.use_tool(f"desk__{name}").is_error


def test_only_an_allowed_tool_runs_through_call_allowed_tool(agent, module_home):
    write_settings(module_home, {"*": "ask", "desk_open_ticket": "allow", **PERMISSION})
    assert list_working_callers(agent, "desk__open_ticket") == ["call_tool", "call_allowed_tool"]
    assert list_working_callers(agent, "desk__read_ticket") == ["call_tool", "call_read_only_tool"]


def test_a_new_rule_applies_to_the_next_call_and_to_the_prompt_hook(agent, module_home, monkeypatch):
    def list_pool_ids():
        return [row.id for row in getattr(load_cached_pool("opencode", str(module_home.user)), "capabilities", ())]

    module_home.enter(monkeypatch)
    wait_until(lambda: list_pool_ids() == ["desk__open_ticket", "desk__read_ticket"], 90)
    write_settings(module_home, PERMISSION | {"desk_open_ticket": "ask", "desk_close_ticket": "deny"})
    assert "restarts the editor" in get_text(agent.call_tool("desk__open_ticket"))
    assert "refused" in get_text(agent.use_tool("desk__close_ticket"))
    assert list_pool_ids() == ["desk__read_ticket"]


def test_no_tool_runs_while_the_rules_are_unreadable(agent, module_home):
    write_settings(module_home, '{"permission": ')
    listing = agent.find_capabilities("open a ticket")
    assert (get_names(listing, "tools"), "opencode.json" in listing["editor_settings_error"]) == ([], True)
    assert list_working_callers(agent, "desk__open_ticket") == []


def test_never_open_applies_to_a_tool_that_was_called_before(agent, module_home):
    assert list_working_callers(agent, "desk__read_ticket")
    module_home.configure(never_open=["wipe_tickets", "desk__read_*"])
    wait_until(lambda: "never_open" in get_text(agent.call_tool("desk__read_ticket")))
