"""The format of a host's hook events and replies. A host ignores a malformed reply, and uses the raw result."""

import json
import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple

from jetd.hooks.relay import PROMPT_TIMEOUT_SECONDS, RESULT_TIMEOUT_SECONDS

# "delegation": the agent gives a subagent its prompt. "skill": the agent has loaded a skill itself.
type EventKind = Literal["start", "clear", "compaction", "prompt", "delegation", "skill", "result"]

_EVENT_KINDS: dict[str, EventKind] = {
    **dict.fromkeys(("SessionStart", "sessionStart"), "start"),
    **dict.fromkeys(("PreCompact", "PostCompact", "PreCompress", "preCompact"), "compaction"),
    **dict.fromkeys(("UserPromptSubmit", "BeforeAgent", "beforeSubmitPrompt"), "prompt"),
    **dict.fromkeys(("PostToolUse", "PostToolUseFailure", "AfterTool", "postToolUse", "postToolUseFailure"), "result"),
}
_START_SOURCES: dict[str, EventKind] = {"compact": "compaction", "clear": "clear"}
# `jetd mcp` has screened the results of these tools.
JETD_TOOLS = (
    *("find_capabilities", "load_skill", "filter_passages", "read_result"),
    *("call_tool", "call_read_only_tool", "call_allowed_tool"),
)
SLASH_COMMAND = re.compile(r"\A\s*/([\w.:-]+)(?!\S)")
BINARY_PLACEHOLDER = "[binary content left out]"
_MAX_SKILL_NAME_CHARS = 200
_MAX_INVOKED_SKILLS = 100


class Event(NamedTuple):
    kind: EventKind
    # The host's own name for the event.
    name: str
    payload: Mapping[str, Any]
    # The hook process's variables. An event that the daemon handles must not read os.environ.
    environment: Mapping[str, str]
    session: str = ""
    # Names a subagent, which has a history of its own.
    agent: str = ""
    cwd: str = ""
    transcript: str = ""
    prompt: str = ""
    tool: str = ""
    arguments: Any = None
    result: Any = None
    # The names of the skills that this event puts in the history without jetd.
    loaded_skills: tuple[str, ...] = ()
    # The payload could not be parsed, so only `name` and `tool` are known.
    is_unreadable: bool = False

    @property
    def timeout(self) -> float:
        return RESULT_TIMEOUT_SECONDS if self.kind == "result" else PROMPT_TIMEOUT_SECONDS


class Outcome(NamedTuple):
    # For the agent.
    context: str = ""
    # For the user.
    notice: str = ""
    # What replaces the result, in the shape of Event.result; None keeps it.
    result: Any = None


