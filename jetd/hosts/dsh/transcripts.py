"""Read dsh's transcripts: one compressed event log for each session."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jetd.report import events
from jetd.report.reading import ReadLog, extract_text, get_count, parse_arguments, parse_time, read_json_lines
from jetd.skills.context import HostContext


def _find_files(context: HostContext) -> list[Path]:
    return list(context.get_directory("DSH_HOME", ".dsh").glob("sessions/*/*/session*.jsonl*"))


class _Translator:
    def __init__(self, path: Path) -> None:
        self._session = path.parent.name
        self._has_started = False
        self._pending_calls: dict[str, tuple[str, dict[str, Any]]] = {}

    def translate_record(self, record: Any) -> list[events.Event]:
        translated = list(
            self._translate_event(record["type"], record.get("data"), parse_time(record.get("time"), 0.001))
        )
        if not self._has_started:
            self._has_started = True
            session = record.get("parentSession") if record.get("origin") == "subagent" else record.get("id")
            translated.insert(0, events.SessionStart(str(session or self._session), str(record.get("cwd", ""))))
        return translated

    def _translate_event(self, event_type: str, data: Any, time: float) -> Iterator[events.Event]:
        match event_type:
            case "user/message":
                yield from _translate_user_message(data, time)
            case "request/header":
                yield events.ToolList({str(tool["name"]): tool for tool in data["header"].get("tools", ())})
            case "assistant/message" if data.get("usage"):
                yield _create_request(data["message"].get("id"), time, data["usage"])
            case "tool/call":
                self._pending_calls[data["callId"]] = str(data["name"]), parse_arguments(data.get("arguments"))
            case "tool/result" if call := self._pending_calls.pop(data["message"]["source"]["callId"], None):
                yield events.ToolUse(data["message"].get("id"), *call, extract_text(data["message"]["content"]))
            case "compaction/summary":
                if data.get("usage"):
                    # The request for a summary has the conversation's own tools and history.
                    yield _create_request(data.get("compactionId"), time, data["usage"])
                yield events.Compaction()


def _translate_user_message(message: Any, time: float) -> Iterator[events.Event]:
    event_id, source = message.get("id"), message["source"]
    match source["kind"]:
        case "user":
            yield events.Prompt(event_id, time, extract_text(message["content"]))
        case "jetd":
            yield events.Injection(event_id, extract_text(message["content"]))
        case "skill-catalog":
            yield events.SkillList(frozenset(str(entry["name"]) for entry in source.get("entries", ())))
        case "skill-invocation":
            yield events.SkillUse(event_id, str(source.get("name")))


def _create_request(event_id: object, time: float, usage: Any) -> events.Request:
    keys = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")
    uncached, cache_read, cache_write, output = (get_count(usage, key) for key in keys)
    return events.Request(event_id, time, uncached, cache_read, cache_write, output)


def _read_events(path: Path, log: ReadLog) -> Iterator[events.Event]:
    return read_json_lines(path, log, _Translator(path).translate_record)


TRANSCRIPT_FORMAT = events.TranscriptFormat(_find_files, _read_events)
