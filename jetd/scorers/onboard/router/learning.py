"""Learning from use: counts, and the mean vectors of the prompts for which a capability was used or ignored.

No text is stored. A capability is known by a hash of its id.
"""

import hashlib
import io
import logging
import threading
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from jetd.files import write_atomically
from jetd.route.pool import Pool
from jetd.scorers.onboard.arrays import Float64Array, Vectors, normalize_vectors
from jetd.scorers.onboard.router.encoder import DIMENSIONS

_log = logging.getLogger(__name__)

USED, IGNORED = 0, 1
_RECORD = np.dtype([("key", "<u8"), ("counts", "<u4", 2), ("means", "<f2", (2, DIMENSIONS))])
_MAX_RECORDS = 1_000
# Past this count the mean is exponential, so that it follows a change of habits.
_MEAN_WINDOW = 20
# By USED and IGNORED: the cosine from which a prompt is similar to the earlier ones, and what its excess counts.
_SIMILARITY_FLOORS = np.array([0.3, 0.4])
_GAINS = np.array([0.65, -0.25])
# The counts at which half of each gain applies. Ignoring a suggestion once says little.
_HALF_GAIN_COUNTS = np.array([0.7, 3])

type _Records = NDArray[np.void]


def _hash_id(id_: str) -> int:
    return int.from_bytes(hashlib.blake2b(id_.encode(), digest_size=8).digest())


@dataclass(frozen=True)
class LearnedVectors:
    """The records of one pool's capabilities."""

    indexes: NDArray[np.intp]
    # Indexed by record, then by USED and IGNORED.
    means: Vectors
    gains: Float64Array

    def adjust_cosines(self, cosines: Float64Array, query_vectors: Vectors) -> None:
        """Update `cosines`, which holds those of each part of the query with the whole pool.

        A capability moves towards the query's cosine with the prompts that used it, where that is higher.
        """
        similarities = (query_vectors @ self.means.reshape(-1, DIMENSIONS).T).reshape(len(query_vectors), -1, 2)
        excess = similarities - _SIMILARITY_FLOORS
        excess[..., USED] = (similarities[..., USED] - cosines[:, self.indexes]) * (excess[..., USED] > 0)
        cosines[:, self.indexes] += (excess.clip(min=0) * self.gains).sum(axis=2)


class UsageMemory:
    """Thread-safe. Deleting the file resets it, and a file from another encoder is ignored."""

    def __init__(self, path: Path, encoder_key: str) -> None:
        self._path, self._encoder_key = path, encoder_key
        self._lock = threading.Lock()
        self._records: _Records = np.zeros(0, _RECORD)
        self._signature: tuple[int, int] | None = None
        self._pool_keys: WeakKeyDictionary[Pool, dict[int, int]] = WeakKeyDictionary()
        self._by_pool: WeakKeyDictionary[Pool, LearnedVectors | None] = WeakKeyDictionary()

    def get_vectors(self, pool: Pool) -> LearnedVectors | None:
        with self._lock:
            self._reload_if_changed()
            if len(self._records) and pool not in self._by_pool:
                self._by_pool[pool] = self._select_records(pool)
            return self._by_pool.get(pool)

    def record_outcomes(self, vector: Vectors, used: Sequence[str], ignored: Iterable[str]) -> None:
        """Average the prompt's `vector` into the records of the ids in `used` and `ignored`."""
        with self._lock:
            self._reload_if_changed()
            records = self._records
            for id_, outcome in [*((id_, USED) for id_ in used), *((id_, IGNORED) for id_ in ignored)]:
                key = np.uint64(_hash_id(id_))
                is_match = records["key"] == key
                record = records[is_match] if is_match.any() else np.zeros(1, _RECORD)
                record["key"] = key
                record["counts"][0, outcome] += 1
                mean = record["means"][0, outcome]
                mean += (vector - mean) / min(int(record["counts"][0, outcome]), _MEAN_WINDOW)
                # The least recently updated record is first, and is dropped first.
                records = np.concatenate([records[~is_match], record])[-_MAX_RECORDS:]
            self._records = records
            self._by_pool.clear()
            self._save()

    def _select_records(self, pool: Pool) -> LearnedVectors | None:
        if pool not in self._pool_keys:
            self._pool_keys[pool] = {_hash_id(id_): index for id_, index in pool.positions.items()}
        indexes = np.array([self._pool_keys[pool].get(key, -1) for key in self._records["key"].tolist()], np.intp)
        records = self._records[indexes >= 0]
        if not len(records):
            return None
        gains = _GAINS * records["counts"] / (records["counts"] + _HALF_GAIN_COUNTS)
        return LearnedVectors(indexes[indexes >= 0], normalize_vectors(records["means"].astype(np.float32)), gains)

    def _read_signature(self) -> tuple[int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def _reload_if_changed(self) -> None:
        if (signature := self._read_signature()) == self._signature:
            return
        self._signature, self._records = signature, np.zeros(0, _RECORD)
        self._by_pool.clear()
        try:
            with self._path.open("rb") as file, np.load(file) as arrays:
                if str(arrays["encoder"]) == self._encoder_key and arrays["records"].dtype == _RECORD:
                    self._records = arrays["records"]
        except FileNotFoundError:
            pass
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            _log.warning("ignoring %s: %s", self._path, error)

    def _save(self) -> None:
        archive = io.BytesIO()
        np.savez(archive, encoder=self._encoder_key, records=self._records)
        try:
            write_atomically(self._path, archive.getvalue())
        except OSError as error:
            _log.warning("cannot save %s: %s", self._path, error)
        self._signature = self._read_signature()
