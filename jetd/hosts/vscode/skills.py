"""Describe the skill directories and rules of VS Code."""

import sys

from jetd.skills.context import HostContext
from jetd.skills.roots import create_roots
from jetd.skills.rules import Access, HostSkills

_DEFAULT_LOCATIONS = (
    *("~/.copilot/skills", "~/.claude/skills", "~/.agents/skills"),
    *(".github/skills", ".claude/skills", ".agents/skills"),
)


def discover_skills(context: HostContext) -> HostSkills:
    config = context.home / "Library/Application Support"
    if sys.platform != "darwin":
        config = context.get_directory("XDG_CONFIG_HOME", ".config")
    user = context.read_settings(config / "Code/User/settings.json")
    workspace = [context.read_settings(file) for file in reversed(context.list_project_paths(".vscode/settings.json"))]
    # VS Code's keys hold dots, and are not nested.
    layers = [layer if isinstance(layer, dict) else {} for layer in (user, *workspace)]
    tables = [table if isinstance(table := layer.get("chat.agentSkillsLocations"), dict) else {} for layer in layers]
    user_locations = dict.fromkeys(_DEFAULT_LOCATIONS, True) | tables[0]
    locations = user_locations | {text: is_enabled for table in tables[1:] for text, is_enabled in table.items()}
    user_directories, project_directories = [], []
    for text in filter(locations.get, locations):
        if text.startswith(("/", "~")) and user_locations.get(text):
            user_directories.append(context.expand_path(text, context.home))
        else:
            project_directories += [context.expand_path(text, base) for base in context.project_directories]
    access = Access.DENIED if any(layer.get("chat.useAgentSkills") is False for layer in layers) else Access.FULL
    return HostSkills(create_roots(user_directories), lambda skill: access, create_roots(project_directories))
