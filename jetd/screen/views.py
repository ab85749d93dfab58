"""Rewritten text with a mapping back to the original offsets."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

Replace = Callable[[re.Match[str]], str]

# A regular expression keeps the GIL for as long as it runs, so long texts are taken this much at a time.
CHUNK_CHARS = 65_536
_SAFE_CUT = re.compile(r"[.。,][ \n]?(?=\w)")


class _Edit(NamedTuple):
    start: int
    end: int
    old_start: int
    old_end: int


@dataclass(slots=True)
class View:
    """An unmodified text."""

    text: str

    def rewrite(self, pattern: re.Pattern[str], replace: Replace, substrings: Iterable[str] = ("",)) -> View:
        """Substitute `pattern`. Every match must contain one of `substrings`, which are faster to search for."""
        for substring in substrings:
            if substring in self.text:
                text, count = pattern.subn(replace, self.text)
                return Rewritten(text, self, pattern, replace) if count else self
        return self

    def part(self, start: int, end: int) -> View:
        return _Shifted(self.text[start:end], self, start)

    def replace_text(self, text: str) -> View:
        """Return a view of `text`, which must have the length of this view."""
        return _Shifted(text, self, 0)

    def transform_in_chunks(self, change: Callable[[View], View]) -> View:
        """Apply `change` chunk by chunk. It must not match across a period or a comma."""
        if len(self.text) <= CHUNK_CHARS:
            return change(self)
        pieces, start = [], 0
        while start < len(self.text):
            cut = _SAFE_CUT.search(self.text, start + CHUNK_CHARS // 2, start + CHUNK_CHARS)
            end = cut.end() if cut else start + CHUNK_CHARS
            pieces.append(change(self.part(start, end)))
            start = end
        starts = list(accumulate((len(piece.text) for piece in pieces), initial=0))
        return _Joined("".join(piece.text for piece in pieces), pieces, starts)

    def locate(self, start: int, end: int) -> tuple[int, int]:
        """Return the range of the original text that became [start, end), which must not be empty."""
        return start, end


@dataclass(slots=True)
class _Shifted(View):
    parent: View
    offset: int

    def locate(self, start: int, end: int) -> tuple[int, int]:
        return self.parent.locate(start + self.offset, end + self.offset)


@dataclass(slots=True)
class _Joined(View):
    pieces: list[View]
    starts: list[int]

    def locate(self, start: int, end: int) -> tuple[int, int]:
        return self._locate_character(start)[0], self._locate_character(end - 1)[1]

    def _locate_character(self, index: int) -> tuple[int, int]:
        piece = bisect_right(self.starts, index) - 1
        index -= self.starts[piece]
        return self.pieces[piece].locate(index, index + 1)


@dataclass(slots=True)
class Rewritten(View):
    """Its text is `pattern.sub(replace, parent.text)`."""

    parent: View
    pattern: re.Pattern[str]
    replace: Replace
    # Most text has no hit, so these are computed on demand.
    _edits: list[_Edit] | None = None

    def locate(self, start: int, end: int) -> tuple[int, int]:
        return self.parent.locate(self._locate_character(start)[0], self._locate_character(end - 1)[1])

    def _locate_character(self, index: int) -> tuple[int, int]:
        self._edits = self._edits or self._find_edits()
        edit = self._edits[bisect_right(self._edits, index, key=lambda edit: edit.start) - 1]
        if index < edit.end:
            return edit.old_start, edit.old_end
        old = edit.old_end + index - edit.end
        return old, old + 1

    def _find_edits(self) -> list[_Edit]:
        edits = [_Edit(0, 0, 0, 0)]
        for match in self.pattern.finditer(self.parent.text):
            length = len(self.replace(match))
            if length != len(match[0]):
                start = edits[-1].end + match.start() - edits[-1].old_end
                edits.append(_Edit(start, start + length, *match.span()))
        return edits
