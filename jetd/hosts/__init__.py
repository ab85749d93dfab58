"""The table of hosts. A host is imported only when one of its parts is requested.

A host is a module that defines any of these names. A package may define each in the submodule shown instead.

    discover_skills     skills      a function from HostContext to HostSkills
    HOOK_PROTOCOL       hooks       a HookProtocol
    INSTALLER           install     an Installer
    TOOL_RULES          tool_rules  a subclass of ToolRules
    COST_MODEL          costs       a CostModel
    TRANSCRIPT_FORMAT   transcripts a TranscriptFormat

Another distribution adds a host by naming its module in the entry-point group `jetd.hosts`.
"""

from __future__ import annotations

from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable
    from pathlib import Path

    from jetd.hooks.protocol import HookProtocol
    from jetd.hosts.tool_rules import ToolRules
    from jetd.install.plan import Installer
    from jetd.report.events import TranscriptFormat
    from jetd.route.costs import CostModel
    from jetd.skills.context import HostContext
    from jetd.skills.rules import HostSkills

ENTRY_POINT_GROUP = "jetd.hosts"
BUILT_IN_HOSTS = ("dsh", "hermes", "claude", "codex", "gemini", "opencode", "cursor", "copilot", "vscode", "zed")


@cache
def _find_external_hosts() -> dict[str, str]:
    # importlib.metadata takes about 20 ms to import, which a built-in host's hook must not pay.
    from importlib.metadata import entry_points

    return {entry.name: entry.module for entry in entry_points(group=ENTRY_POINT_GROUP)}


def list_hosts() -> list[str]:
    """Return the name of every host, built-in ones first."""
    return list(dict.fromkeys([*BUILT_IN_HOSTS, *_find_external_hosts()]))


@lru_cache(maxsize=256)
def _load_part(host: str, submodule: str, attribute: str) -> Any:
    """Return `attribute` of the host's module or of its `submodule`; None if the host or the part does not exist."""
    name = f"{__name__}.{host}" if host in BUILT_IN_HOSTS else _find_external_hosts().get(host)
    if name is None:
        return None
    module = import_module(name)
    if hasattr(module, "__path__") and find_spec(f"{name}.{submodule}"):
        module = import_module(f"{name}.{submodule}")
    return getattr(module, attribute, None)


def load_skill_discovery(host: str) -> Callable[[HostContext], HostSkills] | None:
    discover_skills: Callable[[HostContext], HostSkills] | None = _load_part(host, "skills", "discover_skills")
    return discover_skills


def load_hook_protocol(host: str) -> HookProtocol | None:
    protocol: HookProtocol | None = _load_part(host, "hooks", "HOOK_PROTOCOL")
    return protocol


def load_installer(host: str) -> Installer | None:
    installer: Installer | None = _load_part(host, "install", "INSTALLER")
    return installer


def load_cost_model(host: str) -> CostModel:
    """Return the host's cost model, or else that of a host which sends everything."""
    from jetd.route.costs import CostModel

    model: CostModel = _load_part(host, "costs", "COST_MODEL") or CostModel()
    return model


def load_tool_rules(host: str) -> Callable[[Path], ToolRules] | None:
    """Return the function that reads the host's approval rules for MCP tools in one working directory."""
    read_rules: Callable[[Path], ToolRules] | None = _load_part(host, "tool_rules", "TOOL_RULES")
    return read_rules


def load_transcript_format(host: str) -> TranscriptFormat | None:
    transcript_format: TranscriptFormat | None = _load_part(host, "transcripts", "TRANSCRIPT_FORMAT")
    return transcript_format
