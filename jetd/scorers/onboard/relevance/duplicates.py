"""Detection of restatements, which add nothing, and of near-duplicates, which may each state a distinct fact."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from jetd.filter.pipeline import RELEVANCE_THRESHOLD
from jetd.scorers.onboard.arrays import Float64Array
from jetd.scorers.onboard.relevance.first_stage import PassageFeatures
from jetd.scorers.onboard.relevance.languages import CHINESE_CHARACTER

# Up to this many near-duplicates of one text are scored and ranked like any other text.
MAX_LEADING_VARIANTS = 4

# The Jaccard similarity of two near-duplicates' tokens and token pairs.
_MIN_JACCARD_SIMILARITY = 0.7
# Texts whose mean embeddings are less similar are not compared.
_MIN_COSINE = 0.85
_COMPARISONS_PER_TEXT = 3
# Duplicates of lower-ranked texts would not be selected anyway.
_MAX_CLUSTER_COUNT = 256
# Further near-duplicates rank after each distinct text whose margin over the threshold is this ratio of theirs.
_STRONG_MARGIN_RATIO = 0.75
_SCORE_STEP = 0.001

_TOKEN = re.compile(rf"{CHINESE_CHARACTER}|[^\W\u3400-\u9fff]+|[^\w\s,.;:!\"'`*，。；：！、“”‘’]")
_FILLER_WORDS = frozenset({"a", "an", "the", "that", "has", "have", "的"})
_SOURCE_LABEL = re.compile(
    r"(?<=[.!?。])\s*[(\[（](?:mirror|copy|duplicate|chunk|副本|镜像)[\s#:]*\d*[)\]）]\s*$", re.I
)


def find_near_duplicates(passages: Sequence[PassageFeatures], order: Sequence[int]) -> dict[int, int]:
    """Map each index in `order` to the first one that it nearly duplicates, which may be itself."""

    @cache
    def get_shingles(index: int) -> set[object]:
        tokens = passages[index].tokens.tolist()
        return {*tokens, *pairwise(tokens)}

    def is_near_duplicate(index: int, original: int) -> bool:
        # Two records of one form differ where it matters if only the second has a term of the query.
        if (passages[index].term_presence > passages[original].term_presence).any():
            return False
        shared = len(get_shingles(index) & get_shingles(original))
        return shared >= _MIN_JACCARD_SIMILARITY * (len(get_shingles(index)) + len(get_shingles(original)) - shared)

    originals: dict[int, int] = {}
    distinct: list[int] = []
    embeddings = np.empty((_MAX_CLUSTER_COUNT, len(passages[0].mean_embedding)), np.float32)
    for index in order:
        cosines = embeddings[: len(distinct)] @ passages[index].mean_embedding
        nearest = (distinct[row] for row in np.argsort(-cosines)[:_COMPARISONS_PER_TEXT] if cosines[row] > _MIN_COSINE)
        originals[index] = next((other for other in nearest if is_near_duplicate(index, other)), index)
        if originals[index] == index and len(distinct) < _MAX_CLUSTER_COUNT:
            embeddings[len(distinct)] = passages[index].mean_embedding
            distinct.append(index)
    return originals


def normalize_statement(text: str) -> tuple[str, ...]:
    """Return the tokens of `text` in order, without articles and punctuation. Equal results state the same fact."""
    tokens = _TOKEN.findall(_SOURCE_LABEL.sub("", text))
    tokens[:1] = map(str.lower, tokens[:1])
    return tuple(token for token in tokens if token not in _FILLER_WORDS)


def demote_duplicates(relevance: Float64Array, passages: Sequence[PassageFeatures], originals: dict[int, int]) -> None:
    """Lower restatements below the threshold, and keep long runs of near-duplicates from filling top_k.

    A near-duplicate never falls below the threshold, because its one different word may be the answer.
    """
    clusters = defaultdict[int, list[int]](list)
    for index in sorted(originals, key=lambda index: -relevance[index]):
        clusters[originals[index]].append(index)
    leading_scores = relevance[[members[0] for members in clusters.values()]]
    for members in (members for members in clusters.values() if len(members) > 1):
        statements: dict[tuple[str, ...], int] = {}
        for index in members:
            if statements.setdefault(normalize_statement(passages[index].text), index) != index:
                relevance[index] = min(relevance[index], RELEVANCE_THRESHOLD - 0.01)
        if len(statements) > MAX_LEADING_VARIANTS:
            variants = list(statements.values())
            margin = max(relevance[members[0]] - RELEVANCE_THRESHOLD, 0)
            strong = leading_scores[leading_scores >= RELEVANCE_THRESHOLD + _STRONG_MARGIN_RATIO * margin]
            limit = max(min(strong[:MAX_LEADING_VARIANTS], default=1.0) - _SCORE_STEP, RELEVANCE_THRESHOLD)
            # Variants that differ only in numbers are most often copies with a counter or a timestamp.
            templates = {tuple(token for token in statement if not token.isdigit()) for statement in statements}
            for index in variants[min(len(templates), MAX_LEADING_VARIANTS) :]:
                relevance[index] = min(relevance[index], limit)
