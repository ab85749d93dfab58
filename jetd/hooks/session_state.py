"""Store what one conversation has been sent. The state is on disk, so it outlives both the hook and the daemon."""

import contextlib
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jetd import paths
from jetd.errors import JetdError
from jetd.files import read_state_file, write_state_file
from jetd.hooks.protocol import HookProtocol

_RETENTION_SECONDS = 30 * 24 * 3600
_MAX_NAME_CHARS = 200
_LIST_FIELDS = ("open", "delivered", "called", "notices")


def get_state_file(host: str, session: str) -> Path:
    """Return a path in the directory whose files are removed after 30 days."""
    name = quote(f"{host}-{session}", safe="", errors="replace")[:_MAX_NAME_CHARS]
    return paths.get_state_dir() / "conversations" / f"{name}.json"


class SessionState:
    """Losing the file costs at most a skill that is sent twice, so a failure to read or write it is no error."""

    # As in RouteRequest and AgentContext. `called` holds what the daemon has not been told yet.
    open: list[str]
    delivered: list[str]
    called: list[str]
    # Lines for the user that wait for an event at which the host shows them.
    notices: list[str]

    def __init__(self, host: str, session: str) -> None:
        self._file = get_state_file(host, session) if session else None
        stored: dict[str, Any] = {}
        with contextlib.suppress(JetdError):
            stored = read_state_file(self._file) if self._file else {}
        for field in _LIST_FIELDS:
            setattr(self, field, _get_strings(stored, field))
        # Version 0.1 stored these two in place of `delivered`.
        self.delivered += [
            *_get_strings(stored, "sent"),
            *(f"suggested:{id_}" for id_ in _get_strings(stored, "suggested")),
        ]
        # The history was compacted, and the daemon has not been told yet.
        self.is_compacted = bool(stored.get("compacted"))
        # Whether the history has the host's own skill list. None until the next prompt finds out.
        self.lists_skills: bool | None = stored.get("lists_skills")
        offset = stored.get("transcript_read")
        self._transcript_offset = offset if isinstance(offset, int) and offset > 0 else 0
        self._saved_fields = self._get_fields()

    def record_loaded_skills(self, names: Iterable[str]) -> None:
        ids = [f"skill:{name}" for name in names]
        self.delivered += ids
        self.called += ids

    def record_compaction(self) -> None:
        self.delivered, self.is_compacted, self.lists_skills = [], True, None

    def read_transcript(self, transcript: str, protocol: HookProtocol) -> None:
        """Record the compactions and loaded skills in the lines that were appended since the last call."""
        mark = protocol.compaction_mark
        if not (mark or protocol.skill_read_pattern) or not Path(transcript).is_file():
            return
        with contextlib.suppress(OSError), Path(transcript).open("rb") as file:
            file.seek(self._transcript_offset)
            for line in file:
                if mark and mark in line:
                    self.record_compaction()
                else:
                    self.record_loaded_skills(protocol.find_transcript_skills(line))
            self._transcript_offset = file.seek(0, 2)

    def _get_fields(self) -> dict[str, Any]:
        lists = {field: list(dict.fromkeys(getattr(self, field))) for field in _LIST_FIELDS}
        flags = {"compacted": self.is_compacted, "lists_skills": self.lists_skills}
        return {**lists, **flags, "transcript_read": self._transcript_offset}

    def save(self) -> None:
        if self._file is None or (fields := self._get_fields()) == self._saved_fields:
            return
        with contextlib.suppress(OSError):
            is_new = not self._file.exists()
            write_state_file(self._file, fields)
            if is_new:
                _remove_expired_files(self._file.parent)


def _get_strings(stored: dict[str, Any], field: str) -> list[str]:
    items = stored.get(field)
    return [item for item in items if isinstance(item, str)] if isinstance(items, list | dict) else []


def _remove_expired_files(directory: Path) -> None:
    for file in directory.iterdir():
        if time.time() - file.stat().st_mtime > _RETENTION_SECONDS:
            file.unlink()
