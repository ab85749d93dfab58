"""Rank any number of texts: BM25 shortlists them for the relevance models."""

from collections.abc import Sequence

import numpy as np

from jetd.filter.prune.selection import Ranking, decode_unicode_escapes, remove_json_punctuation
from jetd.scorers.onboard.relevance.cascade import RelevanceScorer
from jetd.scorers.onboard.relevance.prefilter import compute_bm25_scores
from jetd.scorers.workers import run_bulk

# The most texts and bytes for the models. They get more when BM25 finds little, as for a query in another language.
_SHORTLIST_LIMITS = 40, 20_000
_WIDE_SHORTLIST_LIMITS = 120, 60_000
# The models underrate records and tables, so a text with this ratio of the query's term weight counts as an answer.
_MIN_COVERAGE = 0.3


async def rank_long_list(
    relevance: RelevanceScorer, query: str, texts: Sequence[str], deadline: float
) -> Ranking | None:
    """Return None if the relevance model is unavailable."""
    if relevance.get_unavailable_reason(query):
        return None
    decoded = await run_bulk(lambda: list(map(decode_unicode_escapes, texts)))
    scores, coverage = await run_bulk(compute_bm25_scores, query, decoded)
    order = np.argsort(-scores, kind="stable").tolist()
    max_count, max_bytes = _SHORTLIST_LIMITS if coverage >= _MIN_COVERAGE / 2 else _WIDE_SHORTLIST_LIMITS
    sizes = np.cumsum([len(decoded[index].encode()) for index in order[:max_count]])
    shortlist = order[: min(int(sizes.searchsorted(max_bytes)) + 1, max_count)]
    first_stage = await relevance.run_first_stage(
        query, [remove_json_punctuation(decoded[index]) for index in shortlist], deadline
    )
    ranking = await relevance.rerank_passages(first_stage, set(), set(), deadline)
    best = [shortlist[index] for index in sorted(ranking.relevance, key=lambda index: -ranking.relevance[index])]
    rest = (index for index in order if scores[index] > 0)
    answerable = max(ranking.answerable or 0.0, coverage if coverage >= _MIN_COVERAGE else 0.0)
    return Ranking(list(dict.fromkeys([*best, *rest])), answerable)
