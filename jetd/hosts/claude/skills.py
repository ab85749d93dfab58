"""Describe the skill directories and rules of Claude Code."""

import json
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from jetd.skills.context import HostContext, SettingsReader, get_nested_strings, get_nested_value, get_system_directory
from jetd.skills.native import run_listing_command
from jetd.skills.parse import ParsedSkill, Restriction
from jetd.skills.plugins import CLAUDE_MANIFEST, Plugin, find_marketplace_entry, read_plugin
from jetd.skills.roots import Root, create_roots, get_declared_name, get_path_name
from jetd.skills.rules import Access, HostSkills, Trust

# Frontmatter that takes effect only through the Skill tool.
_LOADER_FIELDS = frozenset(
    ("agent", "allowed-tools", "arguments", "context", "disallowed-tools", "effort", "hooks", "model", "shell")
)
_SKILL_RULE = re.compile(r"Skill\(\s*(?:skill\s*:)?\s*/?(.*?)\s*\)")


def discover_skills(context: HostContext) -> HostSkills:
    home = context.get_directory("CLAUDE_CONFIG_DIR", ".claude")
    managed = get_system_directory("claude-code", "ClaudeCode")
    # From the lowest precedence to the highest.
    files = [
        home / "settings.json",
        *reversed(context.list_project_paths(".claude/settings.local.json", ".claude/settings.json")),
        managed / "managed-settings.json",
        *context.list_children(managed / "managed-settings.d", ".json"),
    ]
    layers = [context.read_settings(file) for file in files]
    enabled_plugins = _merge_tables(layers, "enabledPlugins")
    plugin_roots = list(_list_plugin_roots(context, home / "plugins", enabled_plugins))
    project_roots = _create_loose_roots(context.list_project_paths(".claude"))
    if context.cwd and not context.home.is_relative_to(context.cwd):
        project_roots.append(_create_skill_root(context.cwd)._replace(nested_path=".claude/skills"))

    overrides = _merge_tables(layers, "skillOverrides")
    denied_patterns = _parse_rules(layers, "permissions.deny")
    denied_patterns += [f"{key.partition('@')[0]}:*" for key, on in enabled_plugins.items() if _is_unloaded(key, on)]
    ask_patterns = _parse_rules(layers, "permissions.ask")
    plugin_paths = tuple(root.path for root in plugin_roots)

    def get_access(skill: ParsedSkill) -> Access:
        is_hidden = overrides.get(skill.name) in ("off", "user-invocable-only")
        if (is_hidden and not skill.path.startswith(plugin_paths)) or _matches_any(skill, denied_patterns):
            return Access.DENIED
        if _matches_any(skill, ask_patterns):
            return Access.NAME_ONLY
        needs_loader = skill.uses_substitution or skill.uses_inline_commands
        return Access.HOST_LOADER if needs_loader or not _LOADER_FIELDS.isdisjoint(skill.fields) else Access.FULL

    def get_trust() -> Trust:
        state = context.read_settings(
            (home if context.get_variable("CLAUDE_CONFIG_DIR") else context.home) / ".claude.json"
        )
        projects = get_nested_value(state, "projects", dict)
        accepted = [path for path, entry in projects.items() if get_nested_value(entry, "hasTrustDialogAccepted", bool)]
        return Trust.TRUSTED if context.is_project_among(accepted) else Trust.UNRECORDED

    return HostSkills(
        [*_create_loose_roots([managed / ".claude", home]), *plugin_roots],
        get_access,
        project_roots,
        get_trust,
        (Restriction.NO_MODEL_INVOCATION, Restriction.MATCHING_PATHS),
        list_native_names=_list_native_names,
    )


def _merge_tables(layers: list[object], key: str) -> dict[str, object]:
    return {name: value for layer in layers for name, value in get_nested_value(layer, key, dict).items()}


def _is_unloaded(plugin_key: str, is_enabled: object) -> bool:
    return plugin_key.endswith("@skills-dir") and is_enabled is False


