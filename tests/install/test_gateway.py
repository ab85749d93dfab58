"""Moving servers behind the gateway, and back."""

import json
import shutil
import subprocess
import sys
import tomllib

import pytest

from jetd import paths
from jetd.hosts import load_installer, load_tool_rules
from jetd.install.health import check_installs
from jetd.install.manifest import InstallManifest
from jetd.install.server_entry import get_argv
from jetd.mcp.probe import ProbeResult
from tests.support.host_environments import snapshot
from tests.support.installing import install_host, read_json, uninstall_host, write_file
from tests.support.scripted_server import define_tool, write_server

TOOLS = ["read", "write", "delete"]
SETTINGS_AS_SAVED = """\ufeff// Mine\r
{\r
\t"theme": "dark",\r
\t"%s": { // Servers\r
\t\t/* First */ "files": %s,\r
\t\t"off": {"enabled": false}, // Not now\r
\t\t"笔记" : %s,\r
\t},\r
}"""


class Host:
    """One editor's settings, with servers that are not started."""

    def __init__(self, home, name):
        self.home, self.name, self.installer = home, name, load_installer(name)
        self.settings, self.servers_file = self.installer.server_settings_file, self.installer.managed_servers_file
        self.table = self.installer.server_format.table

    def create_entry(self, *arguments, **fields):
        return self.installer.server_format.format_command(["server", *arguments]) | fields

    def configure(self, servers=None, **settings):
        servers = servers or {"files": self.create_entry(), "notes": self.create_entry("notes")}
        write_file(self.settings, {self.table: servers, **settings})

    def edit_servers(self, file, **servers):
        settings = read_json(file)
        settings[self.table] |= servers
        write_file(file, settings)

    def list_servers(self, file):
        return [name for name in read_json(file).get(self.table, ()) if name != "jetd"] if file.exists() else []

    def summarize(self):
        return "\n".join(self.installer.plan_install(InstallManifest(self.name)).summary)

    def get_approvals(self, server="files", project=None):
        rules = load_tool_rules(self.name)(project or self.home.user)
        entry = read_json(self.servers_file)[self.table][server]
        return [rules.get_approval(server, tool, entry, {"readOnlyHint": tool == "read"}) for tool in TOOLS]


@pytest.fixture
def open_host(home, monkeypatch):
    def probe_servers(entries, *_):
        failure = ProbeResult([], 0, "sign in", "sign_in_required")
        return {
            name: failure if "url" in entry else ProbeResult(TOOLS, 3000, None, None) for name, entry in entries.items()
        }

    monkeypatch.setattr("jetd.mcp.probe.probe_servers", probe_servers)
    return lambda name: Host(home, name)


@pytest.fixture(params=["gemini", "opencode"])
def host(request, open_host):
    return open_host(request.param)


def test_servers_move_once_and_return_with_the_same_bytes_and_mode(host):
    entry = json.dumps(host.create_entry("secret"))[:-1] + ", /* Why */ }"
    write_file(host.settings, SETTINGS_AS_SAVED % (host.table, entry, entry)).chmod(0o644)
    before = snapshot(host.home.user)
    assert "secret" not in "".join(install_host(host.name))
    assert (host.list_servers(host.settings), host.list_servers(host.servers_file)) == (["off"], ["files", "笔记"])
    assert get_argv(read_json(host.settings)[host.table]["jetd"])[-2:] == ["--servers", str(host.servers_file)]
    assert "/* Why */" in host.servers_file.read_text() and host.servers_file.stat().st_mode & 0o777 == 0o600
    assert install_host(host.name) == []
    uninstall_host(host.name)
    assert snapshot(host.home.user) == before and host.settings.stat().st_mode & 0o777 == 0o644


def test_no_gateway_leaves_the_servers_or_moves_them_back(host):
    host.configure()
    before = snapshot(host.home.user)
    for use_gateway in (False, True, False):
        install_host(host.name, use_gateway=use_gateway)
        assert host.list_servers(host.settings) == ([] if use_gateway else ["files", "notes"])
        assert host.servers_file.exists() == ("--servers" in host.settings.read_text()) == use_gateway
    uninstall_host(host.name)
    assert snapshot(host.home.user) == before


