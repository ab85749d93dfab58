"""Scoring a pool with whatever is ready: keywords at once, embeddings as soon as they are computed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from jetd import paths
from jetd.route.request import parse_request
from jetd.route.thresholds import Scores
from jetd.scorers.onboard.catalog import EMBEDDER
from jetd.scorers.onboard.loader import Loader
from jetd.scorers.onboard.router.cache import IndexCache
from jetd.scorers.onboard.router.encoder import Encoder
from jetd.scorers.onboard.router.index import Indexer
from jetd.scorers.onboard.router.learning import UsageMemory
from jetd.scorers.onboard.router.query import build_query
from jetd.scorers.onboard.router.scoring import PoolScorer
from jetd.scorers.onboard.router.verifier import Verifier
from jetd.scorers.onboard.store import ModelStore
from jetd.scorers.protocol import CapabilityScores, RouteQuestion
from jetd.scorers.workers import run_urgent

# How long after embedding began a call still waits for it: enough for a small pool or an edited skill.
_EMBEDDING_TIMEOUT_SECONDS = 0.7
_STILL_INDEXING = "the pool is still being indexed"


class Router:
    def __init__(self, models: ModelStore, cache_dir: Path) -> None:
        self._models = models
        self._indexer = Indexer(IndexCache(cache_dir / "route.sqlite"))
        self._verifier = Verifier()
        self._memory: UsageMemory | None = None
        self.encoder = Loader("route-encoder", self._load_encoder)

    async def score(self, question: RouteQuestion, deadline: float) -> CapabilityScores:
        pool = question.pool
        if not (pool and (question.task.strip() or question.progress.strip())):
            return CapabilityScores(np.zeros(len(pool)), "onboard")
        indexing = self._indexer.start_indexing(pool)
        if not await indexing.wait_until(deadline):
            return CapabilityScores(np.zeros(len(pool)), "keyword", _STILL_INDEXING)
        scorer = PoolScorer(self._verifier, await indexing.get_result())
        if (encoder := self.encoder.get()) is None:
            scores = await run_urgent(scorer.score_question, question)
            return CapabilityScores(scores, "keyword", self.encoder.get_unavailable_reason())
        vectors, job = self._indexer.start_embedding(pool, scorer.index, encoder, question.task)
        is_complete = await job.wait_until(min(deadline, job.start_time + _EMBEDDING_TIMEOUT_SECONDS))
        scores = await run_urgent(self._score, question, replace(scorer, encoder=encoder, vectors=vectors), is_complete)
        return CapabilityScores(scores, "onboard", None if is_complete else _STILL_INDEXING)

    async def wait(self, question: RouteQuestion) -> None:
        """Return once `score` can give its best result, or the encoder has failed to load."""
        if not question.pool:
            return
        index = await self._indexer.start_indexing(question.pool).get_result()
        if encoder := await self.encoder.wait():
            await self._indexer.start_embedding(question.pool, index, encoder, question.task)[1].get_result()

    async def learn(self, task: str, used: Sequence[str], ignored: Sequence[str]) -> None:
        """Record that for `task` the agent called the ids in `used`, and passed over those in `ignored`."""
        if encoder := self.encoder.get():
            await run_urgent(self._record_outcomes, encoder, task, used, ignored)

    def close(self) -> None:
        self._indexer.close()

    def _load_encoder(self) -> Encoder:
        encoder = Encoder(self._models.load(EMBEDDER))
        self._memory = UsageMemory(paths.get_learned_file(), encoder.query_key)
        return encoder

    def _record_outcomes(self, encoder: Encoder, task: str, used: Sequence[str], ignored: Sequence[str]) -> None:
        text = parse_request(task).text
        query = build_query(text, encoder)
        # "Go ahead" precedes any call, and says nothing about it.
        is_informative = text and self._verifier.compute_intent(query, "standalone") > 0
        if is_informative and self._memory and query.vectors is not None:
            self._memory.record_outcomes(query.vectors[0], used, ignored)

    def _score(self, question: RouteQuestion, scorer: PoolScorer, is_complete: bool) -> Scores:
        learned = self._memory.get_vectors(question.pool) if self._memory and question.use_learned else None
        scores = replace(scorer, learned=learned).score_question(question)
        if not is_complete and scorer.vectors:
            by_keyword = PoolScorer(self._verifier, scorer.index).score_question(question)
            scores = np.maximum(scores, np.where(scorer.vectors.rows[:, 0], 0, by_keyword))
        return scores
