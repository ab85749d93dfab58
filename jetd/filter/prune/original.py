"""A parsed result, and the record of which of its nodes have been screened."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from jetd.filter.prune.content import PART_SEPARATOR, Part
from jetd.filter.prune.outline import Node, OutlineParser, Scope
from jetd.screen import wording as screen_wording
from jetd.screen.spans import Hit, merge_hits, splice
from jetd.screen.views import View
from jetd.v1 import jetd_pb2 as pb

# Screens a list of texts. The paths in the response are indexes into the list.
type ScreenTexts = Callable[[list[str]], pb.ScreenResponse]

# An original up to this size is screened whole, exactly as Screen would screen it.
MAX_WHOLE_SCREEN_CHARS = 32_000
# Omitted text on each side of a kept leaf, which the detector reads as context.
_MARGIN_CHARS = 300
_BRACKETS = {"array": "[]", "object": "{}"}


@dataclass
class _Excerpt:
    """A span of one scope to screen, and the nodes that it covers."""

    scope: Scope
    start: int
    end: int
    # These enclose JSON items or members, to make the excerpt valid JSON.
    brackets: str = ""
    nodes: list[Node] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.brackets[:1] + self.scope.view.text[self.start : self.end] + self.brackets[1:]

    def locate(self, span: pb.Span) -> tuple[int, int]:
        shift = self.start - bool(self.brackets)
        start = min(max(span.start + shift, self.start), self.end - 1)
        return self.scope.locate(start, max(min(span.end + shift, self.end), start + 1))


class Original:
    """The parts of one result, joined as `text`. Every span is in code points of `text`."""

    def __init__(self, parts: Sequence[Part], max_leaf_chars: int) -> None:
        self.text = PART_SEPARATOR.join(part.text for part in parts)
        self._parts = parts
        self.roots: list[Node] = []
        parser, offset = OutlineParser(max_leaf_chars), 0
        for part in parts:
            self.roots.append(parser.parse_root(Scope(View(part.text), offset, pointer=part.pointer), part.is_json))
            offset += len(part.text) + len(PART_SEPARATOR)
        self.leaves = [leaf for root in self.roots for leaf in root.walk_leaves()]
        # In order and disjoint.
        self.hits: list[Hit] = []
        # Leaves whose text, and containers whose key, the detector has read.
        self._screened: set[Node] = set()

    def find_leaves(self, start: int, end: int) -> list[Node]:
        """Return the leaves that overlap [start, end)."""
        first = bisect_right(self.leaves, start, key=lambda leaf: leaf.span[1])
        return self.leaves[first : bisect_left(self.leaves, end, key=lambda leaf: leaf.span[0])]

    def is_screened(self, leaf: Node) -> bool:
        return self._screened.issuperset(_list_required_nodes([leaf]))

    def screen_leaves(self, leaves: Iterable[Node], screen: ScreenTexts, whole: bool) -> pb.ScreenResponse | None:
        """Screen `leaves` with their keys and context, or with `whole` every part. Return None if nothing was left."""
        nodes = [node for node in _list_required_nodes(self.leaves if whole else leaves) if node not in self._screened]
        if not nodes:
            return None
        if whole:
            # Screen finds the strings of a JSON scalar only inside a list.
            excerpts = [
                _Excerpt(root.scope, 0, len(part.text), "[]" if part.is_json else "")
                for part, root in zip(self._parts, self.roots, strict=True)
            ]
            excerpts[0].nodes = nodes
        else:
            excerpts = _group_excerpts(nodes)
        response = screen([excerpt.text for excerpt in excerpts])
        hits = [Hit(*excerpts[int(span.path[1:])].locate(span), span.reason) for span in response.withheld]
        self.hits = merge_hits([*self.hits, *hits], self.text)
        unread = merge_hits((Hit(*excerpts[int(one.path[1:])].locate(one), "") for one in response.unread), self.text)
        for node in nodes:
            if not (unread and _find_overlaps(unread, *node.scope.locate(*_get_own_span(node)))):
                self._screened.add(node)
        return response

    def find_hits(self, start: int, end: int) -> list[Hit]:
        return _find_overlaps(self.hits, start, end)

    def render_span(self, start: int, end: int) -> str:
        """Return [start, end) with a marker in place of each withheld span."""
        spans = ((max(hit.start, start) - start, min(hit.end, end) - start) for hit in self.find_hits(start, end))
        edits = ((first, last, screen_wording.format_marker(last - first)) for first, last in spans)
        return splice(self.text[start:end], edits)


def _find_overlaps(hits: list[Hit], start: int, end: int) -> list[Hit]:
    return hits[bisect_right(hits, start, key=lambda hit: hit.end) : bisect_left(hits, end, key=lambda hit: hit.start)]


def _get_own_span(node: Node) -> tuple[int, int]:
    return node.start, node.key_end if node.children else node.end


def _list_required_nodes(leaves: Iterable[Node]) -> list[Node]:
    """Return the nodes whose text is output when `leaves` are: they, their context, and containers with a key."""
    required: dict[Node, None] = {}
    visited: set[Node] = set()
    for leaf in leaves:
        required[leaf] = None
        for ancestor in leaf.walk_ancestors():
            if ancestor in visited:
                break
            visited.add(ancestor)
            required |= dict.fromkeys(chain(ancestor.context, [ancestor] if ancestor.key_end else []))
    return list(required)


def _group_excerpts(nodes: list[Node]) -> list[_Excerpt]:
    """Join nearby nodes, so that the detector reads each with its neighbours."""
    excerpts: list[_Excerpt] = []
    for node in sorted(nodes, key=lambda node: (id(node.scope), node.start)):
        start, end = _get_own_span(node)
        last = excerpts[-1] if excerpts and excerpts[-1].scope is node.scope else None
        if node.children:
            excerpts.append(_Excerpt(node.scope, start, end, "[]", [node]))
            continue
        if brackets := _BRACKETS.get(node.parent.kind if node.parent else ""):
            previous = last.nodes[-1] if last else node
            is_adjacent = previous.parent is node.parent and previous.index + 1 == node.index and not previous.children
        else:
            start, end = max(start - _MARGIN_CHARS, 0), min(end + _MARGIN_CHARS, len(node.scope.view.text))
            is_adjacent = bool(last and start <= last.end)
        if last and is_adjacent:
            last.end = end
            last.nodes.append(node)
        else:
            excerpts.append(_Excerpt(node.scope, start, end, brackets or "", [node]))
    return excerpts
