"""Find skills whose descriptions say nearly the same, by the cosine of their TF-IDF vectors."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from jetd.route.pool import Capability

_MIN_SIMILARITY = 0.6
_MAX_OVERLAPS = 5
# A term in more descriptions than this has little weight, and would make the comparison quadratic.
_MAX_POSTINGS = 100
# Words, and each pair of Chinese characters.
_TERM = re.compile(r"(?=([\u4e00-\u9fff]{2}))|([^\W\u4e00-\u9fff]{2,})")


def find_overlaps(skills: Sequence[Capability]) -> dict[str, list[str]]:
    """Return the names of the most similar other skills, for each skill that has any."""
    term_sets = [
        {pair or word.removesuffix("s") for pair, word in _TERM.findall(s.description.lower())} for s in skills
    ]
    postings: defaultdict[str, list[int]] = defaultdict(list)
    for index, terms in enumerate(term_sets):
        for term in terms:
            postings[term].append(index)
    # The constant keeps shared terms from losing all weight among a handful of skills.
    weights = {term: math.log(1 + (len(skills) + 20) / len(indexes)) ** 2 for term, indexes in postings.items()}
    norms = [math.sqrt(sum(map(weights.__getitem__, terms))) for terms in term_sets]
    overlaps = {}
    for index, terms in enumerate(term_sets):
        shared = Counter(other for term in terms for other in postings[term][:_MAX_POSTINGS] if other != index)
        similarities = {
            other: sum(map(weights.__getitem__, terms & term_sets[other])) / (norms[index] * norms[other])
            for other, _ in shared.most_common(4 * _MAX_OVERLAPS)
        }
        ranked = sorted(similarities, key=lambda other: (-similarities[other], other))[:_MAX_OVERLAPS]
        if names := [skills[other].name for other in ranked if similarities[other] >= _MIN_SIMILARITY]:
            overlaps[skills[index].name] = names
    return overlaps
