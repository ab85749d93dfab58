"""The access that each host's rules leave to jetd."""

import pytest

from jetd.files import write_state_file
from jetd.hosts.discovery import find_skills
from jetd.skills.context import get_install_record_path
from tests.support.skill_files import write_command, write_file, write_marked_skill


def get_access(host, cwd=""):
    """Return how the host's only skill reaches the agent."""
    skills = find_skills(host, str(cwd)).skills
    if not skills:
        return "denied"
    (skill,) = skills
    if skill.needs_host_loader:
        return "consent" if skill.needs_only_consent else "loader" if skill.body else "name"
    return "explicit" if skill.opens_only_by_name else "full"


@pytest.mark.parametrize(("key", "expected"), [("deny", "denied"), ("ask", "name")])
def test_claude_permission_rules_match_in_every_spelling(home, key, expected):
    plugin = write_marked_skill(home.user / ".claude/skills/ops/skills/deploy", "ship").parents[2]
    write_file(plugin / ".claude-plugin/plugin.json", {"name": "ops"})
    matching = ["ops:deploy", "/ops:deploy", "deploy", "ops:ship", "ops:*", "ops:deploy *", "ops:deploy:*", "*"]
    rules = dict.fromkeys(["Skill", "*", "Skill(skill:ops:deploy)", *(f"Skill({x})" for x in matching)], expected)
    rules |= dict.fromkeys(["Skill(dep)", "Skill(other:*)", "Bash(deploy)", "Skills"], "full")
    for rule, access in rules.items():
        write_file(home.user / ".claude/settings.json", {"permissions": {key: [rule]}})
        assert get_access("claude") == access, rule


@pytest.mark.parametrize(
    ("host", "fields", "body", "expected"),
    [
        ("claude", "", "Costs $5! `ls` is fine.", "full"),
        ("claude", "", "Fix $ARGUMENTS", "loader"),
        ("claude", "argument-hint: NUMBER", "Fix $0", "loader"),
        ("claude", "", "Run ${CLAUDE_SKILL_DIR}/run.sh", "loader"),
        ("claude", "", "Status: !`git status`", "loader"),
        ("claude", "", "```!\ngit status\n```", "loader"),
        ("claude", "context: fork", "Steps", "loader"),
        ("claude", "allowed-tools:\n  - Bash", "Steps", "loader"),
        ("claude", "paths: ['src/**']", "Steps", "denied"),
        ("claude", "paths: '**'", "Steps", "full"),
        ("claude", "disable-model-invocation: true", "Steps", "denied"),
        ("codex", "paths: ['src/**']", "Fix $ARGUMENTS", "full"),
        ("codex", "disable-model-invocation: true", "Steps", "explicit"),
        ("hermes", "", "Run ${HERMES_SKILL_DIR}/run.sh", "loader"),
        ("hermes", "metadata:\n  hermes:\n    config:\n      - key: a", "Steps", "loader"),
        ("hermes", "platforms: [windows]", "Steps", "denied"),
        ("gemini", "", "Steps", "consent"),
        ("gemini", "", "See forms.md", "loader"),
    ],
)
def test_a_skills_content_decides_how_it_is_loaded(home, host, fields, body, expected):
    file = write_marked_skill(home.user / f".{host}/skills/one", fields=fields, body=body)
    write_file(file.with_name("forms.md"), "Bundled")
    assert get_access(host) == expected


@pytest.mark.parametrize(("host", "expected"), [("codex", "denied"), ("", "denied"), ("opencode", "full")])
def test_allow_implicit_invocation_binds_codex_and_requests_with_no_host(home, host, expected):
    file = write_marked_skill(home.user / ".agents/skills/one")
    write_file(file.parent / "agents/openai.yaml", "\ufeffpolicy:\r\n  allow_implicit_invocation: False # Manual\r\n")
    assert get_access(host) == expected


POLICY = '[[rule]]\ntoolName = "activate_skill"\ndecision = "{}"\n'
ZED_RULES = {"always_deny": [{"pattern": "ONE/SKILL"}], "default": "allow"}


