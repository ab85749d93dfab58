"""Select the servers that can move behind the gateway without losing a rule or a feature."""

import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jetd.hosts.tool_rules import Approval, ToolRules
from jetd.mcp.entries import get_unsupported_reason, is_disabled, parse_entry

if TYPE_CHECKING:
    from jetd.mcp.probe import ProbeResult

_PROBE_TIMEOUT_SECONDS = 30
_MAX_LISTED_NAMES = 8
_MAX_LISTED_REASONS = 5
# Stands for the tools of a server that did not start, and for those that a server adds later.
_UNKNOWN_TOOL = "unknown-tool"

# A target is planned several times in one command, and each server is started only once.
_probe_results: dict[str, ProbeResult] = {}


@dataclass
class ServerSelection:
    moved: dict[str, Any] = field(default_factory=dict)
    # Why each other server stays in the editor.
    reasons: dict[str, str] = field(default_factory=dict)
    saved_tokens: int = 0
    # Moved servers that did not start, and whose tools are therefore not counted.
    unmeasured: list[str] = field(default_factory=list)

    def exclude_server(self, name: str, reason: str | None) -> None:
        if reason:
            self.reasons[name] = reason
            del self.moved[name]

    def summarize(self, servers_file: Path) -> list[str]:
        lines = []
        if self.moved:
            saving = f"about {self.saved_tokens:,} tokens saved per request"
            lines.append(f"Gateway: {format_names(self.moved)} in {servers_file.name}; {saving}.")
        if self.unmeasured:
            lines.append(f"No tokens are counted for {format_names(self.unmeasured)}, which did not start.")
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.reasons.items():
            by_reason.setdefault(reason, []).append(name)
        groups = list(by_reason.items())
        lines += [
            f"Stays in the editor: {format_names(names)} ({reason})." for reason, names in groups[:_MAX_LISTED_REASONS]
        ]
        if others := [name for _, names in groups[_MAX_LISTED_REASONS:] for name in names]:
            lines.append(f"Stays in the editor for other reasons: {format_names(others)}.")
        return lines


def format_names(names: Iterable[str]) -> str:
    listed = list(names)
    hidden_count = len(listed) - _MAX_LISTED_NAMES
    return ", ".join(listed[:_MAX_LISTED_NAMES]) + (f" and {hidden_count} more" if hidden_count > 0 else "")


def _probe_servers(entries: Mapping[str, Any], host: str, directory: Path) -> dict[str, ProbeResult]:
    keys = {name: json.dumps([host, str(directory), name, entry], sort_keys=True) for name, entry in entries.items()}
    if unknown := {name: entry for name, entry in entries.items() if keys[name] not in _probe_results}:
        # The MCP SDK takes over half a second to import.
        from jetd.mcp.probe import probe_servers

        if sys.stderr.isatty():
            print(f"Starting {len(unknown)} of {host}'s MCP servers to measure their tools…", file=sys.stderr)
        # The working directory may be an untrusted project, from which npx or `python -m` would load code.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty_directory, chdir(empty_directory):
            results = probe_servers(unknown, host, directory, _PROBE_TIMEOUT_SECONDS)
        _probe_results.update({keys[name]: result for name, result in results.items()})
    return {name: _probe_results[key] for name, key in keys.items()}


def _check_host(rules: ToolRules) -> str | None:
    if rules.context.problems:
        return f"the rules in {rules.context.problems[0].path} cannot be read"
    return None if rules.can_reach_gateway() else "your settings block jetd's tools"


def _check_entry(name: str, entry: object, rules: ToolRules) -> str | None:
    if is_disabled(entry) or not rules.allows_server(name):
        return "disabled"
    if "__" in name or name.endswith("_") or not re.fullmatch(r"[\w .-]+", name):
        return "the gateway cannot prefix tools with this name"
    if reason := get_unsupported_reason(entry, rules.host):
        return reason
    return "it runs jetd itself" if parse_entry(entry, rules.host).is_jetd else None


def _check_probe(entry: Mapping[str, Any], result: ProbeResult, host: str) -> str | None:
    parsed = parse_entry(entry, host)
    if result.failure_code == "sign_in_required":
        return "the editor holds its sign-in"
    if result.failure and parsed.url and parsed.oauth and not parsed.headers:
        return "it did not respond, so it may need the editor's sign-in"
    return None


def _list_approvals(
    name: str, entry: Mapping[str, Any], tools: Sequence[str], rules: ToolRules, *, is_moved: bool
) -> list[Approval] | None:
    """Return the approval of each tool; None if the gateway cannot reproduce one."""
    approvals = []
    for tool in tools:
        results = [
            rules.select_approval(name, tool, entry, annotations, honors_gateway_rules=is_moved)
            for annotations in ({}, *rules.list_rule_annotations())
        ]
        if not all(is_exact for _, is_exact in results):
            return None
        approvals.append(results[0][0])
    return approvals


def select_servers(
    entries: Mapping[str, Any],
    already_moved: Mapping[str, Any],
    current_rules: ToolRules,
    plan_rules: Callable[[Mapping[str, Any]], ToolRules],
    directory: Path,
    estimate_overhead: Callable[[Mapping[str, Sequence[str]]], int],
) -> ServerSelection:
    """Select from `entries`. `plan_rules` returns the host's rules as they would be with the given servers moved."""
    selection, host = ServerSelection(dict(entries)), current_rules.host
    host_reason = _check_host(current_rules)
    for name, entry in entries.items():
        selection.exclude_server(name, host_reason or _check_entry(name, entry, current_rules))
    results = _probe_servers(selection.moved, host, directory)
    rules = plan_rules(selection.moved)
    for name, result in results.items():
        is_moved, tools = name in already_moved, result.tool_names or [_UNKNOWN_TOOL]
        approvals = _list_approvals(name, entries[name], tools, rules, is_moved=is_moved)
        hidden_count = sum(approval in ("default", "allow") for approval in approvals or ())
        selection.exclude_server(
            name,
            rules.find_dependency(name, tools)
            or (None if is_moved else _check_probe(entries[name], result, host))
            or ("the gateway cannot reproduce its approval rules" if approvals is None else None)
            or (None if hidden_count else "each of its tools has an ask or deny rule"),
        )
        if name in selection.moved:
            selection.saved_tokens += result.tokens * hidden_count // len(tools)
            selection.unmeasured += [name] if result.failure else []
    if selection.moved:
        overhead = estimate_overhead({name: results[name].tool_names for name in selection.moved})
        selection.saved_tokens = max(selection.saved_tokens - overhead, 0)
    if not (selection.saved_tokens or selection.unmeasured or already_moved):
        for name in list(selection.moved):
            selection.exclude_server(name, "the gateway's own tools would cost more")
    return selection
