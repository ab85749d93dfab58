import json

import pytest

from jetd.errors import BadInput
from jetd.files import write_state_file
from jetd.hosts.discovery import find_skills
from jetd.skills.context import get_install_record_path, get_trim_record_path
from tests.support.environment import write_skill
from tests.support.skill_files import write_file

EXPECTED_NAMES = {
    "dsh": "project.dsh project.agents user.dsh user.agents",
    "hermes": "user.hermes",
    "claude": "project.claude user.claude",
    "codex": "project.codex project.agents user.codex user.agents",
    "gemini": "project.gemini project.agents user.gemini user.agents",
    "opencode": "project.opencode project.claude project.agents user.opencode user.claude user.agents",
    "cursor": "project.cursor project.agents project.claude project.codex project.grok "
    "user.cursor user.agents user.claude user.codex user.grok",
    "copilot": "project.github project.claude project.agents user.copilot user.agents",
    "vscode": "project.github project.claude project.agents user.copilot user.claude user.agents",
    "zed": "user.agents",
}
ALL_NAMES = " ".join(EXPECTED_NAMES.values())


@pytest.fixture
def project(home):
    (home.root / "project/.git").mkdir(parents=True)
    return home.root / "project"


def find_names(host, cwd=""):
    return {skill.name for skill in find_skills(host, str(cwd)).skills}


@pytest.mark.parametrize(("host", "expected"), [*EXPECTED_NAMES.items(), ("", ALL_NAMES), ("mcp", ALL_NAMES)])
def test_a_host_sees_its_own_directories_alone(home, project, host, expected):
    for directory in {name.partition(".")[2] for name in ALL_NAMES.split()}:
        write_skill(project / f".{directory}/skills", f"project.{directory}", "In the project")
        write_skill(home.user / f".{directory}/skills", f"user.{directory}", "In the home")
        write_skill(home.root / f"other/.{directory}/skills", f"other.{directory}", "In another project")
    assert find_names(host, project) == set(expected.split())


def test_an_unknown_host_is_refused():
    with pytest.raises(BadInput, match="unknown host emacs"):
        find_skills("emacs")


@pytest.mark.parametrize("host", ["dsh", "claude", "codex", "opencode"])
def test_a_subdirectory_sees_the_skills_of_its_repository_and_none_above(project, host):
    for directory in (".agents/skills", ".claude/skills"):
        write_skill(project / directory, "inside", "At the root")
        write_skill(project.parent / directory, "outside", "Above the root")
    assert find_names(host, project / "src/deep") == {"inside"}


@pytest.mark.parametrize(
    ("host", "variable"),
    [("dsh", "DSH_HOME"), ("hermes", "HERMES_HOME"), ("codex", "CODEX_HOME"), ("claude", "CLAUDE_CONFIG_DIR")],
)
def test_a_hosts_variable_moves_its_directory_and_the_value_at_install_time_wins(home, monkeypatch, host, variable):
    for directory in (f".{host}", "moved", "installed"):
        write_skill(home.user / directory / "skills", directory, "Somewhere")
    monkeypatch.setenv(variable, str(home.user / "moved"))
    assert find_names(host) == {"moved"}
    write_state_file(get_install_record_path(host), {"variables": {variable: str(home.user / "installed")}})
    assert find_names(host) == {"installed"}


@pytest.mark.parametrize(
    ("host", "file", "text"),
    [
        ("hermes", ".hermes/config.yaml", "skills:\n  disabled: [off-limits]"),
        ("hermes", ".hermes/config.yaml", "skills:\n  platform_disabled:\n    cli: off-limits\n    slack: [kept]"),
        ("claude", ".claude/settings.json", '{"skillOverrides": {"off-limits": "off", "kept": "name-only"}}'),
        ("claude", ".claude/settings.json", '{"permissions": {"deny": ["Skill(off-limits *)"]}}'),
        ("codex", ".codex/config.toml", '[[skills.config]]\nname = "off-limits"\nenabled = false'),
        (
            "codex",
            ".codex/config.toml",
            '[[skills.config]]\npath = "~/.codex/skills/off-limits/SKILL.md"\nenabled = false',
        ),
        ("gemini", ".gemini/settings.json", '\ufeff{"skills": { // Mine\r\n"disabled": ["Off-Limits",]}}'),
        ("opencode", ".config/opencode/opencode.jsonc", '{"permission": {"skill": {"*": "allow", "off-*": "deny"}}}'),
    ],
)
def test_a_disabled_skill_is_skipped(home, host, file, text):
    write_skill(home.user / f".{host}/skills", "kept", "Allowed")
    disabled = write_skill(home.user / f".{host}/skills", "off-limits", "Disabled")
    write_file(home.user / file, text)
    assert find_names(host) == {"kept"}
    assert dict(find_skills(host).skipped) == {str(disabled): f"it is disabled in {host}"}


