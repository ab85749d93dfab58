"""Fusion of the evidence on one list into probabilities, by the linear models that scripts/train/relevance.py fits."""

import json
from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np

from jetd.filter.pipeline import RELEVANCE_THRESHOLD
from jetd.scorers.onboard.arrays import Float64Array, sigmoid
from jetd.scorers.onboard.relevance.duplicates import MAX_LEADING_VARIANTS, demote_duplicates, find_near_duplicates
from jetd.scorers.onboard.relevance.exact_matches import compute_exact_match_bonuses
from jetd.scorers.onboard.relevance.first_stage import (
    COMPARATIVE_FEATURE_COUNT,
    WINDOW_TOKENS,
    PassageFeatures,
    Query,
    build_feature_matrix,
    compute_token_weights,
)
from jetd.scorers.onboard.relevance.languages import LanguagePairConfig
from jetd.scorers.onboard.relevance.reranking import Window, count_window_tokens, select_windows

COEFFICIENTS_FILE = Path(__file__).with_name("coefficients.json")
# The embedder has separate coefficients for lists of short notes, where shared words say little.
NOTE_COEFFICIENTS = "notes"

_REFERENCE_LIST_SIZE = 40
# The limit on the geometric mean of the text lengths in a list of short notes.
_MAX_NOTE_LIST_TOKENS = 29
_FIRST_ROUND_RATIO = 0.4
# Losing a needed passage costs far more than reading a needless one, so this softmax probability scores 0.5.
_BREAK_EVEN_PROBABILITY = 0.003
# However good one text is, it raises the threshold for the others only this far: a question may need several.
_MAX_COMPETITION = 1.5
# Keeps the best texts' scores apart when they are rounded.
_SLOPE_ABOVE_THRESHOLD = 0.45
# Unrelated texts all fall just short of the threshold, and should not look like near misses.
_SLOPE_BELOW_THRESHOLD = 3.0
# The part of the best text's exact-match bonus that counts towards `answerable`.
_ANSWERABLE_BONUS_RATIO = 0.5
# A list of which nothing is selected must tell its caller to search again.
_MAX_UNSELECTED_ANSWERABLE = 0.15

# A text's index, and the model's evidence on one of its windows.
type WindowScore = tuple[int, list[float]]


@dataclass(frozen=True)
class Coefficients:
    # From a text's first-stage features to the score that decides what is reranked.
    skim: Float64Array
    # From its rank features to its fused score.
    rank: Float64Array
    # From the list's features to the score of a modest answer. Texts compete with that too, so that the best of a
    # poor list still scores low.
    rival: Float64Array
    answerable: Float64Array


def read_coefficients() -> dict[str, Coefficients]:
    """Return the coefficients by the name of their language pair, and under NOTE_COEFFICIENTS."""
    return {
        name: Coefficients(**{key: np.array(values) for key, values in fitted.items()})
        for name, fitted in json.loads(COEFFICIENTS_FILE.read_bytes()).items()
    }


def compute_threshold(scores: Float64Array, rival: Float64Array) -> Float64Array:
    """Return the score at which a text of the list is selected, for each `rival` score."""
    total = np.minimum(np.logaddexp(np.logaddexp.reduce(scores), rival), rival + _MAX_COMPETITION)
    return np.asarray(total + np.log(_BREAK_EVEN_PROBABILITY))


