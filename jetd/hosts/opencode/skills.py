"""Describe the skill directories and rules of OpenCode."""

import json
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from jetd.skills.context import HostContext, get_nested_strings, get_nested_value
from jetd.skills.native import run_listing_command
from jetd.skills.parse import ParsedSkill
from jetd.skills.roots import Gap, Root, create_roots
from jetd.skills.rules import Access, HostSkills

_SETTINGS_FILES = ("opencode.json", "opencode.jsonc")
_SKILL_DIRECTORIES = ("skills", "skill")
# OpenCode itself has no limit.
_MAX_DEPTH = 16
_ACTIONS = {"allow": Access.FULL, "ask": Access.NAME_ONLY}


def discover_skills(context: HostContext) -> HostSkills:
    home = context.get_directory("XDG_CONFIG_HOME", ".config") / "opencode"
    directories = [home, context.home / ".opencode"]
    if context.get_variable("OPENCODE_CONFIG_DIR"):
        directories.append(context.get_directory("OPENCODE_CONFIG_DIR", ""))
    user_files = [directory / name for directory in directories for name in _SETTINGS_FILES]
    if context.get_variable("OPENCODE_CONFIG"):
        user_files.append(context.get_directory("OPENCODE_CONFIG", ""))
    project_files = context.list_project_paths(*(f".opencode/{name}" for name in _SETTINGS_FILES), *_SETTINGS_FILES)
    user_layers = {file: context.read_settings(file) for file in user_files}
    project_layers = {file: context.read_settings(file) for file in reversed(project_files) if file not in user_layers}

    rules = [rule for layer in user_layers.values() for rule in _list_rules(layer)]
    if context.is_trimmed(home, "permission.skill.*") and ("skill", "*", "deny") in rules:
        rules.remove(("skill", "*", "deny"))
    rules += [rule for layer in project_layers.values() for rule in _list_rules(layer)]

    def get_access(skill: ParsedSkill) -> Access:
        actions = (action for _, pattern, action in reversed(rules) if fnmatchcase(skill.name, pattern))
        return _ACTIONS.get(next(actions, "allow"), Access.DENIED)

    shared = _list_shared_directories(context)
    roots = _create_roots(directory / name for directory in directories for name in _SKILL_DIRECTORIES)
    roots += _create_roots(context.list_home_paths(*shared), enters_hidden=True)
    project_roots = _create_roots(context.list_project_paths(*(f".opencode/{name}" for name in _SKILL_DIRECTORIES)))
    project_roots += _create_roots(context.list_project_paths(*shared), enters_hidden=True)
    for file, layer in (user_layers | project_layers).items():
        if get_nested_strings(layer, "skills.urls"):
            context.problems.append(Gap(str(file), "jetd does not download skills.urls"))
        for text in get_nested_strings(layer, "skills.paths"):
            # A relative path leads into the project, even from the user's settings.
            target = roots if file in user_layers and text.startswith(("/", "~")) else project_roots
            target += _create_roots([context.expand_path(text, context.cwd or home)])
    return HostSkills(roots, get_access, project_roots, enforced_restrictions=(), list_native_names=_list_native_names)


def _create_roots(directories: Iterable[Path], enters_hidden: bool = False) -> list[Root]:
    required_fields = ("name", "description")
    return create_roots(
        directories, depth=_MAX_DEPTH, enters_skills=True, enters_hidden=enters_hidden, required_fields=required_fields
    )


def _list_shared_directories(context: HostContext) -> list[str]:
    def is_set(suffix: str) -> bool:
        return context.get_variable(f"OPENCODE_DISABLE_{suffix}").lower() in ("1", "true", "yes", "on")

    if is_set("EXTERNAL_SKILLS"):
        return []
    return (
        [".agents/skills"]
        if is_set("CLAUDE_CODE") or is_set("CLAUDE_CODE_SKILLS")
        else [".claude/skills", ".agents/skills"]
    )


def _list_rules(settings: object) -> Iterator[tuple[str, str, str]]:
    """Yield the tool pattern, name pattern and action of each rule for the skill tool. The last match wins."""
    if get_nested_value(settings, "tools", dict).get("skill") is False:
        yield "tools", "*", "deny"
    if action := get_nested_value(settings, "permission", str):
        yield "*", "*", action
    for tool, rule in get_nested_value(settings, "permission", dict).items():
        if fnmatchcase("skill", tool):
            actions = rule if isinstance(rule, dict) else {"*": rule}
            yield from ((tool, pattern, str(action)) for pattern, action in actions.items())


def _list_native_names(directory: Path) -> list[str]:
    entries = json.loads(run_listing_command(["opencode", "debug", "skill"], directory))
    return [entry["name"] for entry in entries if "description" in entry and entry["location"] != "<built-in>"]
