"""Describe the skill directories and rules of Gemini CLI."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from jetd.skills.context import HostContext, get_nested_strings, get_nested_value, get_system_directory, is_disabled
from jetd.skills.native import run_listing_command
from jetd.skills.parse import ParsedSkill
from jetd.skills.roots import Root, create_roots
from jetd.skills.rules import Access, HostSkills, Trust, deny_names, matches_regex

_DIRECTORIES = (".agents/skills", ".gemini/skills")
_LOADER = "activate_skill"
_DECISIONS = {"allow": Access.FULL, "ask_user": Access.HOST_LOADER, "deny": Access.DENIED}


def discover_skills(context: HostContext) -> HostSkills:
    home = context.get_directory("GEMINI_CLI_HOME", ".")
    system_directory = get_system_directory("gemini-cli", "GeminiCli")
    system_file = context.get_directory("GEMINI_CLI_SYSTEM_SETTINGS_PATH", str(system_directory / "settings.json"))
    user, system = context.read_settings(home / ".gemini/settings.json"), context.read_settings(system_file)
    checks_trust = not is_disabled(get_nested_value(user, "security.folderTrust", dict))
    trust = _read_trust(context, home) if checks_trust else Trust.TRUSTED
    project = None
    if context.cwd and context.cwd != home and trust is not Trust.REFUSED:
        project = context.read_settings(context.cwd / ".gemini/settings.json")
    layers = (user, project, system)

    switches = layers[1:] if context.is_trimmed(home / ".gemini", "skills.enabled") else layers
    is_off = any(is_disabled(get_nested_value(layer, "skills", dict)) for layer in switches) or any(
        is_disabled(get_nested_value(layer, "admin.skills", dict))
        or _LOADER in get_nested_strings(layer, "tools.exclude")
        for layer in layers
    )
    check_disabled = deny_names(name for layer in layers for name in get_nested_strings(layer, "skills.disabled"))
    policy = [
        *_read_policy(context, system_directory / "policies"),
        *_read_policy(context, home / ".gemini/policies"),
        *({"decision": "allow"} for layer in (user, system) if _LOADER in get_nested_strings(layer, "tools.allowed")),
    ]

    def get_access(skill: ParsedSkill) -> Access:
        if is_off:
            return Access.DENIED
        arguments = json.dumps({"name": skill.name}, ensure_ascii=False, separators=(",", ":")) if policy else ""
        rules = (rule for rule in policy if matches_regex(get_nested_value(rule, "argsPattern", str), arguments))
        # Activation asks for the user's consent unless a rule decides, and is what makes bundled files readable.
        consent = _DECISIONS.get(get_nested_value(next(rules, None), "decision", str), Access.CONSENT)
        return max(check_disabled(skill), consent, Access.HOST_LOADER if skill.uses_bundled_files else Access.FULL)

    directories = [*(home / name for name in _DIRECTORIES), *_list_extensions(context, home / ".gemini/extensions")]
    project_directories = [path / name for path in context.project_directories[:1] for name in _DIRECTORIES]
    roots, project_roots = _create_roots(directories), _create_roots(project_directories)
    return HostSkills(roots, get_access, project_roots, lambda: trust, (), list_native_names=_list_native_names)


def _create_roots(directories: Iterable[Path]) -> list[Root]:
    return create_roots(directories, depth=1, required_fields=("name", "description"), get_name=_sanitize_name)


def _sanitize_name(declared_name: str, path_parts: tuple[str, ...]) -> str:
    return re.sub(r"[:/*?|]", "-", declared_name or path_parts[-1])


def _read_policy(context: HostContext, directory: Path) -> list[object]:
    """Return the rules for activate_skill in the default approval mode, from the highest priority to the lowest."""
    files = context.list_children(directory, ".toml")
    rules = [
        rule
        for file in files
        for rule in get_nested_value(context.read_settings(file), "rule", list)
        if not {_LOADER, "*"}.isdisjoint(get_nested_strings(rule, "toolName"))
        and "default" in (get_nested_strings(rule, "modes") or ["default"])
        and not {"mcpName", "subagent", "toolAnnotations"} & rule.keys()
        # jetd cannot tell an interactive session from a headless one, so such a rule can only restrict.
        and not ("interactive" in rule and rule.get("decision") == "allow")
    ]
    return sorted(rules, key=lambda rule: -get_nested_value(rule, "priority", int))


def _read_trust(context: HostContext, home: Path) -> Trust:
    """Return the longest matching rule's verdict. With none, Gemini CLI runs only if a flag or an IDE trusts it."""
    rules = context.read_settings(home / ".gemini/trustedFolders.json")
    real_cwd = Path(os.path.realpath(context.cwd or home))
    for path, level in sorted(rules.items() if isinstance(rules, dict) else (), key=lambda rule: -len(rule[0])):
        if real_cwd.is_relative_to(os.path.realpath(Path(path).parent if level == "TRUST_PARENT" else path)):
            return Trust.TRUSTED if level in ("TRUST_FOLDER", "TRUST_PARENT") else Trust.REFUSED
    return Trust.UNRECORDED


def _list_extensions(context: HostContext, directory: Path) -> Iterator[Path]:
    enablement = context.read_settings(directory / "extension-enablement.json")
    for extension in context.list_children(directory):
        rules = get_nested_strings(enablement, f"{extension.name}.overrides")
        matching = [rule for rule in rules if fnmatchcase(f"{context.cwd or context.home}/", rule.lstrip("!"))]
        if not (matching and matching[-1].startswith("!")):
            origin = context.read_settings(extension / ".gemini-extension-install.json")
            linked = get_nested_value(origin, "source", str) if get_nested_value(origin, "type", str) == "link" else ""
            yield extension / linked / "skills"


def _list_native_names(directory: Path) -> list[str]:
    # The settings of the empty workspace undo jetd's trim.
    (directory / ".gemini").mkdir()
    (directory / ".gemini/settings.json").write_text('{"skills": {"enabled": true}}')
    output = run_listing_command(
        ["gemini", "skills", "list"], directory, GEMINI_CLI_TRUST_WORKSPACE="true", NO_COLOR="1"
    )
    return re.findall(r"^(\S.*) \[Enabled\]$", output, re.MULTILINE)
