"""Score adjustments for dates and identifiers, which the models match only approximately."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from jetd.scorers.onboard.arrays import Float64Array
from jetd.scorers.onboard.relevance.dates import find_dates, find_query_dates

# In logits of the fused score.
_SAME_DAY_BONUS = 6.0
_SAME_MONTH_BONUS = 3.0
_IDENTIFIER_BONUS = 1.5
_SIMILAR_IDENTIFIER_PENALTY = 3.0
_MIN_IDENTIFIER_SIMILARITY = 0.7
_MAX_QUERY_IDENTIFIERS = 8
_MAX_COMPARED_TOKENS = 100

_TOKEN = re.compile(r"_*+[A-Za-z0-9]++(?:(?:_++|[-./:]{1,2})[A-Za-z0-9]++)*+_*+")
_IDENTIFIER_SIGN = re.compile(r"_|[a-z][A-Z]|\w\w[./:]+[A-Za-z]\w|[A-Za-z]-?\d|\d[.:]\d+[.:]\d|^\d{5}|\w-\w+-\w")
# A query with these asks about a range, which an equal date does not answer better than another.
_DATE_RANGE = re.compile(r"\b(?:before|after|since|until|between)\b|之前|之后|以前|以后|以来|之间", re.IGNORECASE)


def compute_exact_match_bonuses(query: str, texts: Sequence[str]) -> Float64Array:
    """Return a logit to add to each text's score."""
    return _compute_date_bonuses(query, texts) + _compute_identifier_bonuses(query, texts)


def _compute_date_bonuses(query: str, texts: Sequence[str]) -> Float64Array:
    bonuses = np.zeros(len(texts))
    periods = find_query_dates(query)
    if periods and not _DATE_RANGE.search(query):
        for index, text in enumerate(texts):
            matched = [period for mention in find_dates(text) for period in periods if mention.is_within(period)]
            bonuses[index] = max((_SAME_DAY_BONUS if one.day else _SAME_MONTH_BONUS for one in matched), default=0)
    return bonuses


def _compute_identifier_bonuses(query: str, texts: Sequence[str]) -> Float64Array:
    bonuses = np.zeros(len(texts))
    identifiers = [token for token in dict.fromkeys(_TOKEN.findall(query)) if _IDENTIFIER_SIGN.search(token)]
    del identifiers[_MAX_QUERY_IDENTIFIERS:]
    for identifier in identifiers:
        # A qualified name or a path still holds the identifier. A longer name or version does not.
        pattern = re.compile(rf"(?<![\w])(?<!\w-){re.escape(identifier)}(?!\w|-\w|\.\d)", re.ASCII)
        is_exact = np.array([bool(pattern.search(text)) for text in texts])
        if not is_exact.any():
            folded = re.compile(pattern.pattern, re.ASCII | re.IGNORECASE)
            is_exact = np.array([bool(folded.search(text)) for text in texts])
        if is_exact.any():
            is_similar = [
                not exact and _has_similar_token(text, identifier) for exact, text in zip(is_exact, texts, strict=True)
            ]
            bonuses += (_IDENTIFIER_BONUS * is_exact - _SIMILAR_IDENTIFIER_PENALTY * np.array(is_similar)) / len(
                identifiers
            )
    return bonuses


def _has_similar_token(text: str, identifier: str) -> bool:
    matcher = SequenceMatcher(b=identifier.lower()[:100])
    tokens = [token for token in dict.fromkeys(_TOKEN.findall(text)) if _IDENTIFIER_SIGN.search(token)]
    for token in tokens[:_MAX_COMPARED_TOKENS]:
        matcher.set_seq1(token.lower()[:100])
        if identifier in token or matcher.quick_ratio() >= _MIN_IDENTIFIER_SIMILARITY:
            return True
    return False
