"""Describe the skill directories and rules of Cursor."""

from jetd.skills.context import HostContext
from jetd.skills.plugins import CLAUDE_MANIFEST, read_plugin
from jetd.skills.roots import Gap, create_roots
from jetd.skills.rules import HostSkills

_DIRECTORIES = (".cursor/skills", ".agents/skills", ".claude/skills", ".codex/skills", ".grok/skills")


def discover_skills(context: HostContext) -> HostSkills:
    directories = context.list_home_paths(*_DIRECTORIES)
    for directory in context.list_children(context.home / ".cursor/plugins/local"):
        plugin = read_plugin(context, directory, directory.name, (".cursor-plugin/plugin.json", CLAUDE_MANIFEST))
        directories += plugin.list_skill_paths(context)
    if context.list_children(cache := context.home / ".cursor/plugins/cache"):
        context.problems.append(Gap(str(cache), "only Cursor knows which of these plugins are enabled"))
    return HostSkills(create_roots(directories), project_roots=create_roots(context.list_project_paths(*_DIRECTORIES)))
