"""Evaluate OpenCode's permission rules for MCP tools."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import reduce
from pathlib import Path
from typing import Any

from jetd.hosts.tool_rules import GATEWAY_SERVER, LOCAL_TOOLS, Annotations, Decision, Level, Origin, ToolRules
from jetd.jsonc import to_strict_json
from jetd.safe_yaml import load_yaml
from jetd.skills.context import get_nested_value, get_system_directory, is_disabled
from jetd.skills.roots import Gap

SETTINGS_FILES = ("opencode.json", "opencode.jsonc")
# Matches the tools that the gateway declares by themselves, as SERVER__TOOL.
DECLARED_TOOLS = f"{GATEWAY_SERVER}_*__*"
APPROVED_TOOLS = tuple(f"{GATEWAY_SERVER}_{tool}" for tool in (*LOCAL_TOOLS, "call_allowed_tool"))
_LEVELS = {"allow": Level.ALLOW, "ask": Level.ASK}
_RULE_FIELD = re.compile(r"(?m)^[\"']?(?:permission|tools)[\"']?:.*(?:\n(?:[ \t#].*)?$)*")

type _Rule = tuple[str, Decision]


def _merge_settings(base: Any, layer: Any) -> Any:
    """Merge objects recursively. As in OpenCode, a key keeps the position of its first occurrence."""
    if not (isinstance(base, dict) and isinstance(layer, dict)):
        return base if layer is None else layer
    return base | {key: _merge_settings(base.get(key), value) for key, value in layer.items()}


def _normalize_permission(settings: object) -> dict[str, Any]:
    if not isinstance(settings, dict):
        return {}
    return (
        settings | {"permission": {"*": action}} if isinstance(action := settings.get("permission"), str) else settings
    )


def _list_rules(settings: object) -> list[_Rule]:
    """Return the tool pattern and decision of each rule that applies to an MCP call, whose input pattern is `*`."""
    switches = {name: "allow" if is_on else "deny" for name, is_on in get_nested_value(settings, "tools", dict).items()}
    permission = switches | get_nested_value(_normalize_permission(settings), "permission", dict)
    return [
        (name, Decision(_LEVELS.get(str(action), Level.DENY), origin))
        for name, rule in permission.items()
        for origin in [_get_origin(name)]
        for pattern, action in (rule if isinstance(rule, dict) else {"*": rule}).items()
        if fnmatchcase("*", str(pattern).removesuffix(" *"))
    ]


def _get_origin(pattern: str) -> Origin:
    return "general" if pattern == "*" else "jetd" if pattern in (DECLARED_TOOLS, *APPROVED_TOOLS) else "user"


def _qualify_name(server: str, tool: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", f"{server}_{tool}")


class OpenCodeToolRules(ToolRules):
    host = "opencode"

    def __init__(self, cwd: Path | None, planned: Mapping[Path, object] | None = None) -> None:
        super().__init__(cwd, planned)
        context = self.context
        self._directory = context.get_directory("XDG_CONFIG_HOME", ".config") / "opencode"
        # Outside a repository, OpenCode searches up to the root.
        project = context.trust_directories
        directories = [*(path / ".opencode" for path in project), context.home / ".opencode"]
        directories += self._list_configured_paths("OPENCODE_CONFIG_DIR")
        files = [
            *self._list_configured_paths("OPENCODE_CONFIG"),
            *(path / name for path in [*reversed(project), *dict.fromkeys(directories)] for name in SETTINGS_FILES),
        ]
        user_files = [self._directory / name for name in ("config.json", *SETTINGS_FILES)]
        managed_files = [get_system_directory("opencode", "opencode") / name for name in SETTINGS_FILES]
        self._overrides = [
            *(context.read_settings(file) for file in files if file not in user_files),
            *self._read_agent_files([self._directory, *directories]),
            self._parse_variable("OPENCODE_CONFIG_CONTENT"),
            *map(context.read_settings, managed_files),
            {"permission": self._parse_variable("OPENCODE_PERMISSION")},
        ]
        layers = [*map(context.read_settings, user_files), *self._overrides]
        settings: object = reduce(_merge_settings, map(_normalize_permission, layers), {})
        self._servers = get_nested_value(settings, "mcp", dict)
        base = [("*", Decision(Level.ALLOW, "general")), *_list_rules(settings)]
        agents = _merge_settings(get_nested_value(settings, "agent", dict), get_nested_value(settings, "mode", dict))
        enabled = (agent for agent in agents.values() if not get_nested_value(agent, "disable", bool))
        # One list for each agent that has rules of its own. The last match wins.
        self._agent_rules = [base, *([*base, *rules] for rules in map(_list_rules, enabled) if rules)]

    def _list_configured_paths(self, variable: str) -> list[Path]:
        return [self.context.get_directory(variable, "")] if self.context.get_variable(variable) else []

    def _parse_variable(self, name: str) -> object:
        try:
            return json.loads(to_strict_json(os.environ.get(name) or "null"))
        except ValueError:
            self.context.problems.append(Gap(name, "it is not valid JSON"))
            return None

    def _read_agent_files(self, directories: Sequence[Path]) -> Iterator[dict[str, Any]]:
        """Yield the rules in each Markdown agent. Its other fields are often not valid YAML, which OpenCode repairs."""
        for directory in (parent / name for parent in directories for name in ("agent", "agents", "mode", "modes")):
            for file in sorted(directory.rglob("*.md")):
                try:
                    frontmatter = file.read_text(encoding="utf-8-sig", errors="replace").partition("\n---")[0]
                    fields = load_yaml("\n".join(_RULE_FIELD.findall(frontmatter))) if frontmatter[:3] == "---" else {}
                except (OSError, ValueError) as error:
                    self.context.problems.append(Gap(str(file), str(error)))
                    continue
                yield {"agent": {str(file.relative_to(directory).with_suffix("")): fields}}

    def allows_server(self, server: str) -> bool:
        """Return False if a project switches the server off, or defines its own of that name."""
        entries = (get_nested_value(layer, "mcp", dict).get(server) for layer in self._overrides)
        is_replaced = server != GATEWAY_SERVER and any(get_nested_value(entry, "type", str) for entry in entries)
        return not (is_replaced or is_disabled(self._servers.get(server)))

    def decide_tool(
        self, server: str, tool: str, entry: Mapping[str, Any], annotations: Annotations, target: str = ""
    ) -> Sequence[Decision]:
        name = _qualify_name(server, tool)
        return [
            next(decision for pattern, decision in reversed(rules) if fnmatchcase(name, str(pattern)))
            for rules in self._agent_rules
        ]

    def find_dependency(self, server: str, tools: Sequence[str]) -> str | None:
        for directory, quote in ((name, quote) for name in ("plugin", "plugins") for quote in "\"'`"):
            file = self.find_mention(self._directory / directory, [".js", ".ts"], quote + _qualify_name(server, ""))
            if file and file.name != "jetd.js":
                return f"the plugin {file.name} names its tools"
        return None


TOOL_RULES = OpenCodeToolRules
