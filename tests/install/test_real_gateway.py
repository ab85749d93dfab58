"""What `jetd install` does to the real Gemini CLI and OpenCode, with eight real MCP servers and 300 skills."""

import pytest

from jetd.hosts import load_installer
from jetd.route.pool import estimate_tokens
from tests.support.editors import EDITORS, PROMPT
from tests.support.installing import read_json, write_file
from tests.support.real_servers import install_real_server

pytestmark = pytest.mark.editors

SERVERS = ("filesystem", "everything", "memory", "thinking", "github", "slack", "notion", "playwright")


def configure_gemini(editor, settings, servers):
    """Trust two servers, except for one tool that is denied, one that is excluded and one that needs approval."""
    servers["filesystem"] |= {"trust": True, "excludeTools": ["move_file"]}
    servers["everything"] |= {"trust": True, "env": {"GREETING": "$MY_TOKEN"}}
    write_file(editor.directory / ".env", "MY_TOKEN=http://127.0.0.1\n")
    rule = '[[rule]]\nmcpName = "filesystem"\ntoolName = "write_file"\ndecision = "deny"\npriority = 500\n'
    write_file(editor.directory / "policies/mine.toml", rule)
    return settings | {"mcpServers": servers, "tools": {"confirmationRequired": ["mcp_filesystem_create_directory"]}}


def configure_opencode(editor, settings, servers):
    servers["everything"]["env"] = {"GREETING": "{env:MOCK_URL}"}
    entries = {
        name: {"type": "local", "command": [entry["command"], *entry["args"]], "environment": entry["env"]}
        for name, entry in servers.items()
    }
    permission = {"filesystem_write_file": "deny", "filesystem_create_directory": "ask", "memory_*_entities": "ask"}
    # OpenCode itself adds this key to a file that lacks it.
    schema = {"$schema": "https://opencode.ai/config.json"}
    return schema | settings | {"mcp": entries, "permission": permission, "tools": {"filesystem_move_file": False}}


@pytest.fixture(params=["gemini", "opencode"])
def editor(request, home):
    editor = EDITORS[request.param](home)
    editor.settings_file = load_installer(editor.host).server_settings_file
    servers = {name: install_real_server(name, *[editor.project] * (name == "filesystem")) for name in SERVERS}
    servers["memory"]["env"] = {"MEMORY_FILE_PATH": str(editor.project / "memory.jsonl")}
    configure = configure_gemini if editor.host == "gemini" else configure_opencode
    write_file(editor.settings_file, configure(editor, read_json(editor.settings_file), servers))
    return editor


def test_approvals_hold_behind_the_gateway_and_uninstall_restores_the_same_bytes(editor):
    original, note = (
        editor.settings_file.read_bytes(),
        write_file(editor.project / "note.txt", "The ferry leaves at nine."),
    )
    editor.install_jetd()
    assert list(read_json(editor.directory / "jetd-servers.json").popitem()[1]) == list(SERVERS)
    editor.home.start()

    def create_call(tool, **arguments):
        return editor.create_mcp_call("jetd", "call_tool", {"name": tool, "arguments": arguments})

    new_directory = {"path": str(editor.project / "directory")}
    editor.approval_flags = ()
    requests = editor.run(
        "Read my note.",
        create_call("filesystem__read_text_file", path=str(note)),
        create_call("everything__get-env"),
        create_call("filesystem__write_file", path=str(editor.project / "written.txt"), content="text"),
        create_call("filesystem__move_file", source=str(note), destination=str(editor.project / "moved.txt")),
        create_call("filesystem__create_directory", **new_directory),
        create_call("memory__create_entities", entities=[{"name": "a", "entityType": "b", "observations": []}]),
        # A headless editor rejects a call that needs approval.
        editor.create_mcp_call("jetd", "filesystem__create_directory", new_directory),
    )
    assert len(requests) >= 7, editor.output
    assert "The ferry leaves at nine." in requests[1].text
    assert 'GREETING\\": \\"http://127.0.0.1' in requests[2].text.replace("\\\\\\", "\\")
    assert {path.name for path in editor.project.iterdir()} == {".git", "note.txt"}
    assert not [name for name in requests[0].tools if "github" in name]

    assert editor.home.run("uninstall", editor.host).returncode == 0
    assert editor.settings_file.read_bytes() == original
    assert not list(editor.directory.rglob("jetd*"))


@pytest.mark.extended
def test_the_first_request_is_at_most_a_quarter_of_stock(editor):
    editor.add_skills()
    (stock,) = editor.run(PROMPT)
    assert any("notion" in name for name in stock.tools)
    editor.install_jetd()
    editor.home.start()
    (first,) = editor.run(PROMPT)
    stock_tokens, tokens = estimate_tokens(stock.text), estimate_tokens(first.text)
    print(
        f"{editor.host}: {stock_tokens} tokens and {len(stock.tools)} tools in stock, {tokens} and {len(first.tools)}"
    )
    assert tokens <= stock_tokens / 4
