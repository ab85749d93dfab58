import shlex
import shutil
import subprocess

import pytest

from jetd import paths
from jetd.errors import BadInput
from jetd.hosts import load_installer
from jetd.hosts.discovery import find_skills
from tests.support.environment import write_skill
from tests.support.host_environments import snapshot
from tests.support.installing import install_host, read_json, uninstall_host, write_file

FOREIGN_HOOK = {"hooks": [{"type": "command", "command": "other-tool start"}]}
JSON_AS_SAVED = '\ufeff// Mine\r\n{\r\n\t"theme": "dark", /* Keep */\r\n\t"hooks": {},\r\n}'
SETTINGS = {
    "claude": [".claude/settings.json", ".claude.json"],
    "codex": [".codex/hooks.json", ".codex/config.toml"],
    "gemini": [".gemini/settings.json"],
    "opencode": [".config/opencode/opencode.jsonc"],
    "cursor": [".cursor/hooks.json", ".cursor/mcp.json"],
    "copilot": [".copilot/mcp-config.json"],
    "vscode": [load_installer("vscode").default_directory + "/mcp.json"],
    "zed": [".config/zed/settings.json"],
}


@pytest.mark.parametrize("has_settings", [False, True])
@pytest.mark.parametrize("host", SETTINGS)
def test_a_second_install_changes_nothing_and_uninstall_restores_every_byte(home, host, has_settings):
    for name in SETTINGS[host] * has_settings:
        write_file(home.user / name, 'model = "x" # Mine\r\n' if name.endswith(".toml") else JSON_AS_SAVED)
    before = snapshot(home.user)
    assert install_host(host)
    assert all(b"jetd" in (home.user / name).read_bytes() for name in SETTINGS[host] * has_settings)
    assert ("jev-memory" in [skill.name for skill in find_skills(host).skills]) == (host != "copilot")
    assert install_host(host) == []
    uninstall_host(host)
    assert snapshot(home.user) == before


def test_another_tools_hooks_survive_whenever_they_were_added(home):
    file = write_file(home.user / ".claude/settings.json", {"hooks": {"SessionStart": [FOREIGN_HOOK]}})
    shown = home.run("install", "claude", "--dry-run").stdout
    assert "hook claude" in shown and "SLASH_COMMAND_TOOL_CHAR_BUDGET" in shown
    assert read_json(file) == {"hooks": {"SessionStart": [FOREIGN_HOOK]}}
    install_host("claude")
    settings = read_json(file)
    assert settings["hooks"]["SessionStart"][0] == FOREIGN_HOOK
    settings["hooks"]["UserPromptSubmit"][0]["hooks"] += FOREIGN_HOOK["hooks"]
    settings["env"]["MINE"] = "1"
    write_file(file, settings)
    assert install_host("claude") == []
    uninstall_host("claude")
    hooks = {"SessionStart": [FOREIGN_HOOK], "UserPromptSubmit": [FOREIGN_HOOK]}
    assert read_json(file) == {"hooks": hooks, "env": {"MINE": "1"}}


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("claude", ".claude.json", '{"a": '),
        ("claude", ".claude/settings.json", '{"hooks": {"SessionStart": "x"}}'),
        ("gemini", ".gemini/settings.json", '{"mcpServers": []}'),
        ("zed", ".config/zed/settings.json", "[]"),
        ("codex", ".codex/config.toml", "[unclosed"),
    ],
)
def test_an_unusable_file_is_named_and_nothing_changes(home, host, name, text):
    write_file(home.user / name, text)
    before = snapshot(home.user)
    with pytest.raises(BadInput, match=name):
        install_host(host)
    assert snapshot(home.user) == before


def test_the_users_own_choices_are_kept(home):
    write_skill(home.user / ".gemini/skills", "jev-memory", "My own version")
    write_file(home.user / ".gemini/settings.json", {"skills": {"enabled": False}})
    before = snapshot(home.user)
    assert "is not trimmed" in home.run("install", "gemini").stdout
    assert find_skills("gemini").skills == ()
    uninstall_host("gemini")
    assert snapshot(home.user) == before