def test_a_second_install_moves_new_servers_and_uninstall_keeps_every_edit(host):
    host.configure()
    host.settings.chmod(0o644)
    install_host(host.name)
    host.edit_servers(host.settings, later=host.create_entry("later"))
    install_host(host.name)
    assert host.list_servers(host.servers_file) == ["files", "notes", "later"]
    edits = {"files": host.create_entry("new-secret"), "direct": host.create_entry("direct")}
    host.edit_servers(host.servers_file, **edits)
    write_file(host.servers_file, host.servers_file.read_text().replace('"notes": ', '"renamed": '))
    uninstall_host(host.name)
    expected = edits | {"later": host.create_entry("later"), "renamed": host.create_entry("notes")}
    assert read_json(host.settings) == {host.table: expected}
    assert host.settings.stat().st_mode & 0o777 == 0o600 and not host.servers_file.exists()


def test_servers_return_after_jetds_state_is_lost(host):
    host.configure(theme="dark")
    original = read_json(host.settings)
    install_host(host.name)
    shutil.rmtree(paths.get_state_dir())
    assert install_host(host.name) and host.list_servers(host.servers_file) == ["files", "notes"]
    shutil.rmtree(paths.get_state_dir())
    uninstall_host(host.name)
    assert read_json(host.settings) == original and not host.servers_file.exists()


def test_two_definitions_of_one_name_are_both_kept(host):
    host.configure()
    install_host(host.name)
    host.edit_servers(host.settings, files=host.create_entry("other"))
    assert "files (it is defined in two files)" in host.summarize()
    install_host(host.name)
    assert "Leaves files in" in "".join(uninstall_host(host.name).summary)
    assert read_json(host.servers_file)[host.table] == {"files": host.create_entry()}
    assert read_json(host.settings)[host.table] == {
        "files": host.create_entry("other"),
        "notes": host.create_entry("notes"),
    }


def test_a_server_whose_feature_would_be_lost_stays_with_the_reason(host):
    remote = {"url": "https://example.com/mcp"} | ({"type": "remote"} if host.name == "opencode" else {})
    host.configure({"files": host.create_entry(), "tracker": remote, "a__b": host.create_entry(), "odd": {"args": 1}})
    summary = host.summarize()
    assert "tracker (the editor holds its sign-in)" in summary and "a__b (" in summary and "odd (" in summary
    install_host(host.name)
    assert host.list_servers(host.servers_file) == ["files"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["default"] * 3),
        ({"permission": "ask"}, ["default"] * 3),
        ({"permission": {"files_write": "ask", "*_del*": "deny"}}, ["default", "ask", "deny"]),
        ({"tools": {"files_*": False, "files_read": True}}, ["default", "deny", "deny"]),
        ({"permission": {"*": "ask", "files_read": {"*": "allow"}}}, ["allow", "default", "default"]),
        ({"agent": {"review": {"permission": {"*": "deny"}}}}, ["default"] * 3),
        ({"permission": {"files_*": "ask"}}, None),
        ({"permission": {"*": "deny", "files_*": "allow"}}, None),
        ({"agent": {"plan": {"tools": {"files_write": False}}}}, None),
    ],
)
def test_opencodes_rules_hold_behind_the_gateway_or_the_server_stays(open_host, settings, expected):
    host = open_host("opencode")
    host.configure(**settings)
    before = snapshot(host.home.user)
    install_host(host.name)
    assert (host.get_approvals() if "files" in host.list_servers(host.servers_file) else None) == expected
    assert expected or "Stays in the editor: files" in host.summarize()
    uninstall_host(host.name)
    assert snapshot(host.home.user) == before


def format_rule(decision, **fields):
    fields = {"mcpName": "files", "toolName": "*", "decision": decision, "priority": 500} | fields
    return "[[rule]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())


GUARD = {"BeforeTool": [{"matcher": "mcp_files_.*", "hooks": [{"type": "command", "command": "guard"}]}]}


