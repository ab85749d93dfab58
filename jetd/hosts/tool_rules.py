"""Map a host's approval rules for an MCP tool to the gateway tool that needs the same approval.

The rules stay in the host's own settings and are read for each call, so a project's rules and later edits apply.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple

from jetd.mcp.entries import is_disabled
from jetd.skills.context import HostContext
from jetd.skills.filesystem import TrackedFileSystem

type Approval = Literal["default", "ask", "allow", "deny"]
# "general" is the host's default or a rule for all tools, and "jetd" is a rule that the install wrote.
type Origin = Literal["general", "user", "jetd"]
type Annotations = Mapping[str, Any]

GATEWAY_SERVER = "jetd"
# These only read jetd's own data, so they need no approval.
LOCAL_TOOLS = ("find_capabilities", "read_result", "filter_passages")
_READS = {"readOnlyHint": True, "openWorldHint": True}
_WRITES = {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False, "openWorldHint": True}


class Level(IntEnum):
    ALLOW = 0
    ASK = 1
    DENY = 2


class Decision(NamedTuple):
    level: Level
    origin: Origin


class RuleContext(HostContext):
    """The host's files, with `planned` parsed contents in place of those on disk."""

    def __init__(self, host: str, cwd: Path | None, planned: Mapping[Path, object]) -> None:
        super().__init__(host, str(cwd or ""), TrackedFileSystem())
        self.planned = planned

    def get_variable(self, name: str) -> str:
        """Prefer this process's value, which the gateway inherits from the running host."""
        return os.environ.get(name) or super().get_variable(name)

    def read_settings(self, file: Path) -> object:
        return self.planned[file] if file in self.planned else super().read_settings(file)


class ToolRules(ABC):
    """One host's rules. Each method that returns decisions returns one per situation, such as a mode or an agent."""

    host: str

    def __init__(self, cwd: Path | None, planned: Mapping[Path, object] | None = None) -> None:
        self.context = RuleContext(self.host, cwd, planned or {})

    @abstractmethod
    def allows_server(self, server: str) -> bool:
        """Return whether the host would start `server` if it were in the user's settings."""

    @abstractmethod
    def decide_tool(
        self, server: str, tool: str, entry: Mapping[str, Any], annotations: Annotations, target: str = ""
    ) -> Sequence[Decision]:
        """Decide on a tool that the host lists. `target` is the `name` argument of a gateway tool."""

    @abstractmethod
    def find_dependency(self, server: str, tools: Sequence[str]) -> str | None:
        """Return what else in the host refers to the server's own tool names, and so would stop working."""

    def list_rule_annotations(self) -> list[Annotations]:
        """Return the annotations that any rule depends on."""
        return []

    def is_server_enabled(self, server: str) -> bool:
        return not self.context.problems and self.allows_server(server)

    def can_reach_gateway(self) -> bool:
        """Return whether the agent may use jetd's own tools in the default situation, which is the first."""
        return self.allows_server(GATEWAY_SERVER) and all(
            self.decide_tool(GATEWAY_SERVER, tool, {}, _READS)[0].level < Level.DENY
            for tool in ("find_capabilities", "load_skill")
        )

    def get_approval(self, server: str, tool: str, entry: Mapping[str, Any], annotations: Annotations) -> Approval:
        """Return the first kind of gateway tool that needs the same approval, or else one that needs more."""
        return self.select_approval(server, tool, entry, annotations or {}, honors_gateway_rules=True)[0]

    def select_approval(
        self, server: str, tool: str, entry: Mapping[str, Any], annotations: Annotations, *, honors_gateway_rules: bool
    ) -> tuple[Approval, bool]:
        """Return the approval, and whether it equals the host's in every situation.

        With `honors_gateway_rules`, the user's approval of a gateway tool covers the tools that have no rule.
        """
        if is_disabled(entry) or not self.is_server_enabled(server):
            return "deny", True
        expected = self.decide_tool(server, tool, entry, annotations)
        if all(decision.level == Level.DENY for decision in expected):
            return "deny", True
        stricter: Approval = "deny"
        for approval in ("default", "ask", "allow"):
            actual = self._decide_gateway_tool(approval, f"{server}__{tool}", annotations)
            differences = [
                gateway.level - direct.level
                for direct, gateway in zip(expected, actual, strict=True)
                if not (honors_gateway_rules and direct.origin == "general" and gateway == (Level.ALLOW, "user"))
            ]
            if not any(differences):
                return approval, True
            if min(differences) >= 0 and stricter == "deny":
                stricter = approval
        return stricter, False

    def _decide_gateway_tool(self, approval: Approval, tool_id: str, annotations: Annotations) -> Sequence[Decision]:
        if approval == "ask":
            return self.decide_tool(GATEWAY_SERVER, tool_id, {}, annotations)
        # A tool that is routed as "allow" can also be called as a default tool.
        callers = (
            {"call_tool": _WRITES, "call_allowed_tool": _WRITES} if approval == "allow" else {"call_tool": _WRITES}
        )
        if annotations.get("readOnlyHint") is True:
            callers["call_read_only_tool"] = _READS
        decisions = (self.decide_tool(GATEWAY_SERVER, name, {}, hints, tool_id) for name, hints in callers.items())
        return [min(situation) for situation in zip(*decisions, strict=True)]

    def find_mention(self, directory: Path, suffixes: Sequence[str], text: str) -> Path | None:
        """Return the first file in `directory` that contains `text`."""
        files = (file for suffix in suffixes for file in self.context.list_children(directory, suffix))
        return next((file for file in files if file.is_file() and text.encode() in file.read_bytes()), None)
