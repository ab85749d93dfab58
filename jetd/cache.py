"""A bounded cache that threads can share."""

import threading
from collections.abc import Callable

import cachetools


class LRUCache[Key, Value]:
    """Evict the least recently used entries once their sizes exceed `capacity`."""

    def __init__(self, capacity: int, get_size: Callable[[Value], int] = lambda _: 1) -> None:
        # cachetools rejects an oversized entry. Capping its size keeps it, as the only entry.
        self._entries = cachetools.LRUCache[Key, Value](capacity, lambda value: min(get_size(value), capacity))
        self._lock = threading.Lock()

    def get(self, key: Key) -> Value | None:
        with self._lock:
            return self._entries.get(key)

    def put(self, key: Key, value: Value) -> None:
        with self._lock:
            # Deleting first keeps the mapping in order of writing.
            self._entries.pop(key, None)
            self._entries[key] = value

    def items(self) -> list[tuple[Key, Value]]:
        """Return the entries, most recently written first, without marking them as used."""
        with self._lock:
            return [(key, cachetools.Cache.__getitem__(self._entries, key)) for key in self._entries][::-1]
