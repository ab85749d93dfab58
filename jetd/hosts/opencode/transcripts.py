"""Read OpenCode's transcripts: one SQLite database of sessions, messages and their parts."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from jetd.report import events
from jetd.report.reading import (
    ReadLog,
    extract_text,
    find_injection,
    get_count,
    open_database,
    parse_arguments,
    parse_record,
    parse_time,
)
from jetd.skills.context import HostContext


def _find_files(context: HostContext) -> list[Path]:
    return list(context.get_directory("XDG_DATA_HOME", ".local/share").glob("opencode/opencode*.db"))


def _read_events(path: Path, log: ReadLog) -> Iterator[events.Event]:
    with open_database(path) as database:
        for row in database.execute("SELECT * FROM session ORDER BY time_created"):
            session = dict(row)
            yield events.SessionStart(str(session.get("parent_id") or session["id"]), str(session.get("directory", "")))
            query = "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY time_created, id"
            for message in database.execute(query, [session["id"]]):
                yield from log.translate_record(path, message["id"], _translate_message(database, message))


def _translate_message(database: sqlite3.Connection, row: sqlite3.Row) -> Iterator[events.Event]:
    message = parse_record(row["data"])
    query = "SELECT data FROM part WHERE message_id = ? ORDER BY id"
    parts = [parse_record(data) for (data,) in database.execute(query, [row["id"]])]
    # A fork copies messages under new ids, and keeps the times in their data.
    times = message.get("time", {})
    event_id = (times["created"], times["completed"], message.get("tokens")) if "completed" in times else row["id"]
    time = parse_time(times.get("created", row["time_created"]), 0.001)
    if message["role"] == "user":
        if text := extract_text([part for part in parts if part["type"] == "text" and not part.get("synthetic")]):
            yield events.Prompt(event_id, time, text)
        yield from find_injection(event_id, extract_text([part for part in parts if part.get("synthetic")]))
        return
    tokens = message.get("tokens") or {}
    cache, output = tokens.get("cache", {}), get_count(tokens, "output") + get_count(tokens, "reasoning")
    request = events.Request(
        event_id, time, get_count(tokens, "input"), get_count(cache, "read"), get_count(cache, "write"), output
    )
    if request.input or request.output:
        yield request._replace(kind="aside") if message.get("summary") else request
    if message.get("summary"):
        yield events.Compaction()
    for index, part in enumerate(parts):
        if part["type"] == "tool":
            state = part["state"]
            result = extract_text(state.get("output") or state.get("error"))
            yield events.ToolUse((event_id, index), str(part["tool"]), parse_arguments(state.get("input")), result)


TRANSCRIPT_FORMAT = events.TranscriptFormat(_find_files, _read_events, "", "_", lists_skills_in_history=False)
