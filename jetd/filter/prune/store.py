"""The originals of pruned results, in bounded memory."""

import secrets
import sys
import threading
from dataclasses import dataclass, field

import cachetools

from jetd.filter.prune.content import Part
from jetd.filter.prune.original import Original
from jetd.v1 import jetd_pb2 as pb

_CAPACITY_BYTES = 24 * 2**20
_PINNED_CAPACITY_BYTES = 16 * 2**20
_PINNED_SECONDS = 12 * 3600
_ENTRY_OVERHEAD_BYTES = 4000


@dataclass(eq=False)
class StoredResult:
    parts: list[Part]
    # The fields that decide how the original is screened, `private` among them.
    screen_request: pb.ScreenRequest
    # The default limits of a read by query, and of a page.
    max_chars: int
    page_chars: int
    # The end of each omitted span, by its start.
    gap_ends: dict[int, int] = field(default_factory=dict)
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    # Serialises the reads of this result, which update its parsed form.
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def byte_count(self) -> int:
        return _ENTRY_OVERHEAD_BYTES + sum(sys.getsizeof(part.text) for part in self.parts)


class ResultStore:
    """A thread-safe store. A pinned result is never evicted before it expires."""

    def __init__(
        self, capacity_bytes: int = _CAPACITY_BYTES, pinned_capacity_bytes: int = _PINNED_CAPACITY_BYTES
    ) -> None:
        # A result larger than the capacity is kept as the only entry.
        self._evictable = cachetools.LRUCache[str, StoredResult](
            capacity_bytes, lambda result: min(result.byte_count, capacity_bytes)
        )
        self._pinned: cachetools.TTLCache[str, StoredResult] = cachetools.TTLCache(
            pinned_capacity_bytes, _PINNED_SECONDS, getsizeof=lambda result: result.byte_count
        )
        self._last_parsed: tuple[str, int, Original] | None = None
        self._lock = threading.Lock()

    def add_result(self, result: StoredResult) -> None:
        with self._lock:
            if result.id not in self._pinned:
                self._evictable[result.id] = result

    def pin_result(self, result: StoredResult) -> bool:
        """Store `result` if that evicts nothing, and return whether it did."""
        with self._lock:
            has_room = self._pinned.currsize + result.byte_count <= self._pinned.maxsize
            if has_room:
                self._pinned[result.id] = result
            return has_room

    def get_result(self, result_id: str) -> StoredResult | None:
        with self._lock:
            return self._pinned.get(result_id) or self._evictable.get(result_id)

    def parse_result(self, result: StoredResult, max_leaf_chars: int) -> Original:
        """Parse `result`. The last one stays parsed and screened, because its next page is the likeliest request."""
        parsed = self._last_parsed
        if not parsed or parsed[:2] != (result.id, max_leaf_chars):
            parsed = self._last_parsed = result.id, max_leaf_chars, Original(result.parts, max_leaf_chars)
        return parsed[2]
