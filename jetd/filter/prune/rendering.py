"""Render a selection of leaves, with a marker in place of each omitted run."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from jetd.filter.prune import wording
from jetd.filter.prune.original import Original
from jetd.filter.prune.outline import Node
from jetd.screen.spans import Hit

_WHITE_SPACE = re.compile(r"\s*+")
_ESCAPED_WHITE_SPACE = re.compile(r"(?:\s|\\++[nrt])*+")


@dataclass
class Gap:
    """An omitted span of the original, and the container whose children it held."""

    start: int
    end: int
    container: Node
    item_count: int = 0

    @property
    def is_text(self) -> bool:
        return self.container.kind not in ("array", "object")

    def format_marker(self, result_id: str) -> str:
        marker = wording.format_marker(wording.Omission(self.end - self.start, result_id, self.start, self.item_count))
        if self.is_text:
            return marker
        quote = self.container.scope.quote
        key = f"{quote}{wording.OMITTED_KEY}_{self.start}{quote}:" if self.container.kind == "object" else ""
        return f"{key}{quote}{marker}{quote}"


class Rendering(NamedTuple):
    # One for each part of the original.
    texts: list[str]
    gaps: list[Gap]


def render_selection(original: Original, leaves: Iterable[Node], result_id: str) -> Rendering:
    """Render `leaves`, which must be screened, with their context."""
    kept_children: defaultdict[Node, set[int]] = defaultdict(set)
    for node in leaves:
        while parent := node.parent:
            is_open = parent in kept_children
            kept_children[parent].update([node.index] if is_open else [one.index for one in (node, *parent.context)])
            if is_open:
                break
            node = parent
    rendering = Rendering([], [])
    for root in original.roots:
        position, pieces = root.scope.base_offset, list[str]()
        for gap in _merge_gaps(_find_gaps(root, kept_children), original.text):
            pieces += original.render_span(position, gap.start), gap.format_marker(result_id)
            rendering.gaps.append(gap)
            position = gap.end
        pieces.append(original.render_span(position, root.scope.base_offset + len(root.scope.view.text)))
        rendering.texts.append("".join(pieces))
    return rendering


def list_hit_spans(hits: Iterable[Hit], root: Node) -> Iterator[Hit]:
    """Yield the hits that lie in the part `root`, relative to that part."""
    offset = root.scope.base_offset
    for hit in hits:
        if offset <= hit.start < offset + len(root.scope.view.text):
            yield hit._replace(start=hit.start - offset, end=hit.end - offset)


def _find_gaps(container: Node, kept_children: dict[Node, set[int]]) -> Iterator[Gap]:
    children, first_omitted = container.children, 0
    for index in [*sorted(kept_children.get(container, ())), len(children)]:
        if first_omitted < index:
            gap = Gap(children[first_omitted].span[0], children[index - 1].span[1], container)
            if not gap.is_text:
                gap.item_count = sum(child.item_count for child in children[first_omitted:index])
            elif children[0].scope is container.scope:
                # White space at either end of a text goes with the omitted run.
                gap.start = gap.start if first_omitted else container.span[0]
                gap.end = gap.end if index < len(children) else container.span[1]
            yield gap
        if index < len(children):
            yield from _find_gaps(children[index], kept_children) if children[index].children else ()
        first_omitted = index + 1


def _merge_gaps(gaps: Iterable[Gap], text: str) -> list[Gap]:
    """Join text gaps that have only white space between them, as at the end of a section."""
    merged: list[Gap] = []
    for gap in gaps:
        last, scope = merged[-1] if merged else None, gap.container.scope
        is_same_text = last and last.is_text and gap.is_text and last.container.scope is scope
        blank = _ESCAPED_WHITE_SPACE if len(scope.quote) > 1 else _WHITE_SPACE
        if last and is_same_text and blank.fullmatch(text, last.end, gap.start):
            last.end = gap.end
        else:
            merged.append(gap)
    return merged
