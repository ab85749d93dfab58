"""The skill list is trimmed, and jetd's tools are added, only where that saves tokens or is needed."""

import tomllib

import pytest

from jetd.hosts import load_installer
from jetd.install.health import check_installs
from jetd.install.manifest import InstallManifest
from jetd.install.state import apply_deferred_trim, read_install_state
from tests.support.environment import write_skill
from tests.support.host_environments import snapshot
from tests.support.installing import install_host, list_hook_commands, read_json, uninstall_host, write_file

DESCRIPTION = "Describe one of many everyday tasks, in enough words for an entry of a realistic size. " * 2


def add_skills(host, count):
    for index in range(count):
        write_skill(load_installer(host).directory / "skills", f"skill-{index}", DESCRIPTION)


def summarize(host):
    return " ".join(load_installer(host).plan_install(InstallManifest(host)).summary)


@pytest.mark.parametrize("host", ["gemini", "opencode"])
def test_the_trim_follows_the_number_of_skills(home, host):
    add_skills(host, 1)
    assert "Keeps its own skill list" in summarize(host)
    install_host(host)
    assert read_install_state(host) == (False, host == "opencode")
    assert not (load_installer(host).directory / "skills/jev-memory").exists()

    add_skills(host, 30)
    assert [finding.detail for finding in check_installs()] == [
        f"{host}: trimming its skill list would now save tokens"
    ]
    assert "Trims the list of 30 skills" in summarize(host)
    install_host(host)
    assert read_install_state(host) == (True, True)
    assert "--no-skills" not in load_installer(host).server_settings_file.read_text()


@pytest.mark.parametrize(
    ("host", "settings", "cause"),
    [
        ("opencode", {"skills": {"urls": ["https://example.com/skills"]}}, "may miss a skill"),
        ("opencode", {"permission": {"jetd_*": "deny"}}, "block jetd's tools"),
        ("gemini", {"mcp": {"allowed": ["other"]}}, "block jetd's tools"),
    ],
)
def test_the_list_stays_where_jetd_cannot_replace_all_of_it(home, host, settings, cause):
    add_skills(host, 30)
    install_host(host)
    file = load_installer(host).server_settings_file
    current = read_json(file)
    write_file(file, current | {key: current.get(key, {}) | value for key, value in settings.items()})
    assert cause in next(finding.detail for finding in check_installs())
    install_host(host)
    assert not read_install_state(host).is_trimmed


def test_codex_keeps_its_list_until_a_hook_has_run_and_again_after_the_hook_changes(home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home.user / "codex"))
    config = write_file(home.user / "codex/config.toml", 'model = "x"\n')
    before = snapshot(home.user)
    install_host("codex")
    assert "skills" not in tomllib.loads(config.read_text()) and not read_install_state("codex").is_trimmed
    with monkeypatch.context() as daemon:
        daemon.delenv("CODEX_HOME")
        apply_deferred_trim("codex")
        assert read_install_state("codex").is_trimmed
    assert install_host("codex") == []

    monkeypatch.setattr("sys.executable", "/moved/bin/python")
    install_host("codex")
    assert not read_install_state("codex").is_trimmed
    apply_deferred_trim("codex")
    uninstall_host("codex")
    assert snapshot(home.user) == before


def test_a_value_that_the_user_gave_the_trims_key_counts_as_untrimmed(home):
    install_host("claude")
    file = home.user / ".claude/settings.json"
    write_file(file, read_json(file) | {"env": {"SLASH_COMMAND_TOOL_CHAR_BUDGET": "9000"}})
    assert not read_install_state("claude").is_trimmed
    assert "your own settings decide" in summarize("claude")


@pytest.mark.parametrize("hosts", [("copilot", "vscode"), ("vscode", "copilot")])
def test_copilot_and_vscode_share_one_set_of_hooks(home, hosts):
    file = home.user / ".copilot/hooks/jetd.json"
    for host in hosts:
        install_host(host)
    assert [install_host(host) for host in hosts] == [[], []]
    assert list(file.parent.iterdir()) == [file] and "hook copilot" in list_hook_commands(file)["UserPromptSubmit"]
    uninstall_host(hosts[0])
    assert f"hook {hosts[1]}" in list_hook_commands(file)["UserPromptSubmit"]
    uninstall_host(hosts[1])
    assert not any(snapshot(home.user).values()) and not (home.user / ".copilot").exists()