@pytest.mark.parametrize(
    ("settings", "policy", "expected"),
    [
        ({}, "", ["default"] * 3),
        ({"tools": {"exclude": ["mcp_files_delete", "write"]}}, "", ["default", "deny", "deny"]),
        ({"tools": {"confirmationRequired": ["mcp_files_write"]}}, "", ["default", "ask", "default"]),
        (
            {},
            format_rule("deny", toolName=["delete"]) + format_rule("allow", priority=1),
            ["default", "default", "deny"],
        ),
        ({}, format_rule("deny", mcpName="*", toolName="delete"), ["default", "default", "deny"]),
        ({"mcp": {"allowed": ["files", "jetd"]}}, "", ["default"] * 3),
        ({"mcp": {"allowed": ["files"]}}, "", None),
        ({"mcp": {"excluded": ["files"]}}, "", None),
        ({}, format_rule("deny", toolName="write", argsPattern="secret"), None),
        ({}, format_rule("deny", toolName="write", modes=["yolo"]), None),
        ({}, format_rule("allow", mcpName="jetd"), None),
        ({}, "[[rule", None),
        ({"hooks": GUARD}, "", None),
    ],
)
def test_geminis_rules_hold_behind_the_gateway_or_the_server_stays(open_host, settings, policy, expected):
    host = open_host("gemini")
    host.configure(**settings)
    write_file(host.home.user / ".gemini/policies/mine.toml", policy)
    before = snapshot(host.home.user)
    install_host(host.name)
    assert (host.get_approvals() if "files" in host.list_servers(host.servers_file) else None) == expected
    assert expected or "Stays in the editor: files" in host.summarize()
    uninstall_host(host.name)
    assert snapshot(host.home.user) == before


def test_a_trusted_gemini_server_is_approved_alone_and_only_while_it_is_trusted(open_host):
    host = open_host("gemini")
    host.configure({"files": host.create_entry(trust=True, env={"KEY": "$MY_TOKEN"}), "notes": host.create_entry()})
    install_host(host.name)
    policy = tomllib.loads((host.home.user / ".gemini/policies/jetd.toml").read_text())
    assert [rule["argsPattern"] for rule in policy["rule"] if "call_tool" in rule["toolName"]] == [
        r'\x00"name":"files__'
    ]
    entry = read_json(host.settings)["mcpServers"]["jetd"]
    assert "trust" not in entry and list(entry["env"].values()) == ["$MY_TOKEN"]
    assert host.get_approvals() == ["default"] * 3
    host.edit_servers(host.servers_file, files=host.create_entry())
    assert host.get_approvals() == ["ask"] * 3


@pytest.mark.parametrize(
    ("name", "file", "content", "expected"),
    [
        ("opencode", "opencode.json", {"permission": {"files_write": "ask"}}, ["default", "ask", "default"]),
        ("opencode", "opencode.jsonc", {"mcp": {"files": {"enabled": False}}}, ["deny"] * 3),
        (
            "opencode",
            ".opencode/agent/a.md",
            "---\nabout: a: b\ntools:\n  files_d*: false\n---\n",
            ["default", "default", "deny"],
        ),
        ("opencode", "opencode.json", "{", ["deny"] * 3),
        ("gemini", ".gemini/settings.json", {"mcp": {"excluded": ["files"]}}, ["deny"] * 3),
        (
            "gemini",
            ".gemini/settings.json",
            {"tools": {"exclude": ["mcp_files_write"]}},
            ["default", "deny", "default"],
        ),
        ("gemini", ".gemini/settings.json", {"hooks": GUARD}, ["deny"] * 3),
    ],
)
def test_a_projects_rules_apply_to_moved_servers(open_host, name, file, content, expected):
    host = open_host(name)
    host.configure()
    install_host(name)
    write_file(host.home.user / "project" / file, content)
    assert host.get_approvals(project=host.home.user / "project") == expected


