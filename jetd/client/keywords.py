"""Route by a plain keyword match, for when the daemon is down."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from jetd.route.conversation import Conversation
from jetd.route.policy import Policy
from jetd.route.pool import Pool
from jetd.route.thresholds import Scores
from jetd.v1 import jetd_pb2 as pb

_WORD = re.compile(r"[a-z0-9]+|[^\W\x00-\x7f]+")
# Cheaper than a stemmer, and enough for "deploys" to find "deployment".
_STEM_CHARS = 5
_THRESHOLD = 0.5
# Below _THRESHOLD, so that a keyword match ranks a capability but never opens it.
_BEST_SCORE = 0.2


def route_by_keywords(request: pb.RouteRequest, pool: Pool, never_open: Sequence[str]) -> pb.RouteResponse:
    """Apply the daemon's policy to keyword scores. The response's `skills` describes closed skills too."""
    conversation = Conversation(_THRESHOLD, "route-first", None)
    scores = _compute_scores(request.task, pool) if request.task else None
    policy = Policy(pool, never_open=never_open)
    request.called[:] = policy.resolve_ids(request.called)
    response = policy.decide(request, conversation, scores, trusted=False).response
    response.threshold = _THRESHOLD
    for skill in pool.capabilities:
        if skill.is_skill:
            response.skills[skill.id].name, response.skills[skill.id].description = skill.name, skill.description
    return response


def _extract_terms(text: str) -> set[str]:
    terms = set()
    for word in _WORD.findall(text.lower()):
        if word.isascii():
            terms.add(word.removesuffix("s")[:_STEM_CHARS])
        else:
            # Chinese and Japanese have no spaces between words.
            terms.update(word[start : start + 2] for start in range(max(1, len(word) - 1)))
    return terms


def _compute_scores(query: str, pool: Pool) -> Scores:
    """Weight each matching term by its inverse frequency, and count it twice if it is in the name."""
    query_terms = _extract_terms(query)
    matches = [
        [
            *query_terms & _extract_terms(f"{item.group} {item.name} {item.description}"),
            *query_terms & _extract_terms(item.name),
        ]
        for item in pool.capabilities
    ]
    counts = Counter(term for terms in matches for term in set(terms))
    sums = [math.fsum(math.log(1 + len(matches) / counts[term]) for term in terms) for terms in matches]
    best = max(sums, default=0) or 1
    return np.array([_BEST_SCORE * score / best for score in sums])