class Shortlist:
    """One query's texts after the first stage. Poisoned ones get a score, but are not reranked and displace none."""

    def __init__(
        self, query: Query, passages: Sequence[PassageFeatures], ranks: Sequence[int], poisoned: Sequence[bool]
    ) -> None:
        self.query, self.passages = query, passages
        self.weights = compute_token_weights(passages)
        self.first_stage_features = build_feature_matrix(query, passages, self.weights, ranks)
        # An answer scores lower among short notes, which share few words with a query, than among paragraphs.
        lengths = np.array([min(len(passage.tokens), WINDOW_TOKENS) for passage in passages])
        self.list_features = np.array([np.log(lengths.clip(min=10) / WINDOW_TOKENS).mean(), 1])
        self.is_note_list = bool(self.list_features[0] < np.log(_MAX_NOTE_LIST_TOKENS / WINDOW_TOKENS))
        self._bonuses = compute_exact_match_bonuses(query.text, [passage.text for passage in passages])
        self._clean = np.flatnonzero(~np.array(poisoned))
        self._originals: dict[int, int] = {}

    def plan_windows(self, config: LanguagePairConfig, coefficients: Float64Array) -> list[Window]:
        """Return the windows to rerank, given the first-stage `coefficients`."""
        scores = (self.first_stage_features @ coefficients + self._bonuses)[self._clean]
        self._originals = find_near_duplicates(self.passages, self._clean[np.argsort(-scores, kind="stable")].tolist())
        cluster_sizes: Counter[int] = Counter()
        leading: list[int] = []
        trailing: list[int] = []
        for index, original in self._originals.items():
            cluster_sizes[original] += 1
            (leading if cluster_sizes[original] <= MAX_LEADING_VARIANTS else trailing).append(index)
        budget = config.token_budget * max(len(self.passages) / _REFERENCE_LIST_SIZE, 1) ** 0.5
        return list(select_windows(self.query, self.passages, self.weights, leading + trailing, budget))

    def count_first_round(self, windows: Sequence[Window], config: LanguagePairConfig) -> int:
        """Return how many windows to rerank before testing for an early exit."""
        costs = list(accumulate(count_window_tokens(self.query, window) for _, window in windows))
        # The first stage is too weak on short notes to tell that no second fact follows the first.
        if self.is_note_list:
            return len(windows)
        count = bisect(costs, _FIRST_ROUND_RATIO * max(costs[-1], config.token_budget)) + 1
        # After an odd number, the second core would be idle anyway.
        return min(count + count % 2, len(windows))

    def build_rank_features(self, window_scores: Sequence[WindowScore]) -> Float64Array:
        """Return a row for each text, with the evidence on its best window.

        A text that was not reranked gets the evidence on a near-duplicate, or else the lower quartile.
        """
        best = dict(sorted(window_scores, key=lambda window_score: window_score[1]))
        evidence = np.tile(np.quantile(list(best.values()), 0.25, axis=0), (len(self.passages), 1))
        best = {index: best[original] for index, original in self._originals.items() if original in best} | best
        evidence[list(best)] = list(best.values())
        is_unscored = [index not in best for index in range(len(self.passages))]
        return np.column_stack([evidence, self.first_stage_features, is_unscored])

    def build_answerable_features(self, features: Float64Array, scores: Float64Array) -> Float64Array:
        """Return the evidence on the best text, its softmax probability, and the list's features."""
        best = self._clean[scores[self._clean].argmax()]
        probability = np.exp(scores[best] - np.logaddexp.reduce(scores[self._clean]))
        absolute = features[best, : -COMPARATIVE_FEATURE_COUNT - 1]
        return np.array([*absolute, probability * (1 - 1 / len(self._clean)), *self.list_features])

    def fuse_scores(
        self, window_scores: Sequence[WindowScore], coefficients: Coefficients
    ) -> tuple[Float64Array, float]:
        """Return each text's relevance, and the probability that the list holds the answer."""
        features = self.build_rank_features(window_scores)
        scores = features @ coefficients.rank + self._bonuses
        margins = scores - compute_threshold(scores[self._clean], self.list_features @ coefficients.rival)
        # The logarithm keeps the scores of very good texts from all rounding to 1.
        above = _SLOPE_ABOVE_THRESHOLD * 10 * np.log1p(margins.clip(min=0) / 10)
        relevance = sigmoid(np.where(margins > 0, above, _SLOPE_BELOW_THRESHOLD * margins))
        demote_duplicates(relevance, self.passages, self._originals)
        logit = self.build_answerable_features(features, scores) @ coefficients.answerable
        bonus = _ANSWERABLE_BONUS_RATIO * max(self._bonuses[self._clean[scores[self._clean].argmax()]], 0)
        limit = 1.0 if relevance[self._clean].max() >= RELEVANCE_THRESHOLD else _MAX_UNSELECTED_ANSWERABLE
        return relevance, min(float(sigmoid(logit + bonus)), limit)

    def is_duplicate(self, index: int) -> bool:
        original = self._originals.get(index)
        return sum(other == original for other in self._originals.values()) != 1
