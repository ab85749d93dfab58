"""The skills that jetd finds equal those that each stock editor lists to its model, loose and as plugins."""

import json
import re

import pytest

from jetd.hosts.discovery import find_missing_skills, find_skills
from tests.support.editors import Claude, Codex, Copilot, Gemini, OpenCode
from tests.support.scripted_model import Call, ScriptedModel
from tests.support.skill_files import write_command, write_file, write_marked_skill

pytestmark = pytest.mark.editors

XML_ENTRY = r"<name>([^<]+)</name>[^<]*<description>Fixture"
# Each matches the name in one entry of the list, in the request's JSON text.
ENTRY_PATTERNS = {
    "claude": r"\\n- (\S+?)(?: \([^)]*\))?: Fixture",
    "codex": r"\\n- (\S+): \(file: ",
    "gemini": XML_ENTRY,
    "opencode": XML_ENTRY,
    "copilot": XML_ENTRY,
}


def write_loose_skills(editor):
    skills = editor.directory / "skills"
    for path in ("plain", "category/nested", "plain/inner", "both"):
        write_marked_skill(skills / path)
    write_marked_skill(skills / "directory-name", "declared-name")
    write_marked_skill(skills / "manual", fields="disable-model-invocation: true")
    write_marked_skill(skills / "scoped", fields="paths: ['*.py']")
    write_file(
        write_marked_skill(skills / "hidden").parent / "agents/openai.yaml",
        "policy:\n  allow_implicit_invocation: false",
    )
    write_file(skills / "bare/SKILL.md", "Fixture with no frontmatter.")
    write_marked_skill(skills / "bundle/skills/bundled")
    write_file(skills / "bundle/.claude-plugin/plugin.json", {"name": "bundle-name"})
    write_command(editor.directory / "commands/ops/rollback.md")
    write_command(editor.project / ".claude/commands/project-command.md")
    for directory in (".agents", ".claude", ".codex", ".gemini", ".opencode", ".github"):
        write_marked_skill(editor.project / directory / f"skills/project-{directory[1:]}")
        write_marked_skill(editor.home.user / directory / f"skills/user-{directory[1:]}")
    write_marked_skill(editor.project / ".agents/skills/both")


def write_marketplace(directory):
    """Write plugins in each layout, and return their names."""
    write_marked_skill(directory / "standard/skills/first", "first-declared")
    write_command(directory / "standard/commands/check.md")
    write_marked_skill(directory / "custom/skills/default")
    write_marked_skill(directory / "custom/extra/listed")
    write_marked_skill(directory / "single", "at-root")
    for name, fields in (("standard", {}), ("custom", {"skills": ["./extra"]}), ("single", {})):
        write_file(directory / name / ".claude-plugin/plugin.json", {"name": name, "version": "1.0.0", **fields})
    write_marked_skill(directory / "skills/chosen")
    write_marked_skill(directory / "skills/unchosen")
    entries = [{"name": name, "source": f"./{name}"} for name in ("standard", "custom", "single")]
    entries.append({"name": "subset", "source": "./", "strict": False, "skills": ["./skills/chosen"]})
    catalog = {"name": "market", "owner": {"name": "Tests"}, "plugins": entries}
    write_file(directory / ".claude-plugin/marketplace.json", catalog)
    return [entry["name"] for entry in entries]


def install_plugins(editor):
    if editor.host == "gemini":
        extension = editor.directory / "extensions/standard"
        write_file(extension / "gemini-extension.json", {"name": "standard", "version": "1.0.0"})
        write_marked_skill(extension / "skills/first", "first-declared")
    elif editor.host == "opencode":
        settings = json.loads((file := editor.directory / "opencode.json").read_text())
        write_file(file, settings | {"skills": {"paths": ["~/market"]}})
        write_marketplace(editor.home.user / "market")
    else:
        names = write_marketplace(marketplace := editor.home.user / "market")
        verb = "add" if editor.host == "codex" else "install"
        with ScriptedModel() as model:
            for arguments in (("marketplace", "add", marketplace), *((verb, f"{name}@market") for name in names)):
                assert editor.run_command("plugin", *arguments, url=model.url).returncode == 0, editor.output


@pytest.mark.parametrize(
    "editor_class", [Claude, Codex, Gemini, OpenCode, pytest.param(Copilot, marks=pytest.mark.extended)]
)
def test_jetd_finds_exactly_the_skills_that_the_stock_editor_lists(home, monkeypatch, editor_class):
    editor = editor_class(home)
    write_loose_skills(editor)
    install_plugins(editor)
    script = []
    if editor.host == "claude":
        # Claude Code lists a subdirectory's skills once a file there is read.
        write_marked_skill(editor.project / "web/.claude/skills/in-subdirectory")
        script.append(Call("Read", {"file_path": str(write_file(editor.project / "web/index.html", "Page"))}))
    listed = set(re.findall(ENTRY_PATTERNS[editor.host], editor.run("Hello.", *script)[-1].text))
    view = find_skills(editor.host, str(editor.project))
    assert len(listed) > 10 and any("first" in name for name in listed)
    assert {skill.name for skill in view.skills} == listed
    assert view.gaps == ()

    with ScriptedModel() as model:
        for name, value in editor.build_environment(
            model.url, editor.build_invocation(model.url, "", False)[1]
        ).items():
            monkeypatch.setenv(name, value)
        # The host lists this skill, and jetd skips it: Claude Code's for its encoding, the others' for its path.
        file = write_marked_skill(editor.directory / "skills/unread", body="Café")
        if editor.host == "claude":
            file.write_bytes(file.read_text(encoding="utf-8").encode("latin-1"))
        else:
            file.parent.rename(editor.directory / "skills/<unread>")
        assert find_missing_skills(editor.host) == ["unread"]
        assert not model.requests