def _parse_rules(layers: list[object], key: str) -> list[str]:
    """Return a wildcard pattern for each permission rule that applies to the Skill tool."""
    patterns = []
    for rule in (rule.strip() for layer in layers for rule in get_nested_strings(layer, key)):
        if match := _SKILL_RULE.fullmatch(rule):
            # `NAME *` and `NAME:*` match any name that starts with NAME.
            patterns.append(re.sub(r"[ :]\*$", "*", match[1]) or "*")
        elif fnmatchcase("Skill", rule):
            patterns.append("*")
    return patterns


def _matches_any(skill: ParsedSkill, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in (skill.name, *skill.aliases))


def _create_skill_root(directory: Path, namespace: str = "") -> Root:
    return Root(str(directory), depth=1, enters_hidden=True, get_name=get_path_name, namespace=namespace)


def _create_loose_roots(directories: list[Path]) -> list[Root]:
    """Return the roots of each `.claude` directory. A skill takes precedence over a command."""
    return [
        *(_create_skill_root(path / "skills")._replace(expand_plugin=_expand_loose_plugin) for path in directories),
        *create_roots((path / "commands" for path in directories), commands=True, get_name=get_path_name),
    ]


def _expand_loose_plugin(reader: SettingsReader, directory: Path) -> list[Root]:
    if not reader.filesystem.exists(directory / CLAUDE_MANIFEST):
        return []
    plugin = read_plugin(reader, directory, directory.name, [CLAUDE_MANIFEST])
    return [_create_skill_root(directory)._replace(depth=0), *_create_plugin_roots(reader, plugin)]


def _list_plugin_roots(context: HostContext, directory: Path, enabled: dict[str, object]) -> Iterator[Root]:
    installed = get_nested_value(context.read_settings(directory / "installed_plugins.json"), "plugins", dict)
    marketplaces = context.read_settings(directory / "known_marketplaces.json")
    for key, records in installed.items():
        records = records if isinstance(records, list) else [records]
        if not (enabled.get(key) and records):
            continue
        record = max(records, key=lambda one: context.is_project_among(get_nested_strings(one, "projectPath")))
        name, _, marketplace_name = key.partition("@")
        marketplace = marketplaces.get(marketplace_name) if isinstance(marketplaces, dict) else None
        location = directory / get_nested_value(marketplace, "installLocation", str)
        entry: object = get_nested_value(record, "entryDeclarations", dict)
        entry = entry or find_marketplace_entry(context, location, name, [".claude-plugin/marketplace.json"])
        source = get_nested_value(entry, "relativeSource", str) or get_nested_value(entry, "source", str)
        # A marketplace in a local directory is loaded from there, not from the cache.
        is_live = source and get_nested_value(marketplace, "source.source", str) == "directory"
        for path in [str(location / source)] if is_live else get_nested_strings(record, "installPath"):
            plugin = read_plugin(context, directory / path, name, [CLAUDE_MANIFEST], entry)
            # Plugins that share their marketplace's root each load only the skills that their entry lists.
            only_declared = source in (".", "./") and bool(get_nested_strings(entry, "skills"))
            yield from _create_plugin_roots(context, plugin, only_declared=only_declared)


def _create_plugin_roots(reader: SettingsReader, plugin: Plugin, *, only_declared: bool = False) -> list[Root]:
    default_paths = [] if only_declared else [plugin.directory / "skills"]
    roots = [
        _create_skill_root(path, plugin.name)._replace(
            get_name=get_declared_name if path == plugin.directory else get_path_name
        )
        for path in dict.fromkeys([*default_paths, *plugin.list_skill_paths(reader)])
    ]
    roots += create_roots(plugin.list_command_paths(), commands=True, get_name=get_path_name, namespace=plugin.name)
    return [root._replace(required_fields=("description",)) for root in roots]


def _list_native_names(directory: Path) -> Iterator[str]:
    command = ["claude", "-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    command += ["--strict-mcp-config", "--no-session-persistence", "--settings", '{"disableAllHooks":true}']
    request = {"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}}
    for line in run_listing_command(command, directory, json.dumps(request) + "\n").split("\n"):
        for entry in get_nested_value(json.loads(line or "{}"), "response.response.commands", list):
            if not entry.get("builtin"):
                yield entry["name"]
