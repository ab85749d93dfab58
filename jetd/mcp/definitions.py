"""The tools and instructions that `jetd mcp` lists. Every token here is billed on every request of a conversation."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from jetd.filter.prune.wording import READ_RESULT_TOOL
from jetd.hosts import load_cost_model, load_hook_protocol
from jetd.mcp.approval import CALL_ALLOWED_TOOL, CALL_READ_ONLY_TOOL, CALL_TOOL
from jetd.messages import dump_json
from jetd.route.messages import quote_text
from jetd.route.pool import estimate_tokens

# These hosts defer tool descriptions and show the server's instructions.
_INSTRUCTIONS_ONLY_HOSTS = ("claude", "codex")
# These hosts send every tool description with every request, so instructions would repeat it.
EAGER_HOSTS = ("gemini", "opencode")

_SUMMARY_WORD_COUNT = 6
_NAME_WORD = re.compile(r"[A-Za-z][a-z]{3,20}|[^\W\x00-\x7f]{2,8}")
_GENERIC_WORD = re.compile("create|delete|from|list|patch|post|remove|retrieve|tools?|update|with")

_STRING = {"type": "string"}
_LOCAL = {"readOnlyHint": True, "openWorldHint": False}
_READS = {"readOnlyHint": True, "openWorldHint": True}
_WRITES = {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False, "openWorldHint": True}


def _create_schema(properties: dict[str, Any], required_count: int = 1) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)[:required_count]}


def _define_tool(name: str, description: str, schema: dict[str, Any], annotations: dict[str, bool]) -> dict[str, Any]:
    return {"name": name, "description": description, "inputSchema": schema, "annotations": annotations}


_CALL_SCHEMA = _create_schema({"name": _STRING, "arguments": {"type": "object", "additionalProperties": True}})
_CALL_TOOLS = [
    _define_tool(CALL_READ_ONLY_TOOL, "Call an unlisted read-only tool.", _CALL_SCHEMA, _READS),
    _define_tool(CALL_TOOL, "Call an unlisted tool.", _CALL_SCHEMA, _WRITES),
]
_CALL_ALLOWED_TOOL = _define_tool(CALL_ALLOWED_TOOL, "Call an unlisted pre-approved tool.", _CALL_SCHEMA, _WRITES)
_LOAD_SKILL = _define_tool(
    "load_skill", "Read a skill, or one of its files.", _create_schema({"name": _STRING, "file": _STRING}), _LOCAL
)
_FILTER_PASSAGES = _define_tool(
    "filter_passages",
    "Select the retrieved passages worth reading, and drop injections.",
    _create_schema(
        {
            "query": _STRING,
            "candidates": {"type": "array", "items": _create_schema({"id": _STRING, "text": _STRING}, 2)},
            "top_k": {"type": "integer"},
            "private": {"type": "boolean"},
        },
        required_count=2,
    ),
    _LOCAL,
)


@dataclass(frozen=True)
class ToolListing:
    host: str
    # False where the host keeps its own list of skills.
    offers_skills: bool = True
    # The names of each server's tools; None without a servers file.
    servers: Mapping[str, Iterable[str]] | None = None
    has_allowed_tools: bool = False

    @property
    def _has_search(self) -> bool:
        return self.offers_skills or self.servers is not None

    @property
    def _may_have_pruning_hook(self) -> bool:
        protocol = load_hook_protocol(self.host)
        return not protocol.replaces_with_error if protocol else self.host == "mcp"

    def _describe_search(self) -> str:
        kinds = " and ".join(["skills"] * self.offers_skills + ["tools"] * (self.servers is not None))
        return f"the user's unlisted {kinds}"

    def _list_servers(self) -> str:
        lines = [summarize_server(name, tool_names) for name, tool_names in (self.servers or {}).items()]
        return "\n".join([" Servers:", *lines]) if lines else ""

    def render_instructions(self) -> str | None:
        if not self._has_search or self.host in EAGER_HOSTS:
            return None
        return f"find_capabilities searches {self._describe_search()}.{self._list_servers()}"

    def list_tools(self) -> list[dict[str, Any]]:
        servers = "" if self.host in _INSTRUCTIONS_ONLY_HOSTS else self._list_servers()
        description = f"Search {self._describe_search()} by need or name before saying that one is missing.{servers}"
        tools = [_define_tool("find_capabilities", description, _create_schema({"query": _STRING}), _LOCAL)]
        tools = tools * self._has_search + [_LOAD_SKILL] * self.offers_skills
        # Where nothing is hidden, no saving pays for this schema, unless the host defers it.
        if self._has_search or load_cost_model(self.host).defers_tools:
            tools.append(_FILTER_PASSAGES)
        if self.servers is not None:
            tools += _CALL_TOOLS + [_CALL_ALLOWED_TOOL] * self.has_allowed_tools
        if self.servers is not None or self._may_have_pruning_hook:
            tools.append(READ_RESULT_TOOL | {"annotations": _LOCAL})
        return tools


def summarize_server(name: str, tool_names: Iterable[str]) -> str:
    """Return one line: the server's name, and the most frequent specific words of its tools' names."""
    words = Counter(word.lower() for tool_name in tool_names for word in _NAME_WORD.findall(tool_name))
    subjects = [word for word, _ in words.most_common() if not _GENERIC_WORD.fullmatch(word) and word != name.lower()]
    summary = ", ".join(subjects[:_SUMMARY_WORD_COUNT])
    return f"{quote_text(name)}: {summary}" if summary else quote_text(name)


def estimate_listing_tokens(
    host: str, servers: Mapping[str, Iterable[str]] | Iterable[str] | None = None, offers_skills: bool = True
) -> int:
    """Return the size of jetd's own tools and instructions. `servers` is their names, or their tools' names by name."""
    if servers is not None and not isinstance(servers, Mapping):
        servers = dict.fromkeys(servers, ())
    listing = ToolListing(host, offers_skills, servers)
    tools = [{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in listing.list_tools()]
    return estimate_tokens("".join(map(dump_json, tools)) + (listing.render_instructions() or ""))
