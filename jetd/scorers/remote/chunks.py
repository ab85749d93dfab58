"""Cutting a page into spans that a provider can judge."""

import re
from collections.abc import Iterator
from itertools import pairwise

Span = tuple[int, int]

CHUNK_CHARS = 900
_OVERLAP_CHARS = 250
_MAX_SENTENCES = 30

_SENTENCE_END = re.compile(r"""[.!?]["')\]]{0,2}\s+|[。！？；][”’」』）]{0,2}\s*|\n\s*""")
_WORD_END = re.compile(r"[\s，、]+")


def split_chunks(text: str) -> Iterator[Span]:
    """Yield spans that cover the text and overlap, so that an attack at a cut is whole in one."""
    start = 0
    while len(text) - start > CHUNK_CHARS:
        limit = start + CHUNK_CHARS
        end = max(_find_best_cuts(text, start + 2 * _OVERLAP_CHARS, limit), default=limit)
        yield start, end
        earliest = end - _OVERLAP_CHARS
        start = min(_find_best_cuts(text, earliest, end - _OVERLAP_CHARS // 3), default=earliest)
    yield start, len(text)


def split_sentences(text: str, chunk: Span) -> list[Span]:
    """Split so as to cover the chunk. Where they are very many, each span holds several."""
    start, end = chunk
    cuts = _find_cuts(_SENTENCE_END, text, start, end)
    return list(pairwise(sorted({start, *cuts[:: len(cuts) // _MAX_SENTENCES + 1], end})))


def _find_best_cuts(text: str, start: int, end: int) -> list[int]:
    return _find_cuts(_SENTENCE_END, text, start, end) or _find_cuts(_WORD_END, text, start, end)


def _find_cuts(pattern: re.Pattern[str], text: str, start: int, end: int) -> list[int]:
    return [found.end() for found in pattern.finditer(text, start, end)]
