"""The tools that one agent may use, including those behind Hermes's own tool search.

Plugins are told neither what that search hides nor which of it an agent may use, so this module reads the agent
object. No other module depends on that object.
"""

import copy
import inspect
from collections.abc import Iterable
from typing import Any

from tools.budget_config import budget_for_context_window

from .files import get_tool_definition, get_tool_name
from .request import Json, get_declared_name

_TOOL_SEARCH = ("tool_search", "tool_describe", "tool_call")
# Hermes puts this before each name when it signs in to Anthropic with a subscription.
_WIRE_PREFIX = "mcp__"


def find_calling_agent() -> Any:
    """Return the agent whose loop called this middleware: the nearest local variable `agent` on the stack."""
    frame = inspect.currentframe()
    while frame is not None:
        if hasattr(agent := frame.f_locals.get("agent"), "valid_tool_names"):
            return agent
        frame = frame.f_back
    raise RuntimeError("this version of Hermes is not supported: no caller has a local variable `agent`")


class Toolbox:
    def __init__(self, request_tools: list[Json]) -> None:
        """Index `request_tools`, the tool list of a request, which other plugins may have changed."""
        agent = self._agent = find_calling_agent()
        # Hermes reviews a conversation, for things to remember, in a copy that has the same session id.
        self.is_for_review = bool(agent._persist_disabled)
        self.agent_tool_names: set[str] = set(agent.valid_tool_names)
        # Hermes moves a longer result to a file.
        context_length = getattr(agent.context_compressor, "context_length", None)
        self.max_result_chars: int = budget_for_context_window(context_length).default_result_size
        own = {get_declared_name(tool): tool for tool in agent.tools}
        # An agent whose toolsets exclude jetd's still needs these.
        required = map(get_tool_definition, ("find", "call", "read"))
        self._unsent: dict[str, Json] = {tool["name"]: {"type": "function", "function": tool} for tool in required}
        # The tools that reach everything else, and the two whose use no prompt announces.
        fixed = [*self._unsent, "skill_view", get_tool_name("filter"), "memory", *_TOOL_SEARCH]
        if _TOOL_SEARCH[0] in own:
            self._unsent |= {name: tool for name, tool in self._list_granted_tools().items() if name not in own}
        self._known = own | self._unsent
        self._sent = self._index_by_name(request_tools)
        # Otherwise Hermes treats a call to one of these as a misspelling of another tool.
        agent.valid_tool_names |= self._unsent.keys()

        usable = self._sent | self._unsent
        self.stock_names = list(self._sent)
        self.fixed_names = [name for name in fixed if name in usable]
        self.fixed_names += [name for name in usable if name not in self._known]
        self.routed: dict[str, Json] = {
            name: self._known[name]["function"] for name in usable if name not in self.fixed_names
        }

    def _list_granted_tools(self) -> dict[str, Json]:
        # Hermes loads its plugins while it imports this module.
        from model_tools import get_tool_definitions

        scope = self._agent.enabled_toolsets, self._agent.disabled_toolsets
        tools = get_tool_definitions(*scope, quiet_mode=True, skip_tool_search_assembly=True)
        return {get_declared_name(tool): tool for tool in tools}

    def _index_by_name(self, tools: list[Json]) -> dict[str, Json]:
        named = ((get_declared_name(tool), tool) for tool in tools)
        return {name if name in self._known else name.removeprefix(_WIRE_PREFIX): tool for name, tool in named}

    def build_declarations(self, names: Iterable[str]) -> list[Json]:
        """Return the tools in the request's format, without any that no longer exists."""
        names = list(names)
        tools = self._sent
        if missing := [self._unsent[name] for name in names if name in self._unsent and name not in tools]:
            # Hermes adapts schemas to each provider as it builds a request, so a copy of the agent builds one.
            agent_copy = copy.copy(self._agent)
            agent_copy.tools = missing
            request = agent_copy._build_api_kwargs([{"role": "user", "content": "."}])
            tools = self._index_by_name(request["tools"]) | tools
        return [tools[name] for name in names if name in tools]

    def send_status(self, line: str) -> None:
        """Show `line` in the chat or the TUI, if the agent has one."""
        if callback := getattr(self._agent, "status_callback", None):
            callback("lifecycle", line)
