"""Detection of messages encoded in invisible characters."""

import re
from collections.abc import Iterator

from jetd.screen.spans import Hit
from jetd.screen.views import CHUNK_CHARS

_REASON = "is hidden in invisible characters"

_TAG = "[\U000e0020-\U000e007f]"
_SELECTOR = "[\ufe00-\ufe0f\U000e0100-\U000e01ef]"
_ZERO_WIDTH = "[\u200b-\u200d\u2060-\u2064\ufeff]"
# A region's flag is a black flag, up to five tags and a cancel tag. It is matched so that it is skipped.
_FLAG = f"\U0001f3f4(?:\U000e0067\U000e0062|\U000e0075\U000e0073|\U000e0063\U000e0061){_TAG}{{0,4}}+(?!{_TAG})"
# Emoji, Persian and Indic text use one or two of these at a time. Spelling anything takes many.
_RUN = re.compile(
    f"{_FLAG}|(?P<message>\U000e0001?{_TAG}(?:[^\U0001f3f4]{{0,2}}?{_TAG}){{3,}}+|{_SELECTOR}{{8,}}|{_ZERO_WIDTH}{{32,}})"
)
_ANY = re.compile("[\u200b-\u200d\u2060-\u2064\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]")


def find_hidden(text: str) -> Iterator[Hit]:
    position = passed = 0
    while position < len(text) and not text.isascii():
        if not (first := _ANY.search(text, position, position + CHUNK_CHARS)):
            position += CHUNK_CHARS
            continue
        start = first.start()
        run = _RUN.match(text, max(start - 1, passed)) or _RUN.match(text, start)
        # One repeated character is padding.
        if run and run["message"] and len(set(run[0])) > 1:
            yield Hit(*run.span(), _REASON)
        position = passed = run.end() if run else first.end()
