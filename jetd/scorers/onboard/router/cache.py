"""A bounded disk cache of what indexing derives. Losing any of it costs only the time to derive it again."""

import contextlib
import logging
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

log = logging.getLogger(__name__)

# Room for the terms and vectors of two pools of the largest size. A row is about a kilobyte.
MAX_ROWS = 200_000


def _connect(location: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(location, timeout=1, check_same_thread=False)
    # The journal undoes a killed write. What a power cut tears, the checksums catch.
    connection.execute("PRAGMA synchronous = OFF")
    connection.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, value BLOB, checksum INTEGER)")
    return connection


class IndexCache:
    """Thread-safe, and no method fails. A corrupt file is replaced; without a usable disk, memory serves."""

    def __init__(self, path: Path, max_rows: int = MAX_ROWS) -> None:
        self._path = path
        self._max_rows = max_rows
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._failed = False

    def read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """Return the values that are present and intact. SQLite takes a few hundred `keys` at a time."""
        found: dict[bytes, bytes] = {}
        query = f"SELECT key, value, checksum FROM entries WHERE key IN ({','.join('?' * len(keys))})"
        with self._transaction() as connection:
            for key, value, checksum in connection.execute(query, keys):
                if isinstance(value, bytes) and zlib.crc32(value, zlib.crc32(key)) == checksum:
                    found[key] = value
        return found

    def write(self, values: Mapping[bytes, bytes]) -> None:
        """Insert `values`, and drop the oldest rows past the bound."""
        if not values:
            return
        rows = [(key, value, zlib.crc32(value, zlib.crc32(key))) for key, value in values.items()]
        with self._transaction() as connection:
            connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
            connection.execute(
                "DELETE FROM entries WHERE rowid <= (SELECT max(rowid) FROM entries) - ?", (self._max_rows,)
            )
            connection.commit()
            self._failed = False

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            # Indexing threads may still be finishing their turn.
            self._connection = _connect(":memory:")

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            connection = self._connection = self._connection or self._open()
            try:
                with connection:
                    yield connection
            except sqlite3.Error as error:
                connection.close()
                self._connection = self._recover(error)

    def _open(self) -> sqlite3.Connection:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            return _connect(self._path)
        except (OSError, sqlite3.Error) as error:
            return self._recover(error)

    def _recover(self, error: Exception) -> sqlite3.Connection:
        """Reopen the file once; after two failures in a row, use memory."""
        log.warning("routing cache %s: %s", self._path, error)
        if self._failed:
            return _connect(":memory:")
        self._failed = True
        # An operational error is the disk's or a lock's fault, not the file's.
        if not isinstance(error, sqlite3.OperationalError):
            with contextlib.suppress(OSError):
                self._path.unlink()
        return self._open()
