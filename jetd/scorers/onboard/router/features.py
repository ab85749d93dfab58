"""Retrieval of the best candidates for a query, and the features from which the verifier scores them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jetd.scorers.onboard.arrays import Float64Array, Vectors
from jetd.scorers.onboard.router.index import Index, PoolVectors
from jetd.scorers.onboard.router.profiles import FIELDS
from jetd.scorers.onboard.router.query import Query

# The kinds of match: the BM25 fields, then the cosine.
SUMMARY, WHOLE, NAME, EXCLUDED, BIGRAMS, COSINE = range(len(FIELDS) + 1)
_MAX_CANDIDATES = 24
# Only this many of the best count towards a share, or the mass of a large pool would dilute a good match.
_MAX_COMPETITORS = 300


@dataclass(frozen=True)
class Matches:
    """How one query matches one pool."""

    query: Query
    index: Index
    # Indexed by kind of match, part of the query, and capability. Without vectors, the cosines are zero.
    values: Float64Array
    vectors: PoolVectors | None

    @property
    def mode(self) -> str:
        return "keyword" if self.query.vectors is None else "model"


@dataclass(frozen=True)
class Candidates:
    indexes: NDArray[np.intp]
    # One row for each candidate.
    features: Float64Array
    # The log of the largest share of the evidence for a part of the query: of every member, and of each candidate.
    member_log_shares: Float64Array
    log_shares: Float64Array
    # By how much the closest of each candidate's exclusions is closer to the query than the candidate is.
    exclusion_margins: Float64Array


def match_query(query: Query, index: Index, vectors: PoolVectors | None) -> Matches:
    values = np.zeros((len(FIELDS) + 1, len(query.terms), len(index.is_skill)))
    keyword_scores = index.keywords.match(
        [(field, terms) for field in FIELDS for terms in (query.bigrams if field == FIELDS[BIGRAMS] else query.terms)]
    )
    values[:COSINE] = keyword_scores.reshape(values[:COSINE].shape)
    if vectors is not None and query.vectors is not None:
        # For so few rows, a matrix product would spend longer rearranging the pool than multiplying it.
        values[COSINE] = [vectors.rows @ part for part in query.vectors]
    return Matches(query, index, values, vectors)


def _compute_log_shares(evidence: Float64Array, baseline: float) -> Float64Array:
    """Return each row's log softmax, with one more class for "nothing fits" whose evidence is `baseline`."""
    is_large = evidence.shape[1] > _MAX_COMPETITORS
    best = np.partition(evidence, -_MAX_COMPETITORS)[:, -_MAX_COMPETITORS:] if is_large else evidence
    return np.asarray(evidence - np.log(np.exp(best).sum(axis=1, keepdims=True) + np.exp(baseline)))


def _compute_margins(values: Float64Array, floor: float) -> Float64Array:
    """Return how far each value is above the best of the others and `floor`."""
    second, first = np.sort(np.append(values, floor))[-2:]
    return np.asarray(values - np.where(values == first, second, first))


def _find_exclusion_margins(matches: Matches, indexes: NDArray[np.intp], query_vector: Vectors) -> Float64Array:
    margins = np.full(len(indexes), -0.4)
    if matches.vectors and matches.vectors.exclusions:
        for row, index in enumerate(indexes.tolist()):
            if (exclusions := matches.vectors.exclusions.get(index)) is not None:
                margins[row] = (exclusions @ query_vector).max() - matches.values[COSINE, 0, index]
    return margins.clip(min=-0.4)


def find_candidates(
    matches: Matches, members: NDArray[np.intp], evidence_weights: Float64Array, intent_logit: float
) -> Candidates:
    """Return the best of `members`, the indexes of the pool's skills or of its tools. The two kinds do not compete.

    `evidence_weights` holds one weight for each kind of match, then the evidence for "nothing fits".
    """
    query, index, baseline = matches.query, matches.index, float(evidence_weights[-1])
    evidence = (evidence_weights[:-1] @ matches.values.swapaxes(0, 1))[:, members]
    log_shares = _compute_log_shares(evidence, baseline)
    best_log_shares = log_shares.max(axis=0)
    count = min(_MAX_CANDIDATES, len(best_log_shares))
    best = np.argpartition(-(best_log_shares + 0.3 * log_shares[0]), count - 1)[:count]
    indexes = members[best]
    values = matches.values[:, :, indexes]
    exclusion_margins = np.zeros(count)
    if query.vectors is not None:
        exclusion_margins = _find_exclusion_margins(matches, indexes, query.vectors[0])
    shares = np.exp(best_log_shares[best])
    groups = index.groups[indexes]
    group_shares = (groups[:, None] == groups) @ shares - shares
    columns = (
        *values[:, 0],
        values[COSINE].max(axis=0),
        values[SUMMARY].max(axis=0),
        log_shares[0, best].clip(min=-12),
        best_log_shares[best].clip(min=-12),
        np.exp(log_shares[0, best]),
        _compute_margins(evidence[0, best], baseline - 4).clip(-10, 8),
        _compute_margins(values[COSINE, 0], 0),
        _compute_margins(best_log_shares[best], -4).clip(-10, 8),
        exclusion_margins,
        np.where((groups > 0) & ~index.is_skill[indexes], group_shares.clip(max=1), 0),
        values[COSINE, 0].max(),
        np.log(min(max(len(best_log_shares), 30), 500)),
        np.log1p(min(len(query.terms[0]), 60)),
        len(query.terms) > 1,
        # The share of the query's terms that occur in the pool is low when their languages differ.
        index.keywords.compute_coverage("whole", query.terms[0]),
        -np.logaddexp(0, -intent_logit),
    )
    features = np.empty((count, len(columns)))
    for column, feature in enumerate(columns):
        features[:, column] = feature
    return Candidates(indexes, features, best_log_shares, best_log_shares[best], exclusion_margins)
