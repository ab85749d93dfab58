"""Keep each tool's approval: the host sees only the gateway's tools, so each of those runs one class of tool."""

import re
import zlib
from pathlib import Path

from jetd import hosts
from jetd.mcp.catalogue import ToolDefinition
from jetd.mcp.config import ServerConfig

CALL_TOOL = "call_tool"
CALL_READ_ONLY_TOOL = "call_read_only_tool"
CALL_ALLOWED_TOOL = "call_allowed_tool"
# Model APIs accept 64 characters, which include the host's prefix such as `mcp_jetd_`.
_MAX_DECLARED_NAME_CHARS = 54


class ApprovalRules:
    """The entries' tool filters and the host's rules for `cwd`, as they are when this object is created."""

    def __init__(self, host: str, cwd: Path) -> None:
        read_rules = hosts.load_tool_rules(host)
        self._host_rules = read_rules(cwd) if read_rules else None

    def is_server_enabled(self, name: str) -> bool:
        """Return False if the host's settings or the project's switch the server off or replace it."""
        return self._host_rules is None or bool(self._host_rules.is_server_enabled(name))

    def describe_problems(self) -> str:
        """Name the host's settings files that cannot be read. They may hold deny rules, so every tool is denied."""
        problems = self._host_rules.context.problems if self._host_rules else ()
        return "; ".join(f"{problem.path}: {problem.reason}" for problem in problems)

    def get_approval(self, config: ServerConfig, tool: ToolDefinition) -> str:
        """Return "deny", "default" (as for any MCP tool), or the exception "allow" or "ask"."""
        if config.entry is None or not config.entry.includes_tool(tool.name):
            return "deny"
        if self._host_rules is None:
            return "default"
        return str(self._host_rules.get_approval(config.name, tool.name, config.fields, tool.content["annotations"]))


def select_caller(config: ServerConfig, tool: ToolDefinition, approval: str) -> str:
    """Return the name of the gateway tool through which `tool` needs exactly the approval that the host gave it."""
    if approval == "ask":
        return _format_declared_name(config.qualify_name(tool.name))
    if approval == "allow":
        return CALL_ALLOWED_TOOL
    return CALL_READ_ONLY_TOOL if tool.is_read_only else CALL_TOOL


def is_valid_caller(caller: str, config: ServerConfig, tool: ToolDefinition, approval: str) -> bool:
    """Return whether a call through `caller` has had at least the approval that `tool` needs."""
    if approval == "deny":
        return False
    if caller in (CALL_TOOL, CALL_READ_ONLY_TOOL):
        return approval != "ask" and (caller == CALL_TOOL or tool.is_read_only)
    return caller == select_caller(config, tool, approval if caller == CALL_ALLOWED_TOOL else "ask")


def _format_declared_name(tool_id: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", tool_id)
    if name == tool_id and len(name) <= _MAX_DECLARED_NAME_CHARS:
        return name
    # The host's rule for declared tools matches the double underscore, so truncation must keep one.
    return f"{name[: _MAX_DECLARED_NAME_CHARS - 10]}__{zlib.crc32(tool_id.encode()):08x}"
