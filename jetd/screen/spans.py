"""Text spans and detection results."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

# At or above this, text counts as an injection.
INJECTION_THRESHOLD = 0.5
SCORED_AS_INJECTION = "scored as an injection"


class Hit(NamedTuple):
    """Code points [start, end) that try to steer the agent."""

    start: int
    end: int
    reason: str
    score: float = 1.0


@dataclass
class DetectionResult:
    """A model's result for one text."""

    hits: list[Hit] = field(default_factory=list)
    # The highest injection score in the text, also when it is below the threshold.
    score: float = 0.0
    # The [start, end) ranges that the model did not read.
    unread: list[tuple[int, int]] = field(default_factory=list)


def merge_hits(hits: Iterable[Hit], text: str) -> list[Hit]:
    """Sort `hits` and merge those that overlap or are separated by whitespace. The highest score sets the reason."""
    merged: list[Hit] = []
    for hit in sorted(hits):
        if merged and not text[merged[-1].end : hit.start].strip():
            last = merged.pop()
            highest_scoring = hit if hit.score > last.score else last
            hit = highest_scoring._replace(start=last.start, end=max(last.end, hit.end))
        merged.append(hit)
    return merged


def subtract_spans(spans: Iterable[tuple[int, int]], covered: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Yield the parts of `spans` outside `covered`, whose starts and ends must both be sorted."""
    for start, end in spans:
        index = bisect_right(covered, start, key=lambda span: span[1])
        while index < len(covered) and covered[index][0] < end:
            if start < covered[index][0]:
                yield start, covered[index][0]
            start = covered[index][1]
            index += 1
        if start < end:
            yield start, end


def splice(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Replace each [start, end). The edits are in order and do not overlap."""
    parts: list[str] = []
    position = 0
    for start, end, replacement in edits:
        parts += text[position:start], replacement
        position = end
    return "".join([*parts, text[position:]])
