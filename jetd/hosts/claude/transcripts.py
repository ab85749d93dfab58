"""Read Claude Code's transcripts: one JSON Lines file for each session and for each subagent."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jetd.report import events
from jetd.report.reading import (
    ReadLog,
    extract_text,
    find_injection,
    get_count,
    parse_arguments,
    parse_time,
    read_json_lines,
)
from jetd.skills.context import HostContext

_COMMAND = re.compile(r"<command-name>/?([^<]{1,200})</command-name>")
_COMMAND_ARGUMENTS = re.compile(r"<command-args>(.*)</command-args>", re.DOTALL)
_DESCRIBED_SKILL = re.compile(r"^- (\S+)(?: \([^)\n]*\))?: ", re.MULTILINE)


def _find_files(context: HostContext) -> list[Path]:
    projects = context.get_directory("CLAUDE_CONFIG_DIR", ".claude") / "projects"
    # A .record file holds the calls that are outside the conversation, such as a compaction's.
    return [file for file in projects.rglob("*.jsonl*") if file.name.endswith((".jsonl", ".jsonl.record"))]


class _Translator:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._has_started = False
        self._pending_calls: dict[str, tuple[str, dict[str, Any]]] = {}

    def translate_record(self, record: Any) -> list[events.Event]:
        match record.get("type"):
            case "assistant":
                translated = list(self._translate_response(record))
            case "user":
                translated = list(self._translate_user_message(record))
            case "attachment":
                translated = list(_translate_attachment(record, record["attachment"]))
            case "system" if record.get("subtype") == "compact_boundary":
                translated = [events.Compaction()]
            case _:
                return []
        if not self._has_started:
            self._has_started = True
            session = record.get("sessionId") or self._path.stem
            translated.insert(0, events.SessionStart(str(session), str(record.get("cwd", ""))))
        return translated

    def _translate_response(self, record: Any) -> Iterator[events.Event]:
        message = record["message"]
        for block in _list_blocks(message, "tool_use"):
            self._pending_calls[block["id"]] = str(block["name"]), parse_arguments(block.get("input"))
        # Claude Code writes its own error messages as responses of the model "<synthetic>".
        if message.get("usage") and message.get("model") != "<synthetic>":
            request_id = record.get("requestId") or record.get("requestRef")
            event_id = (message["id"], request_id) if message.get("id") else record.get("uuid")
            yield _create_request(event_id, record, message["usage"])

    def _translate_user_message(self, record: Any) -> Iterator[events.Event]:
        message, event_id = record["message"], record.get("uuid")
        results = _list_blocks(message, "tool_result")
        for block in results:
            if call := self._pending_calls.pop(block["tool_use_id"], None):
                yield events.ToolUse(
                    event_id and (event_id, block["tool_use_id"]), *call, extract_text(block.get("content"))
                )
        if results or record.get("isMeta") or record.get("isCompactSummary") or record.get("isSidechain"):
            return
        text = extract_text(message["content"])
        if command := text.startswith("<command-") and _COMMAND.search(text):
            yield events.SkillUse(event_id, command[1])
            text = "".join(_COMMAND_ARGUMENTS.findall(text))
        if text and not text.startswith(("<local-command-", "[Request interrupted")):
            yield events.Prompt(event_id, parse_time(record.get("timestamp")), text)


def _list_blocks(message: Any, block_type: str) -> list[Any]:
    content = message.get("content")
    return [block for block in content if block["type"] == block_type] if isinstance(content, list) else []


def _create_request(event_id: object, record: Any, usage: Any) -> events.Request:
    keys = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
    uncached, cache_read, cache_write, output = (get_count(usage, key) for key in keys)
    return events.Request(event_id, parse_time(record.get("timestamp")), uncached, cache_read, cache_write, output)


def _translate_attachment(record: Any, attachment: Any) -> Iterator[events.Event]:
    match attachment["type"]:
        case "hook_additional_context":
            yield from find_injection(record.get("uuid"), extract_text(attachment["content"]))
        case "skill_listing" if attachment.get("isInitial", True):
            yield events.SkillList(frozenset(_DESCRIBED_SKILL.findall(attachment["content"])))
        case "deferred_tools_delta":
            yield events.ToolList({str(name): {} for name in attachment.get("addedNames", ())}, is_deferred=True)
        case "model_call" if usage := attachment.get("came", {}).get("usage"):
            yield _create_request(record.get("uuid"), record, usage)._replace(kind="aside")


def _read_events(path: Path, log: ReadLog) -> Iterator[events.Event]:
    return read_json_lines(path, log, _Translator(path).translate_record)


TRANSCRIPT_FORMAT = events.TranscriptFormat(_find_files, _read_events)
