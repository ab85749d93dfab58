"""Evaluate Gemini CLI's policy engine for MCP tools, and write the policy that carries its approvals over."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from jetd.hosts.gemini.flags import read_flag_settings
from jetd.hosts.tool_rules import GATEWAY_SERVER, LOCAL_TOOLS, Annotations, Decision, Level, ToolRules
from jetd.install.command import is_hook_command
from jetd.skills.context import get_nested_strings, get_nested_value, get_system_directory, is_disabled
from jetd.skills.rules import matches_regex

POLICY_FILE = "policies/jetd.toml"
_LEVELS = {"allow": Level.ALLOW, "ask_user": Level.ASK, "deny": Level.DENY}
_EXECUTING_MODES = ("default", "autoEdit", "yolo")
_EXTENSION_TIER, _USER_TIER, _ADMIN_TIER = 2, 4, 5
_MAX_NAME_LENGTH = 63
_CALL_TOOLS = ["call_tool", "call_read_only_tool"]


class _Situation(NamedTuple):
    mode: str
    is_interactive: bool
    subagent: str
    # The arguments are unknown, so either the restrictive argument patterns match, or the permissive ones do.
    has_restricted_arguments: bool


@dataclass(frozen=True, eq=False)
class _Rule:
    level: Level
    priority: float
    # "*" matches any, and `tool` is either the server's own name for it or the qualified name.
    server: str = "*"
    tool: str = "*"
    modes: Sequence[str] = ()
    interactive: bool | None = None
    subagent: str = ""
    annotations: Annotations = field(default_factory=dict)
    arguments_pattern: str = ""
    is_own: bool = False

    def matches_tool(self, server: str, tool: str, annotations: Annotations) -> bool:
        names = ("*", "mcp_*", f"mcp_{server}_*", f"mcp_*_{tool}", _qualify_name(server, tool), f"mcp_{server}_{tool}")
        # A restriction also holds in its older spellings, some of which Gemini CLI still reads.
        is_bare_name = self.tool in (tool, f"{server}__{tool}", f"{server}__*")
        return (
            self.server in ("*", server)
            and (self.tool in names or (is_bare_name and (self.server == server or self.level > Level.ALLOW)))
            and all(annotations.get(key) == value for key, value in self.annotations.items())
        )

    def applies_in(self, situation: _Situation) -> bool:
        is_restrictive = self.level > Level.ALLOW
        return (
            (not self.modes or situation.mode in self.modes)
            and self.interactive in (None, situation.is_interactive)
            and self.subagent in ("", situation.subagent)
            and (self.is_own or not self.arguments_pattern or is_restrictive == situation.has_restricted_arguments)
        )

    def get_decision(self) -> Decision:
        is_general = self.server == "*" and self.tool in ("*", "mcp_*")
        return Decision(self.level, "jetd" if self.is_own else "general" if is_general else "user")


_BUILT_IN_RULES = (
    _Rule(Level.ALLOW, 1.998, modes=["yolo"]),
    _Rule(Level.ASK, 1.05, modes=["plan"], annotations={"readOnlyHint": True}),
    _Rule(Level.DENY, 1.04, modes=["plan"]),
    _Rule(Level.ASK, 0),
)
_TRUST_RULE = _Rule(Level.ALLOW, 4.2, modes=_EXECUTING_MODES)


def _qualify_name(server: str, tool: str) -> str:
    name = re.sub(r"[^a-zA-Z0-9_\-.:]", "_", f"mcp_{server.removeprefix('mcp_')}_{tool}")
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[:30]}...{name[-30:]}"


class GeminiToolRules(ToolRules):
    host = "gemini"

    def __init__(self, cwd: Path | None, planned: Mapping[Path, object] | None = None) -> None:
        super().__init__(cwd, planned)
        context = self.context
        self._directory = context.get_directory("GEMINI_CLI_HOME", ".") / ".gemini"
        self._system_directory = get_system_directory("gemini-cli", "GeminiCli")
        system_file = str(self._system_directory / "settings.json")
        self._user_file = self._directory / "settings.json"
        files = [
            self._system_directory / "system-defaults.json",
            self._user_file,
            *([cwd / ".gemini/settings.json"] if cwd and cwd.resolve() != self._directory.parent.resolve() else []),
            context.get_directory("GEMINI_CLI_SYSTEM_SETTINGS_PATH", system_file),
        ]
        self._layers: dict[Path | None, object] = {file: context.read_settings(file) for file in files}
        self._layers[None] = read_flag_settings()
        self._extensions = {
            directory: context.read_settings(directory / "gemini-extension.json")
            for directory in context.list_children(self._directory / "extensions")
        }
        self._enablement = context.read_settings(self._directory / "mcp-server-enablement.json")
        self._rules = [*self._read_policies(), *self._read_setting_rules(), *_BUILT_IN_RULES]
        self._guards = list(self._list_hook_matchers("BeforeTool"))
        subagents = {"", *(rule.subagent for rule in self._rules)}
        axes = ((*_EXECUTING_MODES, "plan"), (True, False), sorted(subagents), (True, False))
        self._situations = list(itertools.starmap(_Situation, itertools.product(*axes)))
        self._decisions: dict[tuple[_Rule, ...], list[Decision]] = {}

    def _get_strings(self, keys: str) -> list[str]:
        return [item for layer in self._layers.values() for item in get_nested_strings(layer, keys)]

    def _read_policies(self) -> Iterator[_Rule]:
        def expand_paths(keys: str) -> list[Path]:
            return [self.context.expand_path(text, self.context.cwd or Path.home()) for text in self._get_strings(keys)]

        tiers = {
            _ADMIN_TIER: [self._system_directory / "policies", *expand_paths("adminPolicyPaths")],
            _USER_TIER: expand_paths("policyPaths") or [self._directory / "policies"],
            _EXTENSION_TIER: [directory / "policies" for directory in self._extensions],
        }
        own_file = self._directory / POLICY_FILE
        for tier, paths in tiers.items():
            for path in paths:
                files = [path] if path.suffix == ".toml" else self.context.list_children(path, ".toml")
                for file in dict.fromkeys([*files, *([own_file] if path == own_file.parent else [])]):
                    for fields in get_nested_value(self.context.read_settings(file), "rule", list):
                        yield from _parse_rule(fields, tier, is_own=file == own_file)

    def _read_setting_rules(self) -> Iterator[_Rule]:
        excluded = [name for fields in self._extensions.values() for name in get_nested_strings(fields, "excludeTools")]
        for name in [*self._get_strings("tools.exclude"), *self._get_strings("excludeTools"), *excluded]:
            yield _Rule(Level.DENY, _ADMIN_TIER + 1, tool=name)
        yield from (_Rule(Level.ASK, 4.35, tool=name) for name in self._get_strings("tools.confirmationRequired"))
        yield from (_Rule(Level.ALLOW, 4.3, tool=name.partition("(")[0]) for name in self._get_strings("tools.allowed"))
        if any(isinstance(get_nested_value(layer, "tools", dict).get("core"), list) for layer in self._layers.values()):
            for name in self._get_strings("tools.core"):
                yield _Rule(Level.ALLOW, 4.25, tool=name.partition("(")[0], modes=_EXECUTING_MODES)
            yield _Rule(Level.DENY, 4.24, modes=_EXECUTING_MODES)
        for layer in self._layers.values():
            if get_nested_value(layer, f"mcpServers.{GATEWAY_SERVER}", dict).get("trust"):
                yield replace(_TRUST_RULE, server=GATEWAY_SERVER)
            if get_nested_value(layer, "mcp.autoAllowInHeadless", bool):
                yield _Rule(Level.ALLOW, 4.1, modes=_EXECUTING_MODES, interactive=False)
        for server in self._get_strings("mcp.allowed"):
            yield _Rule(Level.ALLOW, 4.1, server, modes=_EXECUTING_MODES)

    def _list_hook_matchers(self, event: str) -> Iterator[str]:
        """Yield the matcher of each hook for `event` that is not jetd's."""
        extension_hooks = (self.context.read_settings(path / "hooks/hooks.json") for path in self._extensions)
        for layer in (*self._layers.values(), *extension_hooks):
            for group in get_nested_value(layer, f"hooks.{event}", list):
                commands = (get_nested_value(hook, "command", str) for hook in get_nested_value(group, "hooks", list))
                if not all(map(is_hook_command, commands)):
                    yield get_nested_value(group, "matcher", str).removeprefix("*")

    def allows_server(self, server: str) -> bool:
        def is_listed(names: Sequence[str]) -> bool:
            return not {"*", server.lower()}.isdisjoint(name.strip().lower() for name in names)

        allowlists = (get_nested_strings(layer, "mcp.allowed") for layer in self._layers.values())
        # A project's or an administrator's entry replaces the user's entry of that name.
        overriding = itertools.dropwhile(lambda file: file != self._user_file, self._layers)
        is_replaced = server != GATEWAY_SERVER and any(
            server in get_nested_value(self._layers[file], "mcpServers", dict) for file in list(overriding)[1:]
        )
        return not (
            is_replaced
            or is_listed(self._get_strings("mcp.excluded"))
            or any(names and not is_listed(names) for names in allowlists)
            or (isinstance(self._enablement, dict) and is_disabled(self._enablement.get(server.strip().lower())))
        )

    def _list_rules(self, server: str, entry: Mapping[str, Any]) -> list[_Rule]:
        return [*self._rules, _TRUST_RULE] if entry.get("trust") and server != GATEWAY_SERVER else self._rules

    def decide_tool(
        self, server: str, tool: str, entry: Mapping[str, Any], annotations: Annotations, target: str = ""
    ) -> Sequence[Decision]:
        if server != GATEWAY_SERVER and self._has_unreachable_guard(_qualify_name(server, tool)):
            return [Decision(Level.DENY, "user")] * len(self._situations)
        arguments = f'\0"name":"{target}"\0'
        rules = tuple(
            rule
            for rule in self._list_rules(server, entry)
            if rule.matches_tool(server, tool, annotations)
            and (not rule.is_own or matches_regex(rule.arguments_pattern, arguments))
        )
        if rules not in self._decisions:
            ranked = sorted(rules, key=lambda rule: (-rule.priority, -rule.level))
            self._decisions[rules] = [_decide_situation(ranked, situation) for situation in self._situations]
        return self._decisions[rules]

    def _has_unreachable_guard(self, name: str) -> bool:
        """Return whether a BeforeTool hook would check this tool, but does not run for the gateway's."""
        gateway_name = _qualify_name(GATEWAY_SERVER, "call_tool")
        return any(
            matches_regex(matcher, name) and not matches_regex(matcher, gateway_name) for matcher in self._guards
        )

    def list_rule_annotations(self) -> list[Annotations]:
        return [rule.annotations for rule in self._rules if rule.annotations]

    def find_dependency(self, server: str, tools: Sequence[str]) -> str | None:
        for event in ("BeforeTool", "AfterTool"):
            for matcher, tool in itertools.product(self._list_hook_matchers(event), tools):
                # An AfterTool hook for every tool cannot depend on one tool's name to approve it.
                if (matcher or event == "BeforeTool") and matches_regex(matcher, _qualify_name(server, tool)):
                    return f"one of your {event} hooks checks its tools by name"
        if any(server in get_nested_value(fields, "mcpServers", dict) for fields in self._extensions.values()):
            return "it overrides an extension's server"
        if file := self.find_mention(self._directory / "agents", [".md"], f"mcp_{server}_"):
            return f"the subagent {file.stem} names its tools"
        return None

    def build_policy(self, servers: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
        """Return the policy that gives the gateway's tools the allow rules and per-tool ask rules of `servers`."""
        rules: list[dict[str, Any]] = [{"toolName": list(LOCAL_TOOLS), "decision": "allow", "priority": 0}]
        for server, entry in servers.items():
            for rule in self._list_rules(server, entry):
                is_general = rule is not _TRUST_RULE and rule.get_decision().origin != "user"
                if not (is_general or rule.arguments_pattern or rule.level == Level.DENY):
                    rules += _translate_rule(rule, server)
        return {"rule": [{"mcpName": GATEWAY_SERVER, **rule} for rule in rules]}


def _parse_rule(fields: object, tier: int, *, is_own: bool) -> Iterator[_Rule]:
    level = _LEVELS.get(get_nested_value(fields, "decision", str))
    # Gemini CLI ignores an extension's allow rules, and the command fields apply only to the shell.
    if level is None or not isinstance(fields, dict) or (tier, level) == (_EXTENSION_TIER, Level.ALLOW):
        return
    if {"commandPrefix", "commandRegex"} & fields.keys():
        return
    for tool in get_nested_strings(fields, "toolName") or ["*"]:
        yield _Rule(
            level,
            tier + get_nested_value(fields, "priority", int) / 1000,
            get_nested_value(fields, "mcpName", str) or "*",
            tool,
            get_nested_strings(fields, "modes"),
            fields.get("interactive"),
            get_nested_value(fields, "subagent", str),
            get_nested_value(fields, "toolAnnotations", dict),
            get_nested_value(fields, "argsPattern", str),
            is_own,
        )


def _decide_situation(ranked_rules: Sequence[_Rule], situation: _Situation) -> Decision:
    decision = next(rule for rule in ranked_rules if rule.applies_in(situation)).get_decision()
    # A headless session cannot ask.
    return decision._replace(level=Level.DENY) if decision.level and not situation.is_interactive else decision


def _translate_rule(rule: _Rule, server: str) -> list[dict[str, Any]]:
    """Return the rule for the gateway's tools that corresponds to `rule`, if it concerns `server`."""
    prefix = f"mcp_{server}_"
    if rule.server != server and not (rule is _TRUST_RULE or (rule.server == "*" and rule.tool.startswith(prefix))):
        return []
    tool = rule.tool.removeprefix(prefix)
    fields = {"modes": list(rule.modes), "subagent": rule.subagent, "toolAnnotations": dict(rule.annotations)}
    conditions: dict[str, Any] = {key: value for key, value in fields.items() if value}
    conditions |= {} if rule.interactive is None else {"interactive": rule.interactive}
    if rule.level == Level.ASK:
        # The gateway declares such a tool by itself.
        return (
            []
            if tool == "*"
            else [{"toolName": f"{server}__{tool}", "decision": "ask_user", "priority": 2, **conditions}]
        )
    # NUL delimits top-level arguments, so a nested `name` cannot match.
    name = _escape_regex(f"{server}__") + ("" if tool == "*" else _escape_regex(tool) + r'"\x00')
    pattern = rf'\x00"name":"{name}'
    return [{"toolName": _CALL_TOOLS, "argsPattern": pattern, "decision": "allow", "priority": 1, **conditions}]


def _escape_regex(text: str) -> str:
    """Escape for RE2, which rejects some of the escapes that `re.escape` writes."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


TOOL_RULES = GeminiToolRules
