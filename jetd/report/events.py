"""Define the events that every host's transcript is translated to, and the interface of its reader."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from jetd.report.reading import ReadLog
    from jetd.skills.context import HostContext

# An `id` is equal in every copy of an event, as in a resumed or forked conversation. None means that it has no copies.
type EventId = object


class SessionStart(NamedTuple):
    """Starts a history. A subagent's has the `session` of its parent."""

    session: str
    cwd: str = ""
    # The transcript shows that jetd took part, before any message of jetd's does.
    has_jetd: bool = False


class Prompt(NamedTuple):
    id: EventId
    time: float
    text: str


class Request(NamedTuple):
    """One call to the model. The three input counts are disjoint, and `output` includes reasoning."""

    id: EventId
    time: float
    uncached: int
    cache_read: int
    cache_write: int
    output: int
    # "aside" is outside the history, or a sum of `request_count` requests. "estimate" is not in the host's records.
    kind: Literal["main", "aside", "estimate"] = "main"
    request_count: int = 1

    @property
    def input(self) -> int:
        return self.uncached + self.cache_read + self.cache_write


class Injection(NamedTuple):
    """Text that jetd added to the history."""

    id: EventId
    text: str


class ToolUse(NamedTuple):
    """A finished tool call, under the name that the model used."""

    id: EventId
    name: str
    arguments: Mapping[str, Any]
    result: str


class SkillUse(NamedTuple):
    """A skill that the user invoked, which the host loads without a tool call."""

    id: EventId
    name: str


class SkillList(NamedTuple):
    """The skills that the host listed in full, which excludes bare names."""

    names: frozenset[str]


class ToolList(NamedTuple):
    """The tools that the next requests declare, each with `description` and `parameters` where the host stores them."""

    tools: Mapping[str, Mapping[str, Any]]
    # The host lists only these names, and adds them to its earlier list.
    is_deferred: bool = False


class Compaction(NamedTuple):
    pass


type Event = SessionStart | Prompt | Request | Injection | ToolUse | SkillUse | SkillList | ToolList | Compaction


class TranscriptFormat(NamedTuple):
    find_files: Callable[[HostContext], Iterable[Path]]
    read_events: Callable[[Path, ReadLog], Iterator[Event]]
    # The model's name for an MCP tool is prefix, server, separator, tool.
    tool_prefix: str = "mcp__"
    tool_separator: str = "__"
    # The skill list is a message, which is sent again after a compaction. Otherwise it is in the system prompt.
    lists_skills_in_history: bool = True
    # For a host that is not an editor with a servers file.
    list_servers: Callable[[HostContext], Iterable[str]] = lambda context: ()
