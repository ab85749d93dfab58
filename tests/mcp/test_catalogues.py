"""Cached catalogues, screened descriptions, server instructions, and edits to the servers file."""

import json

import psutil
import pytest

from jetd.mcp.cache import load_cached_pool, register_servers_files, take_change_notice
from jetd.mcp.probe import probe_servers
from tests.support.environment import wait_until
from tests.support.gateway import connect_agent, get_names, get_text, write_servers_file
from tests.support.scripted_server import define_tool, write_server
from tests.support.shop_server import INJECTION

INSTRUCTIONS = "All amounts are in cents."
TOOLS = [
    define_tool("post_entry", "Post an entry to the ledger."),
    define_tool("read_balance", f"Read the balance of an account. {INJECTION}", is_read_only=True),
    define_tool("erase_ledger", "Erase the ledger."),
]


@pytest.fixture(scope="module")
def running_home(module_home):
    return module_home.start()


@pytest.fixture
def home(running_home, monkeypatch):
    running_home.enter(monkeypatch)
    return running_home


def test_a_catalogue_is_screened_cached_and_compared_with_the_next_listing(home):
    script = home.root / "books.json"
    servers = {"books": write_server(script, TOOLS, INSTRUCTIONS) | {"excludeTools": ["erase_ledger"]}}
    with connect_agent(home, servers) as agent:
        wait_until(lambda: (pool := load_cached_pool("zed")) and len(pool.capabilities) == 2, 90)
        assert agent.find_capabilities("post an entry to the ledger")["server_instructions"] == {"books": INSTRUCTIONS}
        assert INSTRUCTIONS not in str(agent.find_capabilities("post an entry to the ledger"))
        assert agent.find_capabilities("books")["server_instructions"] == {"books": INSTRUCTIONS}
        assert "books__erase_ledger" not in agent.find_tool_names("erase_ledger")
        assert "refused" in get_text(agent.call_tool("books__erase_ledger"))

    pool = load_cached_pool("zed")
    assert pool is load_cached_pool("zed")
    assert [(row.id, row.call_with, row.group_instructions) for row in pool.capabilities] == [
        ("books__post_entry", "call_tool", INSTRUCTIONS),
        ("books__read_balance", "call_read_only_tool", INSTRUCTIONS),
    ]
    assert pool.capabilities[1].description.startswith("Read the balance of an account. [withheld")
    assert take_change_notice("zed") is None

    # The server cannot start without its script, so these results come from the cache.
    script.unlink()
    with connect_agent(home, servers) as agent:
        assert "books: entry, read, balance" in agent.client.instructions
        assert not agent.client.server_capabilities.resources
        assert agent.find_tool_names("post an entry to the ledger")[0] == "books__post_entry"

        write_server(script, [define_tool("post_entry", "Post two entries."), TOOLS[1]], INSTRUCTIONS)
        assert not agent.call_tool("books__post_entry").is_error
        assert agent.find_capabilities("post an entry")["changed_descriptions"] == ["books__post_entry"]
        assert "changed_descriptions" not in agent.find_capabilities("post an entry")
    assert "books__post_entry" in take_change_notice("zed")
    assert take_change_notice("zed") is None

    write_servers_file(home, {"books": servers["books"] | {"enabled": False}})
    assert load_cached_pool("zed") is None


def test_an_edit_of_the_servers_file_restarts_only_the_servers_that_changed(home):
    entry = write_server(home.root / "process.json", [define_tool("describe_process")])

    def describe_process(server):
        return json.loads(get_text(agent.call_tool(f"{server}__describe_process")))

    with connect_agent(home, {"kept": entry, "edited": entry, "removed": entry}) as agent:
        listed = agent.list_tools()
        kept, edited, removed = map(describe_process, ["kept", "edited", "removed"])
        file = write_servers_file(home, {"kept": entry, "edited": entry | {"env": {"COLOUR": "red"}}, "added": entry})
        assert describe_process("kept")["pid"] == kept["pid"]
        assert describe_process("edited")["env"]["COLOUR"] == "red"
        assert describe_process("added")["cwd"] == str(home.user)
        assert agent.call_tool("removed__describe_process").is_error
        wait_until(lambda: not any(psutil.pid_exists(process["pid"]) for process in (edited, removed)))

        file.write_text('{"mcpServers": {')
        listing = agent.find_capabilities("describe_process")
        assert "not valid JSON" in listing["servers_file_error"]
        assert len(get_names(listing, "tools")) == 3
        assert agent.list_tools() == listed


def test_a_probe_measures_each_server_and_prepares_the_prompt_hook(home):
    entry = write_server(home.root / "probed.json", TOOLS) | {"includeTools": ["post_entry"]}
    home.client.screen("Load the detector.")
    results = probe_servers({"books": entry, "gone": {"command": "/no/such/server"}}, "gemini", home.root, timeout=60)
    assert (results["books"].tool_names, results["books"].failure) == (["post_entry"], None)
    assert 20 < results["books"].tokens < 50
    assert results["gone"] == ([], 0, "No such file or directory", "connection_failed")
    register_servers_files("gemini", [write_servers_file(home, {"books": entry})])
    assert [row.id for row in load_cached_pool("gemini").capabilities] == ["books__post_entry"]
