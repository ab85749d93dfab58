"""Describe the skill directories and rules of Copilot CLI."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from jetd.skills.context import HostContext, get_nested_strings, get_nested_value, is_disabled
from jetd.skills.native import run_listing_command
from jetd.skills.parse import ParsedSkill
from jetd.skills.plugins import CLAUDE_MANIFEST, Plugin, find_marketplace_entry, read_plugin
from jetd.skills.roots import Root, create_roots
from jetd.skills.rules import Access, HostSkills, Trust, deny_names

_MANIFESTS = ("plugin.json", ".plugin/plugin.json", ".github/plugin/plugin.json", CLAUDE_MANIFEST)
_MARKETPLACE_MANIFESTS = tuple(name.replace("plugin.json", "marketplace.json") for name in _MANIFESTS)


def discover_skills(context: HostContext) -> HostSkills:
    home = context.get_directory("COPILOT_HOME", ".copilot")
    layers = [context.read_settings(home / name) for name in ("config.json", "settings.json")]

    def get_strings(key: str) -> list[str]:
        return [text for layer in layers for text in get_nested_strings(layer, key)]

    roots = _create_roots([home / "skills", context.home / ".agents/skills"])
    if context.cwd and context.cwd.is_relative_to(context.home):
        roots += _create_roots([context.home / ".github/skills"])
    for plugin in _list_plugins(context, home, *layers):
        roots += _create_roots(plugin.list_skill_paths(context))
        roots += _create_roots(plugin.list_command_paths(), commands=True)
    roots += _create_roots(context.expand_path(text, home) for text in get_strings("skillDirectories"))
    project_roots = _create_roots(context.list_project_paths(".github/skills", ".agents/skills", ".claude/skills"))
    project_roots += _create_roots(context.list_project_paths(".claude/commands"), commands=True)
    check_disabled = deny_names(get_strings("disabledSkills"))

    def get_access(skill: ParsedSkill) -> Access:
        needs_loader = "allowed-tools" in skill.fields or skill.uses_bundled_files or skill.uses_substitution
        return max(check_disabled(skill), Access.HOST_LOADER if needs_loader else Access.FULL)

    def get_trust() -> Trust:
        return Trust.TRUSTED if context.is_project_among(get_strings("trustedFolders")) else Trust.UNRECORDED

    return HostSkills(roots, get_access, project_roots, get_trust, list_native_names=_list_native_names)


def _create_roots(directories: Iterable[Path], commands: bool = False) -> list[Root]:
    return create_roots(directories, commands=commands, required_fields=("description",))


def _list_plugins(context: HostContext, home: Path, state: object, settings: object) -> Iterator[Plugin]:
    enabled = get_nested_value(settings, "enabledPlugins", dict)
    for record in get_nested_value(state, "installedPlugins", list):
        name, marketplace_name = (get_nested_value(record, key, str) for key in ("name", "marketplace"))
        if enabled.get(f"{name}@{marketplace_name}", not is_disabled(record)):
            for path in get_nested_strings(record, "cache_path"):
                yield read_plugin(context, context.expand_path(path, home), name, _MANIFESTS)
    # A marketplace in a local directory is loaded from there, and its plugins have no record.
    marketplaces = get_nested_value(settings, "extraKnownMarketplaces", dict)
    for name, _, marketplace_name in (key.partition("@") for key, is_enabled in enabled.items() if is_enabled):
        for path in get_nested_strings(marketplaces.get(marketplace_name), "source.path"):
            entry = find_marketplace_entry(context, home / path, name, _MARKETPLACE_MANIFESTS)
            for source in get_nested_strings(entry, "source"):
                yield read_plugin(context, home / path / source, name, _MANIFESTS)


def _list_native_names(directory: Path) -> list[str]:
    entries = json.loads(run_listing_command(["copilot", "skill", "list", "--json"], directory))
    return [entry["name"] for entry in entries if entry["source"] != "builtin"]
