"""The second stage, in which a transformer scores a few windows of tokens."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from jetd.scorers.onboard.arrays import Float64Array, Vectors, normalize_vectors
from jetd.scorers.onboard.relevance.first_stage import WINDOW_TOKENS, PassageFeatures, Query

if TYPE_CHECKING:
    from jetd.scorers.onboard.bert import Bert

# Maps a window's tokens to evidence that it answers the query. The first value is the strongest evidence.
type WindowScorer = Callable[[list[int]], list[float]]
# A text's index, and a span of its tokens.
type Window = tuple[int, list[int]]

MEAN_EMBEDDING_FILE = Path(__file__).with_name("mean_embedding.npy")

# The best text's second window comes after the third text's first.
_LATER_WINDOW_EXPONENT = 1.7
_SPECIAL_TOKEN_COUNT = 3


@cache
def _load_mean_embedding() -> Vectors:
    return np.asarray(np.load(MEAN_EMBEDDING_FILE), np.float32)


def _center_embedding(embedding: Vectors) -> Vectors:
    """Remove the component that all texts share, so that unrelated texts have a cosine near 0."""
    return normalize_vectors(embedding - _load_mean_embedding())


def embed_text(embedder: Bert, text: str) -> Vectors:
    return _center_embedding(embedder.embed_tokens(embedder.tokenize(text, WINDOW_TOKENS)))


def _is_cross_encoder(model: Bert) -> bool:
    return "classifier.weight" in model.head


def create_window_scorer(query: Query, weights: Float64Array) -> WindowScorer:
    return _create_cross_scorer(query) if _is_cross_encoder(query.model) else _create_embedding_scorer(query, weights)


def _create_cross_scorer(query: Query) -> WindowScorer:
    """Encode the query and the window together."""
    head = query.model.head

    def score_window(window: list[int]) -> list[float]:
        [state] = query.model.run(query.tokens, window)
        pooled = np.tanh(head["pooler.dense.weight"] @ state + head["pooler.dense.bias"])
        return [float(head["classifier.weight"][0] @ pooled + head["classifier.bias"][0])]

    return score_window


def _create_embedding_scorer(query: Query, weights: Float64Array) -> WindowScorer:
    """Encode the query and the window separately, and compare them pooled and token by token."""
    model = query.model
    query_states = model.run(query.tokens)
    query_vectors, query_embedding = normalize_vectors(query_states[1:-1]), _center_embedding(model.pool(query_states))

    def score_window(window: list[int]) -> list[float]:
        states = model.run(window)
        max_cosines = (query_vectors @ normalize_vectors(states).T).max(axis=1)
        return [float(query_embedding @ _center_embedding(model.pool(states))), float(weights @ max_cosines)]

    return score_window


def count_window_tokens(query: Query, window: list[int]) -> int:
    """Return the number of tokens that the model processes to score `window`."""
    return len(query.tokens) * _is_cross_encoder(query.model) + len(window) + _SPECIAL_TOKEN_COUNT


def select_windows(
    query: Query, passages: Sequence[PassageFeatures], weights: Float64Array, order: Sequence[int], budget: float
) -> Iterator[Window]:
    """Yield about `budget` tokens of windows, from the passages in `order` of first-stage score."""
    windows = [passages[index].iter_windows(weights) for index in order]
    used_counts = np.zeros(len(order))
    while budget > 0 and np.isfinite(used_counts).any():
        rank = int((np.arange(1, len(used_counts) + 1) * (used_counts + 1) ** _LATER_WINDOW_EXPONENT).argmin())
        if window := next(windows[rank], None):
            used_counts[rank] += 1
            budget -= count_window_tokens(query, window)
            yield order[rank], window
        else:
            used_counts[rank] = np.inf
