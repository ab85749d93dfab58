"""Read Gemini CLI's transcripts: one file for each session, which repeats a message whenever that changes."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from jetd.report import events
from jetd.report.reading import (
    MAX_RECORD_BYTES,
    ReadLog,
    extract_text,
    find_injection,
    get_count,
    parse_arguments,
    parse_record,
    parse_time,
    read_json_lines,
)
from jetd.skills.context import HostContext


def _find_files(context: HostContext) -> list[Path]:
    return list(context.get_directory("GEMINI_CLI_HOME", ".").glob(".gemini/tmp/*/chats/**/*.json*"))


class _Translator:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._has_started = False
        self._seen_ids: set[object] = set()

    def translate_record(self, record: Any) -> list[events.Event]:
        # Older versions store the whole session as one object.
        messages = record.get("messages") or record.get("$set", {}).get("messages") or [record]
        translated = [event for message in messages for event in self._translate_message(message)]
        if not self._has_started:
            self._has_started = True
            translated.insert(0, events.SessionStart(str(record.get("sessionId", self._path.stem)), self._read_cwd()))
        return translated

    def translate_file(self) -> Iterator[events.Event]:
        yield from self.translate_record(parse_record(self._path.read_bytes()))

    def _read_cwd(self) -> str:
        with suppress(OSError, ValueError):
            return (self._path.parents[1] / ".project_root").read_text(encoding="utf-8").strip()
        return ""

    def _is_new(self, event_id: object) -> bool:
        is_new = event_id is None or event_id not in self._seen_ids
        self._seen_ids.add(event_id)
        return is_new

    def _translate_message(self, message: Any) -> Iterator[events.Event]:
        event_id, time = message.get("id"), parse_time(message.get("timestamp"))
        if message.get("type") == "user" and self._is_new(event_id):
            text, _, hook_context = extract_text(message.get("content")).partition("<hook_context>")
            if "<state_snapshot>" in text[:100]:
                yield events.Compaction()
            elif text and not text.startswith("<session_context>"):
                yield events.Prompt(event_id, time, text)
            yield from find_injection(event_id, hook_context)
        elif message.get("type") == "gemini":
            if tokens := message.get("tokens"):
                cached = get_count(tokens, "cached")
                uncached = max(get_count(tokens, "input") - cached, 0) + get_count(tokens, "tool")
                output = get_count(tokens, "output") + get_count(tokens, "thoughts")
                yield events.Request(event_id, time, uncached, cached, 0, output)
            for call in message.get("toolCalls") or ():
                if call.get("result") and self._is_new(call_id := (event_id, call.get("id"))):
                    responses = (part.get("functionResponse", {}).get("response", {}) for part in call["result"])
                    result = extract_text([text for response in responses for text in response.values()])
                    yield events.ToolUse(call_id, str(call["name"]), parse_arguments(call.get("args")), result)


def _read_events(path: Path, log: ReadLog) -> Iterator[events.Event]:
    translator = _Translator(path)
    if path.suffix == ".jsonl":
        yield from read_json_lines(path, log, translator.translate_record)
    elif path.stat().st_size > MAX_RECORD_BYTES:
        log.skip_record(path, 1, f"it is longer than {MAX_RECORD_BYTES:,} bytes")
    elif path.suffix == ".json":
        yield from log.translate_record(path, 1, translator.translate_file())


TRANSCRIPT_FORMAT = events.TranscriptFormat(_find_files, _read_events, "mcp_", "_", lists_skills_in_history=False)
