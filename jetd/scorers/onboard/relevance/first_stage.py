"""The first stage, which scores every passage by shared words and by near-synonyms in the embedding table."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from jetd.scorers.onboard.arrays import Float64Array, Vectors, compute_norms, normalize_vectors
from jetd.scorers.onboard.relevance.languages import CHINESE_CHARACTER
from jetd.scorers.onboard.router.terms import find_terms

if TYPE_CHECKING:
    from jetd.scorers.onboard.bert import Bert

# The last first-stage features only compare the texts, and say nothing about the list as a whole.
COMPARATIVE_FEATURE_COUNT = 2
WINDOW_TOKENS = 72

_QUERY_TOKENS = 48
_QUERY_END_CHARS = 500
# A longer passage is split into overlapping parts, so that no job holds a thread for long.
_PART_CHARS = 3000
_PART_OVERLAP_CHARS = 200
_MIN_SENTENCE_TOKENS = 6
_MAX_SENTENCE_TOKENS = 32
# Two tokens' cosine counts as no match at the first value, and as a full match at the second.
_UNRELATED_COSINE, _SYNONYM_COSINE = 0.25, 0.75
_CHINESE_RUN = re.compile(f"{CHINESE_CHARACTER}+")
_CHINESE_BIGRAM = re.compile(f"(?=({CHINESE_CHARACTER}{{2}}))")
# Weaker evidence than words: numbers, and single Chinese characters.
_SYMBOL = re.compile(rf"\d+|{CHINESE_CHARACTER}")
_NUMBER = re.compile(r"\d+")


def split_parts(passage: str) -> list[str]:
    starts = range(0, max(len(passage) - _PART_OVERLAP_CHARS, 1), _PART_CHARS - _PART_OVERLAP_CHARS)
    return [passage[start : start + _PART_CHARS] for start in starts]


def _count_stems(text: str) -> Counter[str]:
    """Count stems outside Chinese text, where searching for the query's few bigrams is many times faster."""
    return Counter(find_terms(text if text.isascii() else _CHINESE_RUN.sub(" ", text)))


def _compute_window_maxima(rows: Vectors, starts: list[int], width: int) -> Vectors:
    """Return each row's maximum in each window."""
    # The gaps between the windows are reduced too, and skipped. An extra column lets a window end with the text.
    bounds = np.minimum(np.add.outer(starts, (0, width)), rows.shape[1]).ravel()
    return np.maximum.reduceat(np.concatenate([rows, rows[:, -1:]], axis=1), bounds, axis=1)[:, ::2]


