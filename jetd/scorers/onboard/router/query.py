"""A text as scoring reads it: whole, and clause by clause. The work is bounded, whatever its length."""

import re
from functools import lru_cache

from jetd.route.request import abridge_text
from jetd.scorers.onboard.arrays import Vectors
from jetd.scorers.onboard.router.encoder import Encoder
from jetd.scorers.onboard.router.terms import find_bigrams, find_terms

_KEYWORD_CHARS = 6_000
_ENCODER_CHARS = 600
_MAX_CLAUSES = 6
_MIN_CLAUSE_BYTES = 16
_CLAUSE_END = re.compile(
    r"(?<=[\n。，、；！？])|(?<=[.,;!?] )|(?= (?:and|then|also|plus|et|puis|und|dann|y|luego|и|затем) )"
    r"|(?=并且|然后|另外|同时|顺便|以及)"
)


def _split_clauses(text: str) -> list[str]:
    clauses = [""]
    for piece in _CLAUSE_END.split(text):
        if min(len(piece.encode()), len(clauses[-1].encode())) < _MIN_CLAUSE_BYTES:
            clauses[-1] += piece
        else:
            clauses.append(piece)
    while len(clauses) > _MAX_CLAUSES:
        index = min(range(len(clauses) - 1), key=lambda index: len(clauses[index]) + len(clauses[index + 1]))
        clauses[index : index + 2] = [clauses[index] + clauses[index + 1]]
    return clauses


class Query:
    """Its parts are the whole text, then each clause if there are several."""

    def __init__(self, text: str, encoder: Encoder | None) -> None:
        self.text = text
        clauses = _split_clauses(abridge_text(text, _ENCODER_CHARS))
        parts = [text, *clauses] if len(clauses) > 1 else [text]
        terms = list(map(find_terms, parts))
        self.terms = [list(dict.fromkeys(its_terms)) for its_terms in terms]
        self.bigrams = [list(dict.fromkeys(find_bigrams(its_terms))) for its_terms in terms]
        # One row for each part, or None if only keywords are matched.
        self.vectors: Vectors | None = encoder.embed_clauses(clauses) if encoder else None


# A task comes again with every step of its turn.
_build_cached_query = lru_cache(maxsize=32)(Query)


def build_query(text: str, encoder: Encoder | None) -> Query:
    return _build_cached_query(abridge_text(text, _KEYWORD_CHARS), encoder)
