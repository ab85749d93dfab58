"""Recently withheld text, held only in memory, which the user can inspect and allow."""

from jetd.cache import LRUCache
from jetd.daemon.allowlist import ID_CHARS, MAX_FINGERPRINTED_CHARS, Allowlist, compute_digest
from jetd.daemon.choices import ChoicesFile
from jetd.daemon.clock import now
from jetd.errors import BadInput
from jetd.v1 import jetd_pb2 as pb

MAX_RECORDED_TEXTS = 100
_MAX_SOURCE_CHARS = 300


class WithheldTextLog:
    def __init__(self, choices: ChoicesFile) -> None:
        self.allowlist = Allowlist(choices)
        self._texts: LRUCache[str, pb.WithheldText] = LRUCache(MAX_RECORDED_TEXTS)

    def allows(self, text: str) -> bool:
        return self.allowlist.contains_text(text)

    def record(self, text: str, reason: str, source: str, host: str) -> None:
        digest = compute_digest(text)
        entry = pb.WithheldText(
            id=digest[:ID_CHARS],
            text=text if len(text) <= MAX_FINGERPRINTED_CHARS else text[:MAX_FINGERPRINTED_CHARS] + "…",
            reason=reason,
            source=source[:_MAX_SOURCE_CHARS],
            host=host,
            time=now(),
        )
        self._texts.put(digest, entry)

    def list_texts(self) -> list[pb.WithheldText]:
        return [entry for _, entry in self._texts.items()]

    def allow_text(self, text_id: str) -> None:
        for digest, entry in self._texts.items():
            if entry.id == text_id:
                return self.allowlist.add_text(digest, entry.text)
        raise BadInput("no recently withheld text has that id")