class HookProtocol:
    """The format that most editors have adopted from Claude Code. A subclass overrides what its host does otherwise."""

    host: str
    # The events to install, each with a regular expression for tool names. An empty one matches every tool.
    event_matchers: Mapping[str, str] = {}
    # Claude Code and Cursor take 10,000 characters, and Codex 2,500 tokens of four bytes.
    max_context_bytes = 9000
    # The size at which the host cuts a result; 0 means no known limit.
    max_result_chars = 0
    max_result_bytes = 0
    # The host can replace a result only with an error.
    replaces_with_error = False
    # Results of these tools are public. Every other result is private.
    web_tools: tuple[str, ...] = ("WebFetch", "WebSearch")
    # For a host that reports every tool's result: the tools to screen.
    screened_tools: re.Pattern[str] | None = None
    # What the host puts before the name of a tool of `jetd mcp`.
    jetd_tool_prefix = "mcp__jetd__"
    # The host's own skill loader, and its tool for reading files.
    skill_tool = ""
    read_tool = ""
    # Captures the name of each skill that the host adds to a prompt itself.
    invocation_pattern: re.Pattern[str] | None = None
    # Moves the host's configuration directory.
    home_variable = ""
    # In a line of the transcript: a compaction that has no event, and the directory name of a skill that was read.
    compaction_mark = b""
    skill_read_pattern: re.Pattern[bytes] | None = None

    def parse_event(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event | None:
        """Return the event in `payload`; None if jetd does not handle it."""
        if (kind := self.get_event_kind(payload)) is None:
            return None
        event = Event(
            kind,
            get_string(payload, "hook_event_name"),
            payload,
            environment,
            session=get_string(payload, "session_id", "conversation_id", "sessionId"),
            agent=get_string(payload, "agent_id"),
            cwd=self.get_cwd(payload) or environment.get("PWD", ""),
            transcript=get_string(payload, "transcript_path"),
            prompt=get_string(payload, "prompt"),
            tool=get_string(payload, "tool_name"),
            arguments=payload.get("tool_input"),
        )
        if kind == "prompt":
            return event._replace(loaded_skills=_limit_names(self.find_invoked_skills(event)))
        if kind != "result":
            return event
        event = event._replace(result=self.get_result(payload))
        if self.should_screen(event):
            return event
        names = () if self.has_failed(event) else _limit_names([self._find_loaded_skill(event)])
        return event._replace(kind="skill", loaded_skills=names) if names else None

    def get_event_kind(self, payload: Mapping[str, Any]) -> EventKind | None:
        kind = _EVENT_KINDS.get(get_string(payload, "hook_event_name"))
        return _START_SOURCES.get(get_string(payload, "source"), kind) if kind == "start" else kind

    def get_cwd(self, payload: Mapping[str, Any]) -> str:
        return get_string(payload, "cwd")

    def get_result(self, payload: Mapping[str, Any]) -> Any:
        return payload.get("tool_response", payload.get("error"))

    def get_server(self, event: Event) -> str:
        """Return the MCP server of a result, for a host that reports it apart from the tool's name."""
        return ""

    def find_invoked_skills(self, event: Event) -> list[str]:
        return self.invocation_pattern.findall(event.prompt) if self.invocation_pattern else []

    def auto_approves(self, event: Event) -> bool:
        """Return whether the host runs every tool without asking, and so needs no consent to load a skill."""
        return False

    def find_transcript_skills(self, line: bytes) -> list[str]:
        """Return the names of the skills whose bodies entered the history in `line` of the transcript."""
        names = self.skill_read_pattern.findall(line) if self.skill_read_pattern and b"SKILL.md" in line else ()
        return [name.decode(errors="replace") for name in names]

    def is_jetd_tool(self, event: Event) -> bool:
        prefix = self.jetd_tool_prefix
        return event.tool.startswith(prefix) and event.tool.removeprefix(prefix) in JETD_TOOLS

    def should_screen(self, event: Event) -> bool:
        if self.is_jetd_tool(event) or (event.tool and event.tool in (self.skill_tool, self.read_tool)):
            return False
        return self.screened_tools is None or bool(self.screened_tools.fullmatch(event.tool))

    def has_failed(self, event: Event) -> bool:
        return event.name.endswith("Failure") or (isinstance(event.result, dict) and bool(event.result.get("isError")))

    def _find_loaded_skill(self, event: Event) -> str:
        if event.tool == self.read_tool:
            file = PurePath(get_string(event.arguments, "file_path", "filePath", "path"))
            return file.parent.name if file.name == "SKILL.md" else ""
        is_loader = event.tool in (self.skill_tool, f"{self.jetd_tool_prefix}load_skill")
        # With `file`, load_skill returns a bundled file and not the body.
        loads_body = is_loader and not get_string(event.arguments, "file")
        return get_string(event.arguments, "skill", "name").removeprefix("/") if loads_body else ""

    def find_saved_result(self, event: Event) -> Path | None:
        """Return the file in which the host saved this result before the hook ran, if it is one of the host's own."""
        return None

    def can_replace(self, event: Event) -> bool:
        return not event.name.endswith("Failure")

    def can_prune(self, event: Event) -> bool:
        """Return whether replacing the result loses nothing but the text that is omitted."""
        return self.can_replace(event) and not self.replaces_with_error

    def can_notify(self, event: Event) -> bool:
        """Return whether the host shows the user the notice in a reply to `event`."""
        return True

    def create_text_result(self, event: Event, text: str) -> Any:
        """Return a replacement for the result that holds only `text`."""
        return [{"type": "text", "text": text}] if isinstance(event.result, list) else text

    def format_reply(self, event: Event, outcome: Outcome) -> dict[str, Any]:
        fields = drop_empty_fields(additionalContext=outcome.context, updatedToolOutput=outcome.result)
        return drop_empty_fields(
            hookSpecificOutput={"hookEventName": event.name, **fields} if fields else None, systemMessage=outcome.notice
        )


class ErrorReplacingHookProtocol(HookProtocol):
    """The format of a host that can replace a result only with an error message."""

    replaces_with_error = True
    # The value of `decision` that makes the result an error.
    decision: str

    def format_reply(self, event: Event, outcome: Outcome) -> dict[str, Any]:
        if outcome.result is None:
            return super().format_reply(event, outcome)
        reason = f"{convert_to_text(outcome.result)}\n\nThe tool did run. {outcome.context}".rstrip()
        return drop_empty_fields(decision=self.decision, reason=reason, systemMessage=outcome.notice)


def get_string(fields: object, *names: str) -> str:
    """Return the first of the `names` members of `fields` that is a non-empty string, or an empty string."""
    values = (fields.get(name) for name in names) if isinstance(fields, Mapping) else ()
    return next((value for value in values if value and isinstance(value, str)), "")


def drop_empty_fields(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, "")}


def resolve_saved_file(path: str, directory: str | Path) -> Path | None:
    """Return the real path of `path` if it is a regular file under `directory`. A server can forge `path`."""
    try:
        file = Path(path).resolve(strict=True)
        return file if file.is_file() and file.is_relative_to(Path(directory).resolve()) else None
    except OSError, ValueError:
        return None


def convert_to_text(result: Any) -> str:
    """Return the text of MCP content or Gemini parts, and anything else as JSON."""
    match result:
        case str(text) | {"text": str(text)}:
            return text
        case {"type": "image" | "audio"} | {"inlineData": _} | {"resource": {"blob": _}}:
            return BINARY_PLACEHOLDER
        case {"content": list(blocks)}:
            structured = result.get("structuredContent")
            return convert_to_text(blocks) + (f"\n{json.dumps(structured, ensure_ascii=False)}" if structured else "")
        case [*parts]:
            return "\n".join(map(convert_to_text, parts))
    return json.dumps(result, ensure_ascii=False)


def _limit_names(names: list[str]) -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(names) if 0 < len(name) <= _MAX_SKILL_NAME_CHARS)[:_MAX_INVOKED_SKILLS]