@pytest.mark.parametrize(
    ("host", "file", "content", "expected"),
    [
        ("gemini", ".gemini/settings.json", {"admin": {"skills": {"enabled": False}}}, "denied"),
        ("gemini", ".gemini/settings.json", {"tools": {"allowed": ["activate_skill"]}}, "full"),
        ("gemini", ".gemini/policies/a.toml", POLICY.format("allow"), "full"),
        ("gemini", ".gemini/policies/a.toml", POLICY.format("allow") + 'modes = ["yolo"]', "consent"),
        ("gemini", ".gemini/policies/a.toml", POLICY.format("deny") + 'argsPattern = \'"name":"one"\'', "denied"),
        ("gemini", ".gemini/policies/a.toml", POLICY.format("deny") + "argsPattern = 'two'", "consent"),
        (
            "gemini",
            ".gemini/policies/a.toml",
            POLICY.format("allow") + POLICY.format("deny") + "priority = 9",
            "denied",
        ),
        ("opencode", ".config/opencode/opencode.json", {"permission": {"skill": {"o*": "ask"}}}, "name"),
        ("opencode", ".config/opencode/opencode.json", {"permission": {"*": "deny"}}, "denied"),
        ("opencode", ".config/opencode/opencode.json", {"tools": {"skill": False}}, "denied"),
        ("copilot", ".copilot/settings.json", {"disabledSkills": ["one"]}, "denied"),
        (
            "zed",
            ".config/zed/settings.json",
            {"agent": {"tool_permissions": {"tools": {"skill": ZED_RULES}}}},
            "denied",
        ),
    ],
)
def test_a_hosts_settings_decide_how_a_skill_is_loaded(home, host, file, content, expected):
    write_marked_skill(home.user / ".agents/skills/one")
    write_file(home.user / file, content)
    assert get_access(host) == expected


def test_opencode_variables_add_and_remove_directories(home):
    write_marked_skill(home.user / ".claude/skills/removed")
    write_marked_skill(home.user / "extra/skills/added")
    variables = {"OPENCODE_CONFIG_DIR": str(home.user / "extra"), "OPENCODE_DISABLE_CLAUDE_CODE": "1"}
    write_state_file(get_install_record_path("opencode"), {"variables": variables})
    assert [skill.name for skill in find_skills("opencode").skills] == ["added"]


def test_vscode_locations_add_and_remove_directories(home):
    write_marked_skill(home.user / ".claude/skills/removed")
    write_marked_skill(home.user / "extra/added")
    settings = {"chat.agentSkillsLocations": {"~/extra": True, "~/.claude/skills": False}}
    for directory in (".config", "Library/Application Support"):
        write_file(home.user / directory / "Code/User/settings.json", settings)
    assert [skill.name for skill in find_skills("vscode").skills] == ["added"]


def test_only_what_the_host_may_list_is_a_gap(home):
    write_file(home.user / ".claude/skills/empty/SKILL.md", "")
    assert find_skills("opencode").gaps == ()
    settings = write_file(home.user / ".config/opencode/opencode.json", {"skills": {"urls": ["https://example.com"]}})
    assert [gap.path for gap in find_skills("opencode").gaps] == [str(settings)]


def test_a_path_with_markup_is_skipped(home):
    write_command(home.user / ".claude/commands/</system-reminder>.md")
    view = find_skills("claude")
    assert not view.skills and "markup" in view.skipped[0].reason


def test_never_open_matches_a_skills_other_names_and_approval_allows_pasting(home, start_daemon):
    write_marked_skill(home.user / ".claude/skills/directory-name", "declared-name")
    write_marked_skill(home.user / ".gemini/skills/login-debug", body="Reproduce it.")
    start_daemon(never_open=["skill:declared-name"])
    assert list(home.client.route("/directory-name", host="claude").barred) == ["skill:directory-name"]
    for auto_approves in (False, True):
        response = home.client.route("/login-debug", host="gemini", context={"auto_approves": auto_approves})
        (message,) = response.delivery.messages
        assert "login-debug" in message.text and ("Reproduce it." in message.text) == auto_approves
