"""Describe the skill directories and rules of Codex."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from jetd.skills.context import HostContext, SettingsReader, get_nested_strings, get_nested_value, is_disabled
from jetd.skills.native import run_listing_command
from jetd.skills.parse import ParsedSkill, Restriction
from jetd.skills.plugins import CLAUDE_MANIFEST, read_plugin
from jetd.skills.roots import Root, create_roots
from jetd.skills.rules import Access, HostSkills, Trust

_MANIFESTS = (".codex-plugin/plugin.json", CLAUDE_MANIFEST)
_TRUST_LEVELS = {"trusted": Trust.TRUSTED, "untrusted": Trust.REFUSED}


def discover_skills(context: HostContext) -> HostSkills:
    home = context.get_directory("CODEX_HOME", ".codex")
    settings = context.read_settings(home / "config.toml")
    disabled = [entry for entry in get_nested_value(settings, "skills.config", list) if is_disabled(entry)]
    disabled_names = {get_nested_value(entry, "name", str) for entry in disabled}
    disabled_paths = {
        os.path.realpath(context.expand_path(text, home))
        for entry in disabled
        for text in get_nested_strings(entry, "path")
    }

    def get_access(skill: ParsedSkill) -> Access:
        real_path = os.path.realpath(skill.path) if disabled_paths else ""
        is_path_disabled = not disabled_paths.isdisjoint((real_path, real_path.rpartition("/")[0]))
        return Access.DENIED if is_path_disabled or skill.name in disabled_names else Access.FULL

    def get_trust() -> Trust:
        projects = get_nested_value(settings, "projects", dict)
        keys = (key for path in context.project_directories for key in (str(path), os.path.realpath(path)))
        levels = (get_nested_value(projects.get(key), "trust_level", str) for key in keys)
        return _TRUST_LEVELS.get(next(filter(None, levels), ""), Trust.UNRECORDED)

    has_bundled = not is_disabled(get_nested_value(settings, "skills.bundled", dict))
    bundled = [home / "skills/.system"] if has_bundled else []
    roots = _create_roots([home / "skills", context.home / ".agents/skills", *bundled, Path("/etc/codex/skills")])
    for key, plugin_settings in get_nested_value(settings, "plugins", dict).items():
        name, _, marketplace = key.partition("@")
        versions = context.list_children(home / "plugins/cache" / marketplace / name)
        if versions and not is_disabled(plugin_settings):
            plugin = read_plugin(context, max(versions, key=_rank_version), name, _MANIFESTS)
            paths = plugin.skill_paths or [plugin.directory / "skills"]
            roots += _create_roots([*paths, plugin.directory / ".codex-plugin/migrated-command-skills"], plugin.name)
    project_roots = _create_roots(context.list_project_paths(".codex/skills", ".agents/skills"))
    restrictions = (Restriction.NO_IMPLICIT_INVOCATION,)
    return HostSkills(roots, get_access, project_roots, get_trust, restrictions, list_native_names=_list_native_names)


def _rank_version(directory: Path) -> tuple[bool, list[int]]:
    return directory.name == "local", [int(number) for number in re.findall(r"\d+", directory.name)]


def _create_roots(directories: Iterable[Path], namespace: str = "") -> list[Root]:
    return create_roots(
        directories,
        enters_skills=True,
        required_fields=("description",),
        namespace=namespace,
        expand_plugin=None if namespace else _expand_loose_plugin,
    )


def _expand_loose_plugin(reader: SettingsReader, directory: Path) -> list[Root]:
    """Return `directory` under the name in its manifest, which Codex prefixes to every skill below it."""
    name = read_plugin(reader, directory, "", _MANIFESTS).name
    return _create_roots([directory], name) if name else []


def _list_native_names(directory: Path) -> list[str]:
    command = ["codex", "debug", "prompt-input", "--config", "skills.include_instructions=true"]
    # The list is one JSON string, whose line breaks are escaped.
    lines = run_listing_command(command, directory).split("\\n")
    return [line[2:].partition(": ")[0] for line in lines if line.startswith("- ") and "(file: " in line]