@dataclass(frozen=True)
class PassageFeatures:
    """One text, compared with one query."""

    text: str
    tokens: NDArray[np.int32]
    # The unit vector along the mean of the tokens' embeddings.
    mean_embedding: Vectors
    # How often each of the query's terms and symbols occurs.
    term_counts: list[int]
    symbol_counts: list[int]
    window_starts: list[int]
    # How well each query token is matched in each window, from 0 to 1.
    matches: Vectors
    # For each query token, the cosine of the nearest token.
    max_cosines: Vectors

    @property
    def term_presence(self) -> NDArray[np.bool_]:
        return np.array(self.term_counts + self.symbol_counts, bool)

    def iter_windows(self, weights: Float64Array) -> Iterator[list[int]]:
        """Yield token spans that hardly overlap, in descending order of query coverage."""
        used_starts: list[int] = []
        for index in np.argsort(-(weights @ self.matches), kind="stable"):
            start = self.window_starts[index]
            if all(abs(start - other) >= WINDOW_TOKENS // 3 for other in used_starts):
                used_starts.append(start)
                yield self.tokens[start : start + WINDOW_TOKENS].tolist()


class Query:
    def __init__(self, model: Bert, text: str) -> None:
        self.model = model
        # A long query tends to state its question at the start or at the end.
        if len(text) > 2 * _QUERY_END_CHARS:
            text = f"{text[:_QUERY_END_CHARS]} {text[-_QUERY_END_CHARS:]}"
        self.text = text
        self.tokens = self._tokenize(text)
        del self.tokens[_QUERY_TOKENS // 2 : -_QUERY_TOKENS // 2]
        self._stems = list(_count_stems(text))
        self._bigrams = list(dict.fromkeys(_CHINESE_BIGRAM.findall(text)))
        self._symbols = list(dict.fromkeys(_SYMBOL.findall(text)))
        self._has_number = bool(_NUMBER.search(text))
        vectors = model.word_vectors(self.tokens)
        self._directions = normalize_vectors(vectors)
        self.mean_embedding = normalize_vectors(vectors.sum(axis=0))
        self._sentence_ends = {model.tokenize(f"a{mark}")[-1] for mark in ".?!。"}

    def _tokenize(self, text: str) -> list[int]:
        return self.model.tokenize(text) or self.model.tokenize(".")

    def extract_features(self, text: str) -> PassageFeatures:
        # Memory stores write "the user" for the "I" of a query, which the embedder does not equate in Chinese.
        tokens = self._tokenize(
            text.replace("用户", "我", 1) if "我" in self.text and text.startswith("用户") else text
        )
        vectors = self.model.word_vectors(tokens)
        cosines = self._directions @ vectors.T / compute_norms(vectors)
        starts = self._find_window_starts(tokens)
        # Of two windows that hold a match, prefer the one where it comes early: the answer tends to follow.
        maxima = 0.8 * _compute_window_maxima(cosines, starts, WINDOW_TOKENS)
        maxima += 0.2 * _compute_window_maxima(cosines, starts, WINDOW_TOKENS // 2)
        stems = _count_stems(text)
        numbers = _NUMBER.findall(text) if self._has_number else []
        return PassageFeatures(
            text,
            np.array(tokens, np.int32),
            normalize_vectors(vectors.sum(axis=0)),
            [*(stems[stem] for stem in self._stems), *map(text.count, self._bigrams)],
            [numbers.count(symbol) if symbol.isdigit() else text.count(symbol) for symbol in self._symbols],
            starts,
            ((maxima - _UNRELATED_COSINE) / (_SYNONYM_COSINE - _UNRELATED_COSINE)).clip(0, 1),
            cosines.max(axis=1),
        )

    def _find_window_starts(self, tokens: list[int]) -> list[int]:
        last = max(len(tokens) - WINDOW_TOKENS, 0)
        starts = [0]
        for index, previous in enumerate(tokens[:last], 1):
            length = index - starts[-1]
            starts_sentence = previous in self._sentence_ends and length >= _MIN_SENTENCE_TOKENS
            if starts_sentence or length >= _MAX_SENTENCE_TOKENS or index == last:
                starts.append(index)
        return starts


def _compute_idf_weights(presence: Float64Array) -> Float64Array:
    """Return inverse document frequencies of the columns, normalised to sum to 1."""
    weights: Float64Array = np.log((len(presence) + 2) / (presence.sum(axis=0) + 0.5))
    weights /= weights.sum()
    return weights


def compute_token_weights(passages: Sequence[PassageFeatures]) -> Float64Array:
    """Return how well each query token discriminates between `passages`."""
    return _compute_idf_weights(np.array([passage.matches.max(axis=1) for passage in passages], float))


def _compute_bm25(counts_by_text: list[list[int]], sizes: Float64Array) -> Float64Array:
    counts = np.array(counts_by_text, float)
    saturated: Float64Array = counts / (counts + 0.3 + 0.9 * sizes[:, None] / sizes.mean())
    scores: Float64Array = saturated @ _compute_idf_weights(counts.clip(max=1))
    return scores


def _estimate_order_weight(rank_scores: Float64Array, bm25: Float64Array) -> float:
    """Return the weight of the retrieval order, which is 0 unless it correlates significantly with `bm25`."""
    if not (np.ptp(rank_scores) and np.ptp(bm25)):
        return 0.0
    return float(np.clip(2 * (np.corrcoef(rank_scores, bm25)[0, 1] - len(bm25) ** -0.5), 0, 1))


def build_feature_matrix(
    query: Query, passages: Sequence[PassageFeatures], weights: Float64Array, ranks: Sequence[int]
) -> Float64Array:
    """Return a row for each passage. `ranks` are their indexes in the retrieval order."""
    sizes = np.array([len(passage.tokens) for passage in passages], float)
    bm25 = _compute_bm25([passage.term_counts for passage in passages], sizes)
    rank_scores = -np.log1p(ranks)
    return np.column_stack(
        [
            bm25,
            _compute_bm25([passage.symbol_counts for passage in passages], sizes),
            [(weights @ passage.matches).max() for passage in passages],
            [weights @ passage.max_cosines for passage in passages],
            [query.mean_embedding @ passage.mean_embedding for passage in passages],
            np.log(sizes + 5) - np.log(sizes + 5).mean(),
            (rank_scores - rank_scores.mean()) * _estimate_order_weight(rank_scores, bm25),
        ]
    )
