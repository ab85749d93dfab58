"""BM25 over the fields of a pool. Terms are known by their hashes, so no vocabulary is kept."""

import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from jetd.scorers.onboard.arrays import Float64Array

_POSTING = np.dtype([("term", "<u4"), ("weight", "<f2")])
_SATURATION = 1.6
_LENGTH_PENALTY = 0.7
# A pool of five says little about which words are rare, so it counts as part of a larger one.
_PRIOR_DOCUMENT_COUNT = 50


def _hash_term(field: str, term: str) -> int:
    return zlib.crc32(f"{field} {term}".encode())


def pack_terms(field: str, terms: Sequence[str], usual_length: int) -> bytes:
    """Return one text's postings. Its length is set against a constant, not the pool's mean, so they can be cached."""
    counts = Counter(terms)
    damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * len(terms) / usual_length)
    return np.array([(_hash_term(field, term), n / (n + damping)) for term, n in counts.items()], _POSTING).tobytes()


class KeywordIndex:
    def __init__(self, packed: Sequence[bytes]) -> None:
        postings = np.frombuffer(b"".join(packed), _POSTING)
        lengths = np.array([len(one) // _POSTING.itemsize for one in packed], np.intp)
        # Sorting each term with its index in the low bits is several times as fast as argsort.
        keys = postings["term"].astype(np.uint64) << np.uint64(32) | np.arange(len(postings), dtype=np.uint64)
        keys.sort()
        order = keys.astype(np.uint32)
        self._size = len(packed)
        self._terms = (keys >> np.uint64(32)).astype(np.uint32)
        self._weights = postings["weight"][order].astype(np.float32)
        self._owners = np.repeat(np.arange(self._size, dtype=np.int32), lengths)[order]

    def match(self, queries: Sequence[tuple[str, Sequence[str]]]) -> Float64Array:
        """Return a row of scores for each field and its terms, divided by the square root of the term count."""
        hashes = np.array([_hash_term(field, term) for field, terms in queries for term in terms], np.uint32)
        lengths = np.array([len(terms) for _, terms in queries])
        rows = np.arange(len(queries)).repeat(lengths)
        starts = self._terms.searchsorted(hashes, "left")
        counts = self._terms.searchsorted(hashes, "right") - starts
        population = self._size + _PRIOR_DOCUMENT_COUNT
        rarity = np.log(population / np.maximum(counts, 1)) / np.log(population)
        found = np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)
        gains = self._weights[found] * (rarity / np.sqrt(lengths[rows] + 1)).repeat(counts)
        cells = self._owners[found] + (rows * self._size).repeat(counts)
        sums = np.bincount(cells, gains, len(queries) * self._size)
        return np.asarray(sums, np.float64).reshape(len(queries), self._size)

    def compute_coverage(self, field: str, terms: Sequence[str]) -> float:
        """Return the share of `terms` that occur in `field` of any capability."""
        if not (terms and len(self._terms)):
            return 0.0
        hashes = np.array([_hash_term(field, term) for term in terms], np.uint32)
        return float((self._terms.take(self._terms.searchsorted(hashes), mode="clip") == hashes).mean())