def test_geminis_command_line_rules_apply_to_moved_servers(home):
    policy = write_file(home.user / "strict.toml", format_rule("deny", toolName="write"))
    gateway = (
        "from jetd.hosts import load_tool_rules; rules = load_tool_rules('gemini')(None);"
        "print(*(rules.get_approval(*name.split(), {}, {}) for name in ('files read', 'files write', 'notes read')))"
    )
    editor = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {gateway!r}])"
    flags = ["--policy", policy, "-p", "A prompt", "--allowed-mcp-server-names=jetd,files"]
    assert subprocess.check_output([sys.executable, "-c", editor, *flags], text=True) == "default deny deny\n"


HAND_MOVED = {
    "files": {"command": "server", "args": ["notes"], "env": {"TOKEN": "${TOKEN}"}},
    "tracker": {"url": "https://example.com/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}},
}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gemini", HAND_MOVED),
        ("claude", HAND_MOVED | {"tracker": {"type": "http", **HAND_MOVED["tracker"]}}),
        ("cursor", json.loads(json.dumps(HAND_MOVED).replace("${", "${env:"))),
        (
            "opencode",
            {
                "files": {"type": "local", "command": ["server", "notes"], "environment": {"TOKEN": "{env:TOKEN}"}},
                "tracker": {
                    "type": "remote",
                    "url": "https://example.com/mcp",
                    "headers": {"Authorization": "Bearer {env:TOKEN}"},
                },
            },
        ),
        (
            "codex",
            {
                "files": {"command": "server", "args": ["notes"], "env_vars": ["TOKEN"]},
                "tracker": {"url": "https://example.com/mcp", "bearer_token_env_var": "TOKEN"},
            },
        ),
    ],
)
def test_a_dead_entry_with_the_users_own_servers_is_repaired_and_they_return(open_host, monkeypatch, name, expected):
    host = open_host(name)
    parse = (lambda file: tomllib.loads(file.read_text())) if name == "codex" else read_json
    with monkeypatch.context() as patch:
        patch.setattr("sys.executable", "/deleted/bin/python")
        install_host(name)
    own_file = write_file(host.home.user / "servers.json", {"mcpServers": HAND_MOVED})
    own_file.chmod(0o600)
    option = f'"--servers", "{own_file}", "--host"'
    write_file(host.settings, host.settings.read_text().replace('"--host"', option)).chmod(0o644)
    assert [finding.level for finding in check_installs()] == ["problem"]

    install_host(name)
    entry = parse(host.settings)[host.table]["jetd"]
    assert [finding.level for finding in check_installs()] == ["ok"] and str(own_file) in get_argv(entry)
    assert entry.get("env_vars") == (["TOKEN"] if name == "codex" else None)
    uninstall_host(name)
    assert parse(host.settings) == {host.table: expected}
    assert host.settings.stat().st_mode & 0o777 == 0o600 and own_file.exists()


def test_the_summary_of_every_host_fits_a_screen_and_states_the_measured_saving(home):
    tools = [define_tool(f"tool_{index}", "Describe one operation. " * 16) for index in range(20)]
    servers = {f"server{index}": write_server(home.root / f"server{index}.json", tools) for index in range(12)}
    tiny = write_server(home.root / "tiny.json", [define_tool("ping")])
    write_file(home.user / ".gemini/settings.json", {"mcpServers": servers})
    tiny_entry = {"type": "local", "command": [tiny["command"], *tiny["args"]]}
    write_file(home.user / ".config/opencode/opencode.json", {"mcp": {"tiny": tiny_entry}})
    write_file(home.user / ".claude.json", {"mcpServers": servers})
    result = home.run(
        "install", "claude", "codex", "gemini", "opencode", "cursor", "copilot", "vscode", "zed", "hermes"
    )
    assert result.returncode == 0, result.stderr
    lines = result.stdout.splitlines()
    assert len(lines) <= 30 and max(map(len, lines)) <= 160
    saving = next(line for line in lines if "Gateway: server0" in line).split("about ")[1].split()[0]
    assert 25_000 < int(saving.replace(",", "")) < 32_000
    assert "tiny (the gateway's own tools would cost more)" in result.stdout
    assert read_json(home.user / ".claude.json")["mcpServers"].keys() == {*servers, "jetd"}
