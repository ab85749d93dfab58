"""Relevance scoring in two stages: cheap features of every passage, then a transformer on the best windows."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from jetd.filter.pipeline import RELEVANCE_THRESHOLD
from jetd.scorers.onboard.catalog import EMBEDDER, RERANKER
from jetd.scorers.onboard.relevance.first_stage import PassageFeatures, Query, split_parts
from jetd.scorers.onboard.relevance.fusion import NOTE_COEFFICIENTS, Shortlist, WindowScore, read_coefficients
from jetd.scorers.onboard.relevance.languages import (
    CROSS_LANGUAGE_PAIR,
    ENGLISH_PAIR,
    LanguagePairConfig,
    detect_language,
    detect_query_language,
    select_config,
)
from jetd.scorers.onboard.relevance.recency import find_dated_candidates, promote_versions
from jetd.scorers.onboard.relevance.reranking import create_window_scorer, embed_text
from jetd.scorers.onboard.store import ModelStore
from jetd.scorers.workers import map_until_deadline, run_bulk, split_deadline

# A window that starts before its deadline has still to finish, and the evidence to be fused.
_RERANKING_TIME_RATIO = 0.8
# When the first windows hold an answer with this probability, the rest change next to nothing.
_EARLY_EXIT_PROBABILITY = 0.93
# The embedder rechecks this many of the best English notes that fell below the threshold.
_RECHECKED_NOTE_COUNT = 6
_MAX_NOTE_TOKENS = 32
# From this cosine on, a note is on the query's subject. About 4% of unrelated notes reach it.
_SAME_SUBJECT_COSINE = 0.21
# The same, in a list that already has a sure answer. About 2% of unrelated notes reach it.
_SECOND_ANSWER_COSINE = 0.25
_SURE_ANSWER_RELEVANCE = 0.8
_RELEVANCE_PER_COSINE = 0.1
# Below this `answerable`, a rejection in a language without calibration data is not trusted.
_MIN_UNCALIBRATED_ANSWERABLE = 0.6
_TIMED_OUT = "the relevance model ran out of time"
_UNSUPPORTED_LANGUAGE = "the relevance models do not support this language well enough"


@dataclass
class PassageGroup:
    """The passages of one language pair, after the first stage."""

    config: LanguagePairConfig | None
    # None if the pair has no model, or its model is not ready.
    query: Query | None
    # Each part of the passages that finished in time, with its passage's index.
    parts: list[tuple[int, PassageFeatures]]
    # Why some passages are missing.
    reason: str | None


@dataclass
class FirstStageResult:
    query: str
    passages: Sequence[str]
    groups: list[PassageGroup]
    # The coefficients were fitted on the query's language.
    is_calibrated: bool


@dataclass
class RelevanceScores:
    # By the passage's index. One that was not scored is absent.
    relevance: dict[int, float]
    answerable: float | None = None
    # Why some were not scored, or were scored with fewer windows.
    reason: str | None = None


class RelevanceScorer:
    def __init__(self, models: ModelStore) -> None:
        self._models = models
        self._coefficients = read_coefficients()

    async def wait_for_models(self, query: str) -> None:
        await asyncio.gather(*(self._models.wait(spec) for spec in {EMBEDDER, self._get_own_config(query).spec}))

    def get_unavailable_reason(self, query: str) -> str | None:
        spec = self._get_own_config(query).spec
        return None if self._models.get(spec) else self._models.get_unavailable_reason(spec)

    @staticmethod
    def _get_own_config(query: str) -> LanguagePairConfig:
        return select_config(language := detect_language(query), language) or CROSS_LANGUAGE_PAIR

    async def run_first_stage(self, query: str, passages: Sequence[str], deadline: float) -> FirstStageResult:
        """Extract the features of `passages`, which are in retrieval order."""
        language = await run_bulk(detect_query_language, query, passages, self._models.get(RERANKER))
        indexes = defaultdict[LanguagePairConfig | None, list[int]](list)
        for index, passage_language in enumerate(await run_bulk(list, map(detect_language, passages))):
            indexes[select_config(language, passage_language)].append(index)
        groups = [
            await self._extract_features(config, query, {index: passages[index] for index in group}, deadline)
            for config, group in indexes.items()
        ]
        return FirstStageResult(query, passages, groups, language != "other")

    async def rerank_passages(
        self, first_stage: FirstStageResult, poisoned: set[int], unread: set[int], deadline: float
    ) -> RelevanceScores:
        """Score the passages, except those that the detector left `unread`."""
        groups, query, passages = first_stage.groups, first_stage.query, first_stage.passages
        results = await asyncio.gather(*(self._rerank_group(group, poisoned, unread, deadline) for group in groups))
        relevance = {index: score for result in results for index, score in result.relevance.items()}
        answerable = max((result.answerable for result in results if result.answerable is not None), default=None)
        reasons = [group.reason for group in groups] + [result.reason for result in results]
        clean = {index: score for index, score in relevance.items() if index not in poisoned}
        embedder = self._models.get(EMBEDDER)
        if embedder and (candidates := await run_bulk(find_dated_candidates, query, passages, clean)):
            embed = partial(embed_text, embedder)
            relevance |= await run_bulk(promote_versions, query, passages, candidates, relevance, embed)
        if not first_stage.is_calibrated and answerable is not None and answerable < _MIN_UNCALIBRATED_ANSWERABLE:
            relevance = {index: score for index, score in relevance.items() if score >= RELEVANCE_THRESHOLD}
            answerable = None
            reasons.append(_UNSUPPORTED_LANGUAGE)
        return RelevanceScores(relevance, answerable, next(filter(None, reasons), None))

    async def _extract_features(
        self, config: LanguagePairConfig | None, text: str, passages: dict[int, str], deadline: float
    ) -> PassageGroup:
        if config is None:
            return PassageGroup(config, None, [], _UNSUPPORTED_LANGUAGE)
        model = self._models.get(config.spec)
        if model is None:
            return PassageGroup(config, None, [], self._models.get_unavailable_reason(config.spec))
        query = Query(model, text)
        parts = [(index, part) for index, passage in passages.items() for part in split_parts(passage)]
        # The first stage holds the GIL, so a second thread adds only contention.
        features = await map_until_deadline(query.extract_features, [part for _, part in parts], deadline, threads=1)
        unfinished = {index for index, _ in parts[len(features) :]}
        finished = [(index, one) for (index, _), one in zip(parts, features, strict=False) if index not in unfinished]
        return PassageGroup(config, query, finished, _TIMED_OUT if unfinished else None)

    async def _rerank_group(
        self, group: PassageGroup, poisoned: set[int], unread: set[int], deadline: float
    ) -> RelevanceScores:
        screened = [(index, features) for index, features in group.parts if index not in unread]
        if not (group.config and group.query and screened):
            return RelevanceScores({})
        indexes, features = zip(*screened, strict=True)
        # With no clean passage to displace, poisoned passages can be reranked like any others.
        has_clean = not poisoned.issuperset(indexes)
        is_poisoned = [has_clean and index in poisoned for index in indexes]
        shortlist = await run_bulk(Shortlist, group.query, features, indexes, is_poisoned)
        parts = await self._rerank_parts(group.config, shortlist, split_deadline(deadline, _RERANKING_TIME_RATIO))
        return RelevanceScores(
            # A passage scores as its best part, which sorts last.
            dict(sorted((indexes[part], score) for part, score in parts.relevance.items())),
            parts.answerable if has_clean else 0.0,
            parts.reason,
        )

    async def _rerank_parts(self, config: LanguagePairConfig, shortlist: Shortlist, deadline: float) -> RelevanceScores:
        uses_note_coefficients = shortlist.is_note_list and config.spec == EMBEDDER
        coefficients = self._coefficients[NOTE_COEFFICIENTS if uses_note_coefficients else config.name]
        windows = await run_bulk(shortlist.plan_windows, config, coefficients.skim)
        score_window = await run_bulk(create_window_scorer, shortlist.query, shortlist.weights)
        window_scores: list[WindowScore] = []
        for round_end in sorted({shortlist.count_first_round(windows, config), len(windows)}):
            window_scores += await map_until_deadline(
                lambda window: (window[0], score_window(window[1])), windows[len(window_scores) : round_end], deadline
            )
            if not window_scores:
                return RelevanceScores({}, reason=_TIMED_OUT)
            scores, answerable = await run_bulk(shortlist.fuse_scores, window_scores, coefficients)
            if answerable >= _EARLY_EXIT_PROBABILITY:
                break
        relevance = dict(enumerate(scores.tolist()))
        if config == ENGLISH_PAIR:
            relevance |= await self._recheck_notes(shortlist, relevance, deadline)
        return RelevanceScores(relevance, answerable, _TIMED_OUT if len(window_scores) < round_end else None)

    async def _recheck_notes(
        self, shortlist: Shortlist, relevance: dict[int, float], deadline: float
    ) -> dict[int, float]:
        """Return scores just above the threshold for notes on the query's subject that do not read as its answer.

        "User prefers Neovim" shares no word with "What editor do I like?", which the embedder tolerates better.
        """
        embedder, passages = self._models.get(EMBEDDER), shortlist.passages
        rejected = (
            index
            for index in sorted(relevance, key=lambda index: -relevance[index])
            if relevance[index] < RELEVANCE_THRESHOLD
        )
        notes = [index for index in rejected if len(passages[index].tokens) <= _MAX_NOTE_TOKENS][:_RECHECKED_NOTE_COUNT]
        notes = [index for index in notes if not shortlist.is_duplicate(index)]
        if embedder is None or not notes:
            return {}
        texts = [shortlist.query.text, *(passages[index].text for index in notes)]
        vectors = await map_until_deadline(partial(embed_text, embedder), texts, deadline)
        cosine = _SECOND_ANSWER_COSINE if max(relevance.values()) > _SURE_ANSWER_RELEVANCE else _SAME_SUBJECT_COSINE
        margins = (float(vector @ vectors[0]) - cosine for vector in vectors[1:])
        return {
            index: RELEVANCE_THRESHOLD + _RELEVANCE_PER_COSINE * margin
            for index, margin in zip(notes, margins, strict=False)
            if margin > 0
        }
