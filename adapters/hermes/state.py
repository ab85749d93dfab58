"""What jetd has added to one conversation's requests.

Hermes builds each request from its own history and stores none of a plugin's edits, so the plugin repeats them from
this state, also after a resume. It holds names, skill bodies and hashes, and no text of the user or the model.
"""

import hashlib
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Self, TypedDict

from .files import get_data_directory, read_state_file, write_state_file

_MAX_STORED_SESSIONS = 500


class Note(TypedDict):
    """Text that is appended to the message that `anchor` names. `topics` are its delivered ids."""

    anchor: str
    text: str
    topics: list[str]


@dataclass
class SessionState:
    open: list[str] = field(default_factory=list)
    # The tools that the model has been sent, in order. Removing or moving one invalidates the prompt cache.
    declared: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    # Hermes's skill index stays in the system prompt, because a step was not routed.
    keeps_index: bool = False
    # A message that may hold tool output has been routed, so nothing more is sent to a provider.
    private: bool = False
    # The last message of the previous request, and its index. A compaction lowers that index.
    last_anchor: str = ""
    last_index: int = 0

    @classmethod
    def load(cls, key: str) -> Self:
        try:
            stored = read_state_file(_get_path(key))
        except (OSError, ValueError):
            # Starting again costs one miss of the prompt cache.
            return cls()
        return cls(**{item.name: stored[item.name] for item in fields(cls) if item.name in stored})

    def save(self, key: str) -> None:
        path = _get_path(key)
        if not path.exists():
            newest_first = sorted(path.parent.glob("*.json"), key=lambda other: -other.stat().st_mtime)
            for expired in newest_first[_MAX_STORED_SESSIONS:]:
                expired.unlink(missing_ok=True)
        write_state_file(path, asdict(self))

    @property
    def delivered_ids(self) -> list[str]:
        return [id_ for note in self.notes for id_ in note["topics"]]


def _get_path(key: str) -> Path:
    digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:24]
    return get_data_directory() / "conversations" / f"{digest}.json"
