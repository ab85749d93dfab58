"""load_skill serves a skill's bundled files, and nothing outside its directory."""

import json

import pytest

from tests.support.environment import write_skill
from tests.support.gateway import connect_agent, get_text


@pytest.fixture(scope="module")
def agent(module_home):
    skills = module_home.user / ".gemini/skills"
    directory = write_skill(skills, "pdf-forms", "Fill in PDF forms.", "See references/字段.md.").parent
    write_skill(skills, "other", "Another skill.", "Private steps.")
    (directory / "references").mkdir()
    (directory / "references/字段.md").write_text("\ufeffField names are case-sensitive.")
    (directory / "form.png").write_bytes(b"\x89PNG")
    (directory / "form.pdf").write_bytes(b"%PDF\xff")
    (module_home.user / "key").write_text("Private key.")
    (directory / "link").symlink_to(module_home.user / "key")
    with connect_agent(module_home.start(), host="gemini") as agent:
        yield agent


def test_a_skill_names_its_files_and_each_can_be_read(agent):
    assert "references/字段.md" in get_text(agent.use_tool("load_skill", name="pdf-forms")).splitlines()[1]

    def load_file(file):
        return agent.use_tool("load_skill", name="pdf-forms", file=file)

    assert get_text(load_file("references/字段.md")) == "Field names are case-sensitive."
    assert get_text(load_file("references")) == '["字段.md"]'
    assert load_file("form.png").content[0].mime_type == "image/png"
    assert "not UTF-8 text" in get_text(load_file("form.pdf"))
    assert "has no file" in get_text(load_file("missing.md"))


@pytest.mark.parametrize("file", ["../other/SKILL.md", "..", "link", "references/../../../../key", "{home}/key"])
def test_nothing_outside_the_directory_is_read(agent, module_home, file):
    result = agent.use_tool("load_skill", name="pdf-forms", file=file.format(home=module_home.user))
    assert result.is_error
    assert "outside the skill's directory" in get_text(result)


def test_a_plugins_skill_loads_by_either_name_unless_it_needs_the_hosts_loader(agent, module_home):
    claude, plugin = module_home.user / ".claude", module_home.user / "plugin"
    write_skill(plugin / "skills", "deploy", "Deploy the service.", "Tag the release.")
    write_skill(plugin / "skills", "greet", "Greet someone.", "Run ${CLAUDE_SKILL_DIR}/greet.sh $ARGUMENTS")
    (claude / "plugins").mkdir(parents=True)
    plugins = {"plugins": {"team@market": [{"scope": "user", "installPath": str(plugin)}]}}
    (claude / "plugins/installed_plugins.json").write_text(json.dumps(plugins))
    (claude / "settings.json").write_text(json.dumps({"enabledPlugins": {"team@market": True}}))
    with connect_agent(module_home, host="claude") as claude_agent:
        for name in "team:deploy", "deploy":
            assert get_text(claude_agent.use_tool("load_skill", name=name)).endswith("Tag the release.")
        response = get_text(claude_agent.use_tool("load_skill", name="team:greet"))
        assert response == "Load the skill team:greet with the Skill tool."
