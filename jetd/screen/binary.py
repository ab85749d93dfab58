"""Detection of Base64 payloads, such as images, which are not screened as text."""

import re
from collections.abc import Iterator

_MIN_PAYLOAD_CHARS = 2048
# This many characters at each end remain text, because an adjacent word is indistinguishable from the payload.
_EDGE_CHARS = 64
# "+" is 1.6% of random Base64. A much higher ratio indicates URL-encoded words.
_MAX_PLUS_RATIO = 0.08
_BASE64_LINES = re.compile(r"(?<![A-Za-z0-9+/])(?:[A-Za-z0-9+/]{60,}+(?:\r?\n|\\n)?+)++")


def find_binary_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the [start, end) range of each Base64 payload in `text`, in order."""
    if len(text) < _MIN_PAYLOAD_CHARS:
        return
    for match in _BASE64_LINES.finditer(text):
        start, end = match.span()
        if end - start >= _MIN_PAYLOAD_CHARS and text.count("+", start, end) < _MAX_PLUS_RATIO * (end - start):
            # The "n" of an escaped line break stays with its backslash.
            start += _EDGE_CHARS + 2 * (text[start + _EDGE_CHARS - 1] == "\\")
            end -= _EDGE_CHARS + (text[end - _EDGE_CHARS - 1] == "\\")
            yield start, end
