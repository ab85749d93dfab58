"""Read Hermes's transcripts: one SQLite database for each profile.

Hermes stores usage only for each session, so the single requests are estimated from the messages. It stores nothing
that a plugin adds, so jetd's messages come from the plugin's own state.
"""

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from jetd.errors import JetdError
from jetd.files import read_state_file
from jetd.report import events
from jetd.report.reading import (
    ReadLog,
    extract_text,
    get_count,
    open_database,
    parse_arguments,
    parse_record,
    parse_time,
)
from jetd.skills.context import HostContext, get_nested_value

_COMPACTION_PREFIX = "[CONTEXT COMPACTION"


def _find_files(context: HostContext) -> list[Path]:
    home = context.get_directory("HERMES_HOME", ".hermes")
    return [home / "state.db", *home.glob("profiles/*/state.db")]


def _list_servers(context: HostContext) -> list[str]:
    settings = context.read_settings(context.get_directory("HERMES_HOME", ".hermes") / "config.yaml")
    return list(map(str, get_nested_value(settings, "mcp_servers", dict)))


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _read_plugin_state(profile: Path, session: str) -> dict[str, Any]:
    with suppress(JetdError):
        return read_state_file(profile / "jetd-plugin/conversations" / f"{_hash_text(session)[:24]}.json")
    return {}


def _read_events(path: Path, log: ReadLog) -> Iterator[events.Event]:
    with open_database(path) as database:
        for session in map(dict, database.execute("SELECT * FROM sessions ORDER BY started_at")):
            yield from log.translate_record(path, session["id"], _translate_session(database, session, path, log))


def _translate_session(database: sqlite3.Connection, session: Any, path: Path, log: ReadLog) -> Iterator[events.Event]:
    state = _read_plugin_state(path.parent, session["id"])
    yield events.SessionStart(session.get("parent_session_id") or session["id"], session.get("cwd") or "", bool(state))
    if state:
        yield events.ToolList({str(name): {} for name in state.get("declared", ())})
    if state.get("keeps_index"):
        lines = (session.get("system_prompt") or "").split("\n")
        yield events.SkillList(frozenset(line[6:].partition(": ")[0] for line in lines if line.startswith("    - ")))
    translator = _Translator(state)
    translated: list[events.Event] = []
    for row in database.execute("SELECT * FROM messages WHERE session_id = ? ORDER BY id", [session["id"]]):
        translated += log.translate_record(path, f"message {row['id']}", translator.translate_message(dict(row)))
    estimates = [event for event in translated if isinstance(event, events.Request)]
    keys = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
    uncached, cache_read, cache_write, output = (get_count(session, key) for key in keys)
    time = estimates[-1].time if estimates else parse_time(session["started_at"])
    request_count = get_count(session, "api_call_count") or len(estimates)
    total = events.Request(None, time, uncached, cache_read, cache_write, output, "aside", request_count)
    # What the messages do not explain is the system prompt and the tools.
    base_tokens = max(total.input - sum(request.input for request in estimates), 0) // max(len(estimates), 1)
    previous_input = 0
    for event in translated:
        if isinstance(event, events.Request):
            size = base_tokens + event.input
            cached = min(previous_input, size) if cache_read else 0
            yield event._replace(time=time, uncached=size - cached, cache_read=cached)
            previous_input = size
        else:
            previous_input = base_tokens if isinstance(event, events.Compaction) else previous_input
            yield event
    if total.input or total.output:
        yield total


class _Translator:
    def __init__(self, state: dict[str, Any]) -> None:
        self._notes = state.get("notes", ())
        self._text_counts: Counter[str] = Counter()
        self._history_tokens = 0
        self._seen_messages: set[object] = set()
        self._pending_calls: dict[str, tuple[str, dict[str, Any]]] = {}

    def translate_message(self, message: Any) -> Iterator[events.Event]:
        text, role = extract_text(message["content"]), message["role"]
        time, digest = parse_time(message["timestamp"]), _hash_text(text)[:16]
        event_id = (time, role, digest, message.get("tool_call_id"))
        # A compaction stores the messages that it keeps again.
        is_copy = event_id in self._seen_messages
        self._seen_messages.add(event_id)
        if text.startswith(_COMPACTION_PREFIX):
            self._history_tokens = 0
            yield events.Compaction()
        elif role == "assistant" and not is_copy:
            yield events.Request(None, time, self._history_tokens, 0, 0, 0, "estimate")
            for call in parse_record(message.get("tool_calls") or "[]"):
                function = call["function"]
                self._pending_calls[call["id"]] = str(function["name"]), parse_arguments(function.get("arguments"))
        elif role == "user" and not is_copy:
            yield events.Prompt(event_id, time, text)
        elif call := self._pending_calls.pop(message.get("tool_call_id"), None):
            yield events.ToolUse(event_id, *call, text)
        if role != "assistant" and not is_copy:
            self._text_counts[digest] += 1
            anchor = f"{digest}-{self._text_counts[digest]}"
            yield from (events.Injection(None, str(note["text"])) for note in self._notes if note["anchor"] == anchor)
        self._history_tokens += len(f"{text}{message.get('tool_calls') or ''}".encode()) // 4


TRANSCRIPT_FORMAT = events.TranscriptFormat(
    _find_files, _read_events, lists_skills_in_history=False, list_servers=_list_servers
)
