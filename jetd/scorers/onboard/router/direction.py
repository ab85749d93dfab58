"""The direction of a conversion: "Markdown to PDF" does not ask for `pdf-to-markdown`."""

import itertools
import re
from functools import lru_cache

from jetd.scorers.onboard.router.terms import find_terms, split_identifiers

type Conversions = frozenset[tuple[str, str]]

_MAX_CHARS = 600
# How many terms on each side of the preposition may name the source and the target.
_WINDOW_TERMS = 3
_SENTENCE_END = re.compile(r"[.;。；\n](?!\w)")
_PREPOSITION = re.compile(
    r"(?i)(?P<forward>\b(?:to|into|as|vers|en|nach|zu|в)\b|->|→|转|轉|导出[为成]|[变换改]成|を|から|[을를]\s)"
    r"|\b(?:from|out of|depuis|à partir d\w|desde|aus|из)\b"
)
# "Add tests to an API" has a preposition too, so only a converter's name or summary gives a direction.
_CONVERTER_NAME = re.compile(r"(?i)\w (?:to|from) \w")
_CONVERTER_SUMMARY = re.compile(
    r"(?i)\b(?:[ck]onver|transform|turn|export|render|migrat|translat|generat)|转|変換|변환"
)
_BOTH_DIRECTIONS = re.compile(r"(?i)\b(?:between|vice versa|and back|to and from|bidirectional)\b|↔|<->|互转|互相|双向")


@lru_cache(maxsize=256)
def find_conversions(text: str) -> Conversions:
    """Return the (source, target) term pairs that surround a preposition of direction in `text`."""
    pairs: set[tuple[str, str]] = set()
    for sentence in _SENTENCE_END.split(text[:_MAX_CHARS]):
        matches = list(_PREPOSITION.finditer(sentence))
        for index, match in enumerate(matches):
            start = matches[index - 1].end() if index else 0
            following = matches[index + 1] if index + 1 < len(matches) else None
            before = _find_latin_terms(sentence[start : match.start()])[-_WINDOW_TERMS:]
            after = _find_latin_terms(sentence[match.end() : following and following.start()])[:_WINDOW_TERMS]
            pairs.update(itertools.product(before, after) if match["forward"] else itertools.product(after, before))
    return frozenset((source, target) for source, target in pairs if source != target)


def _find_latin_terms(text: str) -> list[str]:
    """Return the terms that can name a format. Formats keep their Latin names in every language."""
    return [term for term in find_terms(text) if term.isascii()]


def is_reversed(requested: Conversions, name: str, description: str) -> bool:
    """Return whether the capability converts in the opposite direction to `requested`, and not in the same."""
    name, summary = split_identifiers(name), _SENTENCE_END.split(description[:_MAX_CHARS], maxsplit=1)[0]
    if not (_CONVERTER_NAME.search(name) or _CONVERTER_SUMMARY.search(summary)):
        return False
    offered = find_conversions(f"{name}. {summary}")
    opposite_count = sum((target, source) in offered for source, target in requested - offered)
    # A verb beside a format pairs with anything, so only pairs whose terms are on both sides show a direction.
    sources, targets = ({pair[side] for pair in offered} for side in (0, 1))
    is_offered = any(source in targets and target in sources for source, target in requested & offered)
    return opposite_count > 0 and not is_offered and not _BOTH_DIRECTIONS.search(description)