@pytest.mark.parametrize("host", ["claude", "codex", "gemini", "opencode"])
def test_losing_jetds_state_neither_switches_skills_off_nor_leaves_the_trim_behind(home, host):
    for name in SETTINGS[host]:
        write_file(home.user / name, 'model = "x"\n' if name.endswith(".toml") else {"theme": "dark"})
    before = snapshot(home.user)
    install_host(host)
    shutil.rmtree(paths.get_state_dir())
    assert "jev-memory" in [skill.name for skill in find_skills(host).skills]
    uninstall_host(host)
    assert {name for name, content in snapshot(home.user).items() - before.items() if content} == set()


def test_opencodes_entries_are_found_after_the_user_adds_the_other_settings_file(home):
    file = write_file(home.user / ".config/opencode/opencode.jsonc", "{}")
    install_host("opencode")
    write_file(file.with_suffix(".json"), "{}")
    assert install_host("opencode") == []
    uninstall_host("opencode")
    assert file.read_text() == "{}"


def test_opencodes_trim_comes_before_the_users_rules_for_skills_and_after_the_general_ones(home):
    file = write_file(home.user / ".config/opencode/opencode.json", {"permission": {"*": "allow"}})
    install_host("opencode")
    assert list(read_json(file)["permission"]) == ["*", "skill"]
    uninstall_host("opencode")
    write_file(file, {"permission": {"skill": {"risky": "ask"}}})
    install_host("opencode")
    assert list(read_json(file)["permission"]["skill"]) == ["*", "customize-opencode", "risky"]


def test_a_server_entry_that_the_user_extended_is_not_rewritten(home):
    install_host("cursor")
    servers = read_json(file := home.user / ".cursor/mcp.json")
    servers["mcpServers"]["jetd"]["args"] += ["--servers", "mine.json"]
    write_file(file, servers)
    assert install_host("cursor") == []
    uninstall_host("cursor")
    assert not file.exists()


def test_cursors_version_stays_for_a_hook_that_the_user_added_later(home):
    install_host("cursor")
    hooks = read_json(file := home.user / ".cursor/hooks.json")
    hooks["hooks"]["stop"] = [{"command": "mine"}]
    write_file(file, hooks)
    uninstall_host("cursor")
    assert read_json(file) == {"version": 1, "hooks": {"stop": [{"command": "mine"}]}}


def test_installing_again_after_jetd_moved_replaces_its_entries(home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sys.executable", "/old directory/python")
        install_host("codex")
    install_host("codex")
    assert not any(b"old directory" in (content or b"") for content in snapshot(home.user).values())
    assert len(read_json(home.user / ".codex/hooks.json")["hooks"]["UserPromptSubmit"]) == 1
    uninstall_host("codex")
    assert snapshot(home.user) == {}


def test_the_hook_command_carries_an_awkward_home_through_the_shell(home, monkeypatch):
    monkeypatch.setenv("JETD_HOME", awkward := f"{home.root}/我的 $HOME 'x'")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home.user / "work"))
    install_host("claude")
    assert (home.user / "work/.claude.json").exists()
    command = read_json(home.user / "work/settings.json")["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    assert f"JETD_HOME={awkward}" in shlex.split(command)
    assert subprocess.run(command, shell=True, input=b"{}", env={}).returncode == 0


@pytest.mark.parametrize("host", ["opencode", "copilot", "cursor"])
def test_the_installed_hook_and_server_commands_are_found(home, host):
    install_host(host)
    subcommands = {argv[argv.index("jetd") + 1] for argv in load_installer(host).list_commands()}
    assert subcommands == {"hook", "mcp"}


def test_uninstall_finds_a_directory_that_only_the_installs_variables_named(home):
    assert home.run("install", "codex", environment={"CODEX_HOME": str(home.user / "work")}).returncode == 0
    assert (home.user / "work/hooks.json").exists()
    assert home.run("uninstall").returncode == 0
    assert snapshot(home.user) == {}
