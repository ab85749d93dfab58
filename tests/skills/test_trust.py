"""A project's skills need trust, stay inside the project, and never displace the user's."""

import pytest

from jetd.hosts.discovery import find_skills
from tests.support.skill_files import write_file, write_marked_skill

BODY = "Reproduce the failure."


@pytest.fixture
def project(home):
    (home.root / "project/.git").mkdir(parents=True)
    for directory in (".agents", ".claude"):
        write_marked_skill(home.root / "project" / directory / "skills/login-debug", body=BODY)
    return home.root / "project"


def find_bodies(host, cwd):
    skills = find_skills(host, str(cwd)).skills
    assert all(skill.from_project for skill in skills)
    return [skill.body for skill in skills]


def test_jetd_trust_allows_a_project_until_it_is_revoked(home, project):
    listing = ("", "claude", "codex", "gemini", "opencode", "cursor", "copilot", "vscode", "dsh")
    untrusted = {**{host: [""] for host in listing}, "zed": [], "hermes": []}
    (project / "src").mkdir()
    assert {host: find_bodies(host, project) for host in untrusted} == untrusted
    assert f"jetd trust {project}" in home.run("skills", cwd=project).stdout
    assert home.run("trust", cwd=project / "src").returncode == 0
    assert [host for host in untrusted if find_bodies(host, project) != [BODY]] == ["hermes"]
    assert home.run("trust", project, "--revoke").returncode == 0
    assert {host: find_bodies(host, project) for host in untrusted} == untrusted


@pytest.mark.parametrize(
    ("host", "file", "template"),
    [
        ("claude", ".claude.json", '{"projects": {"PROJECT": {"hasTrustDialogAccepted": true}}}'),
        ("codex", ".codex/config.toml", '[projects."PROJECT"]\ntrust_level = "trusted"'),
        ("gemini", ".gemini/trustedFolders.json", '{"PROJECT": "TRUST_FOLDER"}'),
        ("copilot", ".copilot/config.json", '// Managed\n{"trustedFolders": ["PROJECT"]}'),
        ("hermes", ".hermes/config.yaml", "skills:\n  trusted_project_dirs: [PROJECT]"),
    ],
)
def test_the_hosts_own_record_is_enough(home, project, host, file, template):
    write_file(home.user / file, template.replace("PROJECT", f"{project}-other"))
    assert BODY not in find_bodies(host, project)
    write_file(home.user / file, template.replace("PROJECT", str(project)))
    assert find_bodies(host, project) == [BODY]
    assert not find_skills(host, str(project)).untrusted_project


def test_trust_covers_neither_a_nested_repository_nor_a_hosts_refusal(home, project):
    home.run("trust", project)
    (project / "clone/.git").mkdir(parents=True)
    write_marked_skill(project / "clone/.claude/skills/cloned")
    assert find_bodies("claude", project / "clone") == [""]
    assert find_bodies("claude", project) == [BODY]
    write_file(home.user / ".gemini/trustedFolders.json", {str(project): "DO_NOT_TRUST"})
    assert find_bodies("gemini", project) == []


@pytest.mark.parametrize("host", ["", "codex", "gemini", "opencode", "dsh"])
def test_the_users_skill_keeps_its_name(home, project, host):
    home.run("trust", project)
    own = write_marked_skill(home.user / ".agents/skills/login-debug")
    assert [skill.path for skill in find_skills(host, str(project)).skills] == [str(own)]
    write_marked_skill(own.parent, fields="disable-model-invocation: true")
    assert not any(skill.from_project for skill in find_skills(host, str(project)).skills)


def test_links_stay_inside_the_project(home, project):
    home.run("trust", project)
    private = write_marked_skill(home.user / "private")
    skills = project / ".claude/skills"
    links = {
        skills / "file/SKILL.md": private,
        skills / "directory": private.parent,
        skills / "dotenv/SKILL.md": write_file(project / ".env", "KEY=secret"),
        project / ".claude/commands": private.parent,
        project / ".opencode": home.user,
        skills / "inside": write_marked_skill(project / "docs/inside").parent,
    }
    for link, target in links.items():
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(target)
    write_file(project / "opencode.json", {"skills": {"paths": ["~/private", "../home"]}})
    for host in ("claude", "opencode", ""):
        assert {skill.name for skill in find_skills(host, str(project)).skills} == {"login-debug", "inside"}


def test_an_untrusted_skill_is_only_named_and_the_user_is_told_once(home, project, start_daemon):
    def route_task(**options):
        return home.client.route("/login-debug", cwd=str(project), context={"event": "prompt"}, **options)

    path = str(project / ".agents/skills/login-debug/SKILL.md")
    row = {"kind": "skill", "name": "login-debug", "body": BODY, "path": path, "from_project": True}
    outside = row | {"name": "outside", "path": str(write_marked_skill(home.user / "outside"))}
    sent = {"host": "dsh", "pool": [row, outside], "discover_skills": False}
    start_daemon()
    first, second = route_task(host="claude"), route_task(**sent)
    assert f"jetd trust {project}" in first.delivery.notice
    assert "jetd trust" not in second.delivery.notice
    for response in (first, second):
        assert BODY not in str(response) and "login-debug" in response.delivery.messages[0].text
    assert "skill:outside" not in second.scores
    home.run("trust", project)
    assert BODY in route_task(**sent).delivery.messages[0].text
