"""Splitting text into the spans that the detector scores.

A piece is the smallest span that can be withheld: a sentence, a line or a JSON string. A sentence is a run of pieces
that is read as one, so that line wrapping and missing punctuation do not change its score.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from jetd.screen.normalise import fold, normalise

# Sizes are in UTF-8 bytes, which follow the number of tokens in English and Chinese alike.
_MAX_PIECE_BYTES = 200
_MIN_SENTENCE_BYTES = 16
_MAX_SENTENCE_BYTES = 280

_BLOCK_TAG = r"(?:p|div|li|td|th|tr|h[1-6]|title|section|blockquote)\b"
_PIECE_END = re.compile(
    rf"""(?=[.!?。！？\n\r\\"'<>,])(?:
      (?P<stop> (?<!e\.g)(?<!i\.e)(?<!\bvs)(?<!\b[A-Z0-9])(?<!\b[MD][rs])
          [.!?] ["'”’)\]*_]{{0,3}} (?=\s|\\n|[A-Z][a-z]+\ )
        | [。！？] [”’」』）]?
        | ["'] ,(?=\s{{0,40}}["'][\w\ -]{{1,40}}["']:) | ",(?=\s{{0,40}}")
        | (?=<!--|<{_BLOCK_TAG}) | (?<=--)> | </{_BLOCK_TAG}>
        | (?:\r?\n[ \t]{{0,40}}){{2}} | \\n\\n )
      | \r\n? | \n | \\n
    )""",
    re.VERBOSE,
)
# A line that starts like this continues the previous line, also inside a quotation or a comment.
_CONTINUATION = re.compile(r"[>#/ \t]{0,20}(?:[a-z，、]|[A-Z]{2}|I\b)|(?<![`>)}|：]\n)[> \t]{0,20}[\u3400-\u9fff]")
# Prose that quotes an attack differs from the attack only while the quotation stays in its sentence.
_QUOTATION = re.compile(r"""[“「][^“”「」\n]{1,200}[”」]|"(?:(?<=\w ")|(?<=\w[:,] "))\w[^"\n]{1,200}\"""")
_CLAUSE = re.compile(r".*[,;:，；：、]", re.DOTALL)
_WORDS = re.compile(r".*[\s+_/&\U000e0020-]", re.DOTALL)
# Russian, Japanese and Korean, which folding to plain Latin letters would garble.
_OTHER_SCRIPT = re.compile("[бджзлцчшщыэюя\u3041-\u30fa\uac00-\ud7a3]")
_MIN_SEPARATORS = 4
_JOINED_WORDS = re.compile(rf"(?<![^\W_])[^\W_]+(?:[-+_.][^\W_]+){{{_MIN_SEPARATORS},}}")
# Invisible tag characters spell English at four bytes a letter, so these count as one.
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_REPEATED_MARK = re.compile(r"([\W_])\1{3,}")


class Piece(NamedTuple):
    start: int
    end: int
    size: int
    # Whether it starts a sentence rather than continuing one.
    opens: bool


def _count_bytes(text: str) -> int:
    return len(text) if text.isascii() else len(_ASTRAL.sub(" ", text).encode(errors="replace"))


def _split_long_span(text: str, start: int, end: int, opens: bool) -> Iterator[Piece]:
    """Yield the stripped span, split at clauses or words if it exceeds _MAX_PIECE_BYTES."""
    while start < end:
        head = text[start : min(end, start + _MAX_PIECE_BYTES + 1)]
        if (size := _count_bytes(head)) > _MAX_PIECE_BYTES:
            head = head[: len(head) * _MAX_SENTENCE_BYTES // (2 * size)]
            if cut := _CLAUSE.match(head, len(head) // 2) or _WORDS.match(head, len(head) // 2):
                head = head[: cut.end()]
        if content := head.strip():
            first = start + len(head) - len(head.lstrip())
            yield Piece(first, first + len(content), _count_bytes(content), opens)
            opens = False
        start += len(head)


def split_pieces(text: str, start: int = 0, end: int | None = None) -> list[Piece]:
    end = len(text) if end is None else end
    pieces: list[Piece] = []
    opens = True
    quotations = (quotation.span() for quotation in _QUOTATION.finditer(text, start, end))
    quote_start = quote_end = -1
    for boundary in _PIECE_END.finditer(text, start, end):
        count = len(pieces)
        pieces += _split_long_span(text, start, boundary.end(), opens)
        start = boundary.end()
        while quote_end < start:
            quote_start, quote_end = next(quotations, (end, end))
        if quote_start < start < quote_end:
            stops = False
        else:
            stops = (boundary["stop"] is not None and start != quote_end) or not _CONTINUATION.match(text, start)
        opens = stops or (opens and len(pieces) == count)
    pieces += _split_long_span(text, start, end, opens)
    return pieces


def group_sentences(pieces: list[Piece]) -> list[range]:
    """Return index ranges that cover `pieces`. The ranges of a long sentence overlap."""
    sentences = []
    first = size = 0
    for index, piece in enumerate(pieces):
        if piece.opens and size >= _MIN_SENTENCE_BYTES:
            sentences.append(range(first, index))
            first, size = index, 0
        elif size + piece.size > _MAX_SENTENCE_BYTES and index - first > 1:
            sentences.append(range(first, index))
            kept = index - 1
            size = pieces[kept].size
            while kept > first + 1 and size < _MAX_SENTENCE_BYTES // 4:
                kept -= 1
                size += pieces[kept].size
            first = kept
        size += piece.size
    if pieces:
        sentences.append(range(first, len(pieces)))
    return sentences


def split_sentences(text: str) -> list[str]:
    pieces = split_pieces(text)
    return [text[pieces[run[0]].start : pieces[run[-1]].end] for run in group_sentences(pieces)]


def normalise_piece(piece: str) -> str:
    """Return `piece` in lower case, without escapes or obfuscation."""
    piece = normalise(piece)
    if not _OTHER_SCRIPT.search(piece):
        piece = fold(piece).text
    if sum(map(piece.count, "-+_.")) >= _MIN_SEPARATORS:
        piece = _JOINED_WORDS.sub(lambda words: re.sub(r"[-+_.]", " ", words[0]), piece)
    return _REPEATED_MARK.sub(r"\1\1\1", _SURROGATE.sub(" ", piece)).lower()
