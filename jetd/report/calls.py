"""Classify a tool call: a skill's load, a server's tool, or a call that exists only because of jetd."""

import re
from typing import Literal, NamedTuple

from jetd.filter.prune.wording import READ_RESULT_TOOL
from jetd.mcp.config import NAME_SEPARATOR
from jetd.report.events import ToolUse
from jetd.report.inventory import JETD_SERVER, Inventory
from jetd.route.messages import CALL_TOOL, FIND_TOOL

_SKILL_LOADERS = ("Skill", "skill", "activate_skill", "skill_view", "load_skill")
_FILE_READERS = ("Read", "read", "read_file", "exec", "exec_command", "shell", "shell_command")
_SKILL_PATH = re.compile(r"/([^/\s\"']{1,200})/SKILL\.md")


class Call(NamedTuple):
    kind: Literal["skill", "server", "search", "read_result", "built_in"]
    # The skill's name, or the tool's as the stock host declares it.
    name: str
    server: str = ""
    uses_jetd: bool = False


def classify_call(use: ToolUse, inventory: Inventory) -> Call:
    server, tool = inventory.split_tool_name(use.name)
    if server not in ("", JETD_SERVER):
        return Call("server", use.name, server)
    target = str(use.arguments.get("skill") or use.arguments.get("name") or "")
    if tool == FIND_TOOL["name"] or (tool == "ToolSearch" and "mcp__jetd__" in str(use.arguments.get("query"))):
        return Call("search", tool, uses_jetd=True)
    if tool == READ_RESULT_TOOL["name"]:
        return Call("read_result", tool, uses_jetd=True)
    if tool in _SKILL_LOADERS and target:
        return Call("skill", inventory.resolve_skill_name(target.lstrip("/")), uses_jetd=bool(server))
    if server and NAME_SEPARATOR in target:
        server, _, tool = target.partition(NAME_SEPARATOR)
        return Call("server", inventory.join_tool_name(server, tool), server, uses_jetd=True)
    if tool in (CALL_TOOL["name"], "tool_call") and target:
        server = inventory.split_tool_name(target)[0]
        return Call("server" if server else "built_in", target, server, uses_jetd=tool == CALL_TOOL["name"])
    if tool in _FILE_READERS and "SKILL.md" in (arguments := str(use.arguments)):
        for name in map(inventory.resolve_skill_name, _SKILL_PATH.findall(arguments)):
            if name in inventory.skills:
                return Call("skill", name)
    return Call("built_in", use.name, uses_jetd=bool(server))
