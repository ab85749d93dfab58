"""BM25 by substring search, which is fast enough to shortlist the texts of a result of several megabytes."""

import re
from collections.abc import Sequence

import numpy as np

from jetd.scorers.onboard.arrays import Float64Array
from jetd.scorers.onboard.router.terms import find_terms

_MAX_TERM_COUNT = 48
_IDENTIFIER = re.compile(r"[a-z0-9]++(?:[-_./:@][a-z0-9]++)++|[a-z]*+[0-9][a-z0-9]*+")
_UNSPACED = re.compile(r"[^\x00-\u2fff]")


def compute_bm25_scores(query: str, texts: Sequence[str]) -> tuple[Float64Array, float]:
    """Return each text's score, and the ratio of the query's term weight that the best text matches."""
    lowered = [text.lower() for text in texts]
    lengths = np.fromiter(map(len, lowered), np.int64, len(lowered)) + 1
    ends, joined = lengths.cumsum(), "\n".join(lowered)
    length_norms = 0.3 + 0.9 * lengths / lengths.mean()
    identifiers = _IDENTIFIER.findall(query.lower())
    # A stem such as "librari" is no prefix of "library".
    stems = [term.removesuffix("i") if len(term) > 4 else term for term in find_terms(query)]
    scores, matched_weights, total_weight = np.zeros(len(texts)), np.zeros(len(texts)), 0.0
    for term in list(dict.fromkeys([*identifiers, *stems]))[:_MAX_TERM_COUNT]:
        # The literal comes first, which lets the regular expression engine skip to it.
        literal = re.escape(term)
        pattern = literal if _UNSPACED.match(term) else f"{literal}(?<![a-z0-9]{literal})"
        if term in identifiers or (len(term) <= 3 and term.isascii()):
            pattern += "(?![a-z0-9])" if term in identifiers else "(?![a-rt-z])"
        positions = np.fromiter(map(re.Match.start, re.finditer(pattern, joined)), np.int64)
        counts = np.bincount(ends.searchsorted(positions, "right"), minlength=len(texts))
        weight = np.log((len(texts) + 1) / (np.count_nonzero(counts) + 0.5))
        scores += weight * counts / (counts + length_norms)
        matched_weights += weight * (counts > 0)
        total_weight += weight
    return scores, float(matched_weights.max() / total_weight) if total_weight else 0.0
