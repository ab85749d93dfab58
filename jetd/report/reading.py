"""Read JSON Lines and SQLite transcripts without changing them, and log the records that cannot be parsed."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from jetd.report.events import Event, Injection
from jetd.route.messages import PREFIX

MAX_RECORD_BYTES = 64 * 2**20
_MAX_LOGGED_RECORDS = 100
_PROGRESS_STEP_BYTES = 4 * 2**20
# 2200-01-01. A later time is in another unit, or damaged.
_MAX_TIME = 7_258_118_400
FILE_ERRORS = (OSError, EOFError, sqlite3.Error, zstd.ZstdError)
_RECORD_ERRORS = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)


class ReadLog:
    """Collect skipped records. `on_progress` receives the count of bytes read from the current file."""

    def __init__(self, on_progress: Callable[[int], None] = lambda byte_count: None) -> None:
        self.on_progress = on_progress
        self.skipped: list[dict[str, str]] = []
        self.skipped_count = 0

    def skip_record(self, path: Path, record: object, reason: str) -> None:
        self.skipped_count += 1
        if len(self.skipped) < _MAX_LOGGED_RECORDS:
            self.skipped.append({"path": str(path), "record": str(record), "reason": reason})

    def translate_record(self, path: Path, record: object, events: Iterable[Event]) -> list[Event]:
        """Return all of the lazy `events`, or none if computing one fails. The reason quotes no content."""
        try:
            return list(events)
        except _RECORD_ERRORS as error:
            is_syntax = isinstance(error, json.JSONDecodeError | UnicodeDecodeError)
            self.skip_record(path, record, "it is not valid JSON" if is_syntax else "a field is missing or invalid")
            return []


def read_json_lines(path: Path, log: ReadLog, translate: Callable[[Any], Iterable[Event]]) -> Iterator[Event]:
    def translate_line(line: bytes) -> Iterator[Event]:
        yield from translate(parse_record(line))

    with zstd.open(path) if path.suffix in (".zst", ".zstd") else path.open("rb") as file:
        line_number = byte_count = reported_count = 0
        while line := file.readline(MAX_RECORD_BYTES):
            line_number += 1
            byte_count += len(line)
            if len(line) == MAX_RECORD_BYTES:
                log.skip_record(path, line_number, f"it is longer than {MAX_RECORD_BYTES:,} bytes")
                while line and not line.endswith(b"\n"):
                    line = file.readline(_PROGRESS_STEP_BYTES)
            elif not line.isspace():
                yield from log.translate_record(path, line_number, translate_line(line))
            if byte_count - reported_count > _PROGRESS_STEP_BYTES:
                log.on_progress(reported_count := byte_count)


def parse_record(data: bytes | str) -> Any:
    try:
        return from_json(data, cache_strings="keys")
    except ValueError:
        # The slower parser also accepts the unpaired surrogates that JavaScript writes when it cuts a string.
        return json.loads(data)


@contextmanager
def open_database(path: Path) -> Iterator[sqlite3.Connection]:
    # Even a read-only connection would create the write-ahead log of a database that has none.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        connection.text_factory = lambda data: data.decode(errors="replace")
        yield connection


def get_count(usage: Any, key: str) -> int:
    """Return a token count; 0 if it is absent. Raise ValueError if it is not a count."""
    value = usage.get(key) or 0
    if type(value) is not int or not 0 <= value < 2**48:
        raise ValueError(f"{key} is not a count")
    return value


def parse_time(value: str | float | None, unit_seconds: float = 1) -> float:
    """Return the Unix time of an ISO date, or of a number of units; 0 if `value` is absent."""
    seconds = datetime.fromisoformat(value).timestamp() if isinstance(value, str) else (value or 0) * unit_seconds
    if not 0 <= seconds < _MAX_TIME:
        raise ValueError("the time is out of range")
    return seconds


def extract_text(content: object) -> str:
    """Return the text in a string, a content block or a list of either. Images have none."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(extract_text, content)))
    if isinstance(content, dict):
        return extract_text(content.get("text"))
    return content if isinstance(content, str) else ""


def parse_arguments(arguments: object) -> dict[str, Any]:
    """Return a tool call's arguments. A model can write invalid ones, which is no fault of the record."""
    try:
        value = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        value = {"input": arguments}
    return value if isinstance(value, dict) else {}


def find_injection(event_id: object, text: str) -> list[Event]:
    """Return the part of a hook's context `text` that jetd wrote, if there is one."""
    start = text.find(PREFIX)
    return [Injection(event_id, text[start:])] if start >= 0 else []
