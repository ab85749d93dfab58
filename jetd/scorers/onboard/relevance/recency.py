"""Ordering of dated passages that state different versions of one fact."""

import re
from collections.abc import Callable, Mapping, Sequence

from jetd.filter.pipeline import RELEVANCE_THRESHOLD
from jetd.scorers.onboard.arrays import Vectors
from jetd.scorers.onboard.relevance.dates import find_dates, find_query_dates
from jetd.scorers.onboard.router.terms import find_terms

_PRESENT = re.compile(
    r"\b(?:now|nowadays|current(?:ly)?|today|these days|at the moment|at present|latest|most recent(?:ly)?|newest|still"
    r"|anymore|ahora|actual\w*|maintenant|actuel\w*|jetzt|aktuell\w*|сейчас|теперь)\b|现在|目前|当前|如今|最新|最近|眼下|現在",
    re.IGNORECASE,
)
_EARLIER = re.compile(
    r"\b(?:before|previous(?:ly)?|original(?:ly)?|formerly|initially|at first|earlier|used to|use to|in the past"
    r"|antes|avant|früher|раньше)\b|以前|之前|原来|原先|最初|起初|从前|曾经|过去|当初",
    re.IGNORECASE,
)
# Without a word for the present, a question with one of these is not taken to be about it.
_OTHER_TIME = re.compile(
    r"\b(?:did|was|were|had|when|why|first|(?:19|20)\d\d)\b|当时|那时|什么时候|为什么|[0-9]{4}|[了过]", re.I
)
_CHANGE = re.compile(
    r"\b(?:moved|relocated|switched|changed|replac\w+|migrated|upgraded|downgraded|swapped|renamed|raised|lowered"
    r"|left|quit|sold|joined|became|took over|stopped|dropped|increased|reduced|postponed|rescheduled|no longer"
    r"|instead|from (?:now|today))\b"
    r"|换|搬|迁|改|离职|离开|接手|接替|升级|调[整到为]|[涨降]|不再|停[用止]|卖|跳槽|推迟",
    re.IGNORECASE,
)
_MAX_CANDIDATES = 8
# A date in a longer text is its timestamp only if it is this close to an end.
_TIMESTAMP_MARGIN_CHARS = 24
_MAX_NOTE_CHARS = 400
# A passage's cosine with the best passage, and its cosine with the query over that passage's. A version of the same
# fact reaches both strict values, or announces a change and reaches either lenient value.
_STRICT_COSINE, _STRICT_QUERY_RATIO = 0.5, 0.78
_LENIENT_COSINE, _LENIENT_QUERY_RATIO = 0.43, 0.65
_SCORE_STEP = 0.002


def find_dated_candidates(query: str, texts: Sequence[str], relevance: Mapping[int, float]) -> list[int]:
    """Return the best passages that have a timestamp, the one whose time `query` asks about first.

    The list is empty unless the best passage is one of them and another precedes it.
    """
    is_explicit = bool(_PRESENT.search(query))
    wants_oldest = not is_explicit and bool(_EARLIER.search(query))
    if not (is_explicit or wants_oldest or not _OTHER_TIME.search(query)):
        return []
    best = sorted(relevance, key=lambda index: -relevance[index])[:_MAX_CANDIDATES]
    if not best or relevance[best[0]] < RELEVANCE_THRESHOLD or not _find_timestamp(texts[best[0]], is_explicit):
        return []
    if find_query_dates(query):
        return []
    timestamps = {index: stamp for index in best if (stamp := _find_timestamp(texts[index], is_explicit))}
    ordered = sorted(timestamps, key=timestamps.__getitem__, reverse=not wants_oldest)
    return ordered[: ordered.index(best[0]) + 1] if ordered[0] != best[0] else []


def promote_versions(
    query: str,
    texts: Sequence[str],
    candidates: list[int],
    relevance: Mapping[int, float],
    embed: Callable[[str], Vectors],
) -> dict[int, float]:
    """Return scores that put those `candidates` that are versions of the last one's fact ahead of it, in order."""
    query_vector, query_terms = embed(query), set(find_terms(query))
    best_text = _remove_dates(texts[candidates[-1]])
    best_vector = embed(best_text)

    def is_version(index: int) -> bool:
        text = _remove_dates(texts[index])
        vector, terms = embed(text), set(find_terms(text))
        cosine, query_ratio = vector @ best_vector, vector @ query_vector / max(best_vector @ query_vector, 0.01)
        is_newer = (_find_timestamp(texts[index], True) or ()) > (_find_timestamp(texts[candidates[-1]], True) or ())
        if not _CHANGE.search(text if is_newer else best_text):
            return bool(cosine >= _STRICT_COSINE and query_ratio >= _STRICT_QUERY_RATIO)
        names_old_value = not (terms - query_terms).isdisjoint(find_terms(best_text))
        # Without a word of the query, only its meaning can have selected it.
        is_paraphrase = relevance[index] >= RELEVANCE_THRESHOLD and terms.isdisjoint(query_terms)
        return bool(
            names_old_value or is_paraphrase or cosine >= _LENIENT_COSINE or query_ratio >= _LENIENT_QUERY_RATIO
        )

    versions = list(filter(is_version, candidates[:-1]))
    top_score = min(relevance[candidates[-1]] + _SCORE_STEP * len(versions), 1.0)
    return {index: top_score - _SCORE_STEP * rank for rank, index in enumerate([*versions, candidates[-1]])}


def _find_timestamp(text: str, anywhere: bool) -> tuple[int, int, int] | None:
    for mention in find_dates(text if len(text) <= _MAX_NOTE_CHARS else text[: 3 * _TIMESTAMP_MARGIN_CHARS]):
        is_note = len(text) <= _MAX_NOTE_CHARS
        is_at_end = is_note and (anywhere or mention.end >= len(text) - 2)
        if mention.year and (mention.start <= _TIMESTAMP_MARGIN_CHARS or is_at_end):
            return mention.year, mention.month, mention.day
    return None


def _remove_dates(text: str) -> str:
    """Return `text` without its first date, which would make all dated texts similar."""
    mention = find_dates(text)[0]
    return f"{text[: mention.start]} {text[mention.end :]}".strip(" :：,，[]()-")