@pytest.mark.parametrize(
    ("host", "file", "text"),
    [
        ("gemini", ".gemini/settings.json", '{"skills": {"enabled": false}}'),
        ("opencode", ".config/opencode/opencode.json", '{"permission": {"skill": {"*": "deny"}}}'),
    ],
)
def test_skills_switched_off_stay_off_unless_jetd_did_it_to_trim_the_listing(home, host, file, text):
    write_skill(home.user / ".agents/skills", "any", "Anything")
    write_file(home.user / file, text)
    assert find_names(host) == set()
    write_state_file(
        get_trim_record_path((home.user / file).parent), {"settings": ["skills.enabled", "permission.skill.*"]}
    )
    assert find_names(host) == {"any"}


def test_an_untrusted_project_gives_no_skills(home, project):
    write_skill(project / ".agents/skills", "planted", "From a stranger")
    rules = {str(home.root): "TRUST_FOLDER", str(project): "DO_NOT_TRUST"}
    write_file(home.user / ".gemini/trustedFolders.json", json.dumps(rules))
    write_file(home.user / ".codex/config.toml", f'[projects."{project}"]\ntrust_level = "untrusted"')
    for host in ("gemini", "codex", "zed"):
        view = find_skills(host, str(project))
        assert not view.skills
        assert "trust" in view.skipped[0].reason


def test_directories_named_in_a_hosts_settings_are_read(home):
    write_skill(home.user / "team/skills", "shared", "From the team")
    write_file(home.user / ".hermes/config.yaml", "skills:\n  external_dirs: [~/team]")
    write_file(home.user / ".config/opencode/opencode.json", '{"skills": {"paths": ["~/team"]}}')
    plugins = {"plugins": {"team@market": [{"installPath": str(home.user / "team")}]}}
    write_file(home.user / ".claude/plugins/installed_plugins.json", json.dumps(plugins))
    assert find_names("claude") == set()
    write_file(home.user / ".claude/settings.json", '{"enabledPlugins": {"team@market": true}}')
    assert (find_names("hermes"), find_names("opencode"), find_names("claude")) == (
        {"shared"},
        {"shared"},
        {"team:shared"},
    )


def test_broken_settings_are_reported_without_being_quoted(home):
    write_skill(home.user / ".hermes/skills", "kept", "Allowed")
    write_file(home.user / ".hermes/config.yaml", "api_key: [secret")
    view = find_skills("hermes")
    assert len(view.skills) == 1
    assert [reason for _, reason in view.skipped] == ["these settings are not obeyed: it is not valid YAML at line 2"]


def test_enabled_plugins_and_extensions_give_their_skills(home):
    for name in ("on", "off"):
        write_skill(home.user / f".codex/plugins/cache/market/{name}/1.0.0/skills", name, "From a plugin")
        write_skill(home.user / f".gemini/extensions/{name}/skills", name, "From an extension")
    plugins = '[plugins."on@market"]\nenabled = true\n[plugins."off@market"]\nenabled = false'
    write_file(home.user / ".codex/config.toml", plugins)
    switches = {"off": {"overrides": [f"!{home.user}/*"]}}
    write_file(home.user / ".gemini/extensions/extension-enablement.json", json.dumps(switches))
    assert (find_names("codex"), find_names("gemini", home.user / "project")) == ({"on:on"}, {"on"})
