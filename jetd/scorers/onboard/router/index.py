"""A pool made searchable, in the background and from the cache where possible."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary, finalize

import numpy as np

from jetd.route.pool import Capability, Pool
from jetd.route.thresholds import find_general_tools
from jetd.scorers.onboard.arrays import Vectors
from jetd.scorers.onboard.router.cache import IndexCache
from jetd.scorers.onboard.router.encoder import DIMENSIONS, Encoder
from jetd.scorers.onboard.router.keywords import KeywordIndex
from jetd.scorers.onboard.router.profiles import build_cache_key, pack_keywords, pack_vectors, unpack_vectors
from jetd.scorers.onboard.router.terms import find_terms
from jetd.scorers.workers import CORES, map_until_deadline, run_bulk

_READ_BATCH_SIZE = 500
# Each batch is one transaction, and takes tens of milliseconds.
_KEYWORD_BATCH_SIZE = 100
_VECTOR_BATCH_SIZE = 4
_ORDERING_CHARS = 1_000


class Index:
    """All that scoring knows of a pool without a model. Arrays are in the pool's order."""

    def __init__(self, capabilities: Sequence[Capability], packed_keywords: Sequence[bytes]) -> None:
        self.capabilities = capabilities
        self.keywords = KeywordIndex(packed_keywords)
        self.is_skill = np.array([capability.is_skill for capability in capabilities], bool)
        kinds = {"skill": np.flatnonzero(self.is_skill), "tool": np.flatnonzero(~self.is_skill)}
        # The indexes of each kind that the pool has.
        self.members = {kind: indexes for kind, indexes in kinds.items() if len(indexes)}
        self.general_tools = find_general_tools(capabilities)
        # Group 0 holds whatever has none.
        numbers = {"": 0}
        self.groups = np.array([numbers.setdefault(one.group, len(numbers)) for one in capabilities], np.intp)
        self.group_sizes = np.bincount(self.groups, minlength=1)


class PoolVectors:
    def __init__(self, size: int, encoder: Encoder) -> None:
        self._encoder = encoder
        # A capability's row is zero until it is embedded. Column by column, BLAS multiplies it twice as fast.
        self.rows: Vectors = np.zeros((size, DIMENSIONS), np.float32, order="F")
        # The vectors of what a description excludes, by the capability's index.
        self.exclusions: dict[int, Vectors] = {}

    def update(self, packed: Mapping[int, bytes]) -> None:
        """Store the results of `pack_vectors`, by the capability's index."""
        row_bytes = 2 * DIMENSIONS
        self.exclusions |= {at: self._unpack(one[row_bytes:]) for at, one in packed.items() if len(one) > row_bytes}
        self.rows[list(packed)] = self._unpack(b"".join(one[:row_bytes] for one in packed.values()))

    def _unpack(self, packed: bytes) -> Vectors:
        return self._encoder.center_documents(unpack_vectors(packed))


class Job[Result]:
    def __init__(self, work: Awaitable[Result]) -> None:
        self.start_time = time.monotonic()
        self.task = asyncio.ensure_future(work)

    async def get_result(self) -> Result:
        return await asyncio.shield(self.task)

    def cancel(self) -> None:
        """Cancel the job, from any thread."""
        if not (self.task.done() or self.task.get_loop().is_closed()):
            self.task.get_loop().call_soon_threadsafe(self.task.cancel)

    async def wait_until(self, deadline: float) -> bool:
        """Return whether the job finished by `deadline`. If not, it keeps running. A failed job raises its error."""
        if not self.task.done():
            await asyncio.wait([self.task], timeout=max(deadline - time.monotonic(), 0))
        if self.task.done():
            self.task.result()
        return self.task.done()


class Indexer:
    """Starts each job once. No job refers to its pool, so its work and its index are freed with the pool."""

    def __init__(self, cache: IndexCache) -> None:
        self._cache = cache
        self._indexes: WeakKeyDictionary[Pool, Job[Index]] = WeakKeyDictionary()
        self._vectors: WeakKeyDictionary[Pool, tuple[PoolVectors, Job[None]]] = WeakKeyDictionary()
        self._running: set[asyncio.Future[Any]] = set()

    def start_indexing(self, pool: Pool) -> Job[Index]:
        if pool not in self._indexes:
            self._indexes[pool] = self._start_job(pool, self._build_index(pool.capabilities))
        return self._indexes[pool]

    def start_embedding(self, pool: Pool, index: Index, encoder: Encoder, task: str) -> tuple[PoolVectors, Job[None]]:
        """Return the pool's vectors and the job that fills them, starting with the best keyword matches of `task`."""
        if pool not in self._vectors:
            vectors = PoolVectors(len(pool), encoder)
            [matches] = index.keywords.match([("whole", find_terms(task[:_ORDERING_CHARS]))])
            work = self._derive_profiles(
                {at: pool.capabilities[at] for at in np.argsort(-matches, kind="stable").tolist()},
                encoder.document_key,
                lambda capability: pack_vectors(capability, encoder),
                vectors.update,
                _VECTOR_BATCH_SIZE,
                CORES,
            )
            self._vectors[pool] = vectors, self._start_job(pool, work)
        return self._vectors[pool]

    def close(self) -> None:
        for task in self._running:
            task.cancel()
        self._cache.close()

    def _start_job[Result](self, pool: Pool, work: Awaitable[Result]) -> Job[Result]:
        job = Job(work)
        # Each edit of a skill makes a new pool, whose job would otherwise compete with those of all before it.
        finalize(pool, job.cancel)
        self._running.add(job.task)
        job.task.add_done_callback(self._running.discard)
        return job

    async def _build_index(self, capabilities: Sequence[Capability]) -> Index:
        packed: dict[int, bytes] = {}
        # Tokenizing holds the GIL, so a second thread would only contend for it.
        by_index = dict(enumerate(capabilities))
        await self._derive_profiles(by_index, "postings", pack_keywords, packed.update, _KEYWORD_BATCH_SIZE, 1)
        return await run_bulk(Index, capabilities, [packed[index] for index in range(len(packed))])

    async def _derive_profiles(
        self,
        by_index: dict[int, Capability],
        kind: str,
        pack: Callable[[Capability], bytes],
        accept: Callable[[dict[int, bytes]], None],
        batch_size: int,
        thread_count: int,
    ) -> None:
        """Pass the profiles to `accept`, by index: the cached ones first, then the rest as `pack` computes them."""

        def accept_cached(indexes: Sequence[int]) -> dict[int, bytes]:
            """Return the cache keys of the others."""
            keys = {at: build_cache_key(kind, by_index[at].digest) for at in indexes}
            cached = self._cache.read(list(keys.values()))
            accept({at: cached[key] for at, key in keys.items() if key in cached})
            return {at: key for at, key in keys.items() if key not in cached}

        def compute_profiles(indexes: Sequence[int]) -> None:
            # The job of an overlapping pool may have computed some meanwhile.
            keys = accept_cached(indexes)
            computed = {at: pack(by_index[at]) for at in keys}
            accept(computed)
            self._cache.write({key: computed[at] for at, key in keys.items()})

        def split_batches(indexes: Iterable[int], size: int) -> list[tuple[int, ...]]:
            return list(itertools.batched(indexes, size, strict=False))

        missing = await map_until_deadline(accept_cached, split_batches(by_index, _READ_BATCH_SIZE), threads=1)
        batches = split_batches(itertools.chain(*missing), batch_size)
        await map_until_deadline(compute_profiles, batches, threads=thread_count)
