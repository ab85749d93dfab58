"""Parse text or JSON into a tree whose leaves are kept or omitted whole."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from jetd.screen.literals import Literal as StringLiteral
from jetd.screen.views import View

type NodeKind = Literal["text", "line", "code", "array", "object"]

# A block longer than its limit is split even if it would fit in the output.
_MAX_CODE_CHARS = 6000
_MAX_ITEM_CHARS = 4000
_MAX_MULTILINE_CHARS = 1500
_MAX_CONTEXT_CHARS = 200
_MAX_CONTEXT_MEMBERS = 6
_MAX_RECORD_MEMBERS = 40
_MAX_TABLE_HEADER_CHARS = 1000
_MAX_JSON_LEVELS = 24
_MAX_ESCAPE_LEVELS = 3
# Shorter JSON items are grouped, because a marker is longer than they are.
_MIN_ITEM_CHARS = 40
# Bounds the node count of a large input that consists of very short paragraphs.
_MAX_PARAGRAPH_COUNT = 100_000

_BLOCK = re.compile(
    r"""^[^\S\n]*+(?:
        (?P<code>(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+)[^\n]*+(?:\n(?![^\S\n]*+(?P=fence))[^\n]*+)*+(?:\n[^\n]*+)?)
      | (?P<heading>\#{1,6})[ \t][^\n]{1,200}+$
      | (?P<table>\|[^\n]*+(?:\n[ \t]*+\|[^\n]*+)++)
      | \S[^\n]*+(?:\n[^\S\n]*+(?!```|~~~|\#{1,6}[ \t]|\|[^\n]*+\n[ \t]*+\|[ \t:]*+-)\S[^\n]*+)*+
    )""",
    re.MULTILINE | re.VERBOSE,
)
_LINE = re.compile(r"^[^\S\n]*+\S[^\n]*+", re.MULTILINE)
# A line with its indented continuation, such as a stack trace. Very short lines are grouped.
_ENTRY = re.compile(r"^[^\S\n]*+\S(?:.{24}|.*)[^\n]*+(?:\n[ \t]++\S[^\n]*+){0,15}+", re.MULTILINE | re.DOTALL)
_TABLE_RULE = re.compile(r"[ \t|:+=-]*[-=]{2}[ \t|:+=-]*\r?")
_SEPARATOR = re.compile(r"[\s,:]*")
_JSON_START = re.compile(r"\s*[\[{]")
_SCALAR_RUN = re.compile(r"(?:[-+.\w]{1,40}+\s*+,\s*+){1,32}(?=[-\w])")
# Converting a very long integer is slow or refused, and the values are not used.
_DECODER = json.JSONDecoder(parse_int=len)


class Scope(NamedTuple):
    """A text that nodes index into: one part of the content, or the decoded value of a JSON string in it."""

    view: View
    # The part's offset in the original.
    base_offset: int
    # A double quote, escaped as it is in the original.
    quote: str = '"'
    # The JSON Pointer of the string that holds this text, if there is one.
    pointer: str | None = None

    def locate(self, start: int, end: int) -> tuple[int, int]:
        """Map a non-empty span of this text to the original."""
        start, end = self.view.locate(start, end)
        return self.base_offset + start, self.base_offset + end


@dataclass(slots=True, eq=False)
class Node:
    """A span of `scope`. `kind` says what a leaf is, or how a container's children are delimited."""

    scope: Scope
    start: int
    end: int
    kind: NodeKind = "text"
    parent: Node | None = None
    index: int = 0
    children: Sequence[Node] = ()
    # Children that are kept whenever another child is: a heading, a table's header, a record's short members.
    context: Sequence[Node] = ()
    # The number of JSON items or members in the span.
    item_count: int = 1
    # For a container that is an object's member: the end of its key.
    key_end: int = 0
    pointer: str | None = None

    @property
    def text(self) -> str:
        return self.scope.view.text[self.start : self.end]

    @property
    def span(self) -> tuple[int, int]:
        """The node's code points in the original."""
        return self.scope.locate(self.start, self.end)

    def adopt_children(self, children: list[Node]) -> Node:
        self.children = children
        for index, child in enumerate(children):
            child.parent, child.index = self, index
        return self

    def walk_leaves(self) -> Iterator[Node]:
        for child in self.children:
            if child.children:
                yield from child.walk_leaves()
            else:
                yield child

    def walk_ancestors(self) -> Iterator[Node]:
        node = self.parent
        while node:
            yield node
            node = node.parent


def is_valid_json(text: str) -> bool:
    try:
        _DECODER.decode(text)
    except ValueError, RecursionError:
        return False
    return True


@dataclass
class OutlineParser:
    # A leaf longer than this cannot fit in the output, so it is split.
    max_leaf_chars: int
    _sentences: re.Pattern[str] = field(init=False)

    def __post_init__(self) -> None:
        longest = min(self.max_leaf_chars, 600)
        head = rf".{{{longest // 3},{longest - 2}}}"
        self._sentences = re.compile(
            rf"\S(?:.{{0,{longest - 1}}}\Z|{head}(?:[.!?](?=\s)|[。！？；])"
            rf"|{head}(?:\S(?=\s)|[，,>])|.{{{longest - 1}}})",
            re.DOTALL,
        )

    def parse_root(self, scope: Scope, is_json: bool = False) -> Node:
        """Parse all of `scope`, which is not empty. A text that is a valid JSON array or object is parsed as JSON."""
        text = scope.view.text
        may_nest = len(scope.quote) < 2**_MAX_ESCAPE_LEVELS
        if is_json or (may_nest and _JSON_START.match(text) and is_valid_json(text)):
            node = Node(scope, len(text) - len(text.lstrip()), len(text.rstrip()), pointer=scope.pointer)
            if self._split_value(node, node.start, scope.pointer or "", 0).children:
                return node
        return Node(scope, 0, len(text), pointer=scope.pointer).adopt_children(
            self._parse_sections(scope) or [Node(scope, 0, len(text))]
        )

    def _parse_sections(self, scope: Scope) -> list[Node]:
        """Nest each block under its heading."""
        min_chars = len(scope.view.text) // _MAX_PARAGRAPH_COUNT
        # The level and children of each open section.
        stack: list[tuple[int, list[Node]]] = [(0, [])]

        def close_sections(level: int) -> None:
            while stack[-1][0] >= level:
                children = stack.pop()[1]
                section = Node(scope, children[0].start, children[-1].end, context=children[:1], pointer=scope.pointer)
                stack[-1][1].append(section.adopt_children(children) if len(children) > 1 else children[0])

        for match in _BLOCK.finditer(scope.view.text):
            siblings = stack[-1][1]
            if siblings and match.end() - siblings[-1].start < min_chars and not siblings[-1].children:
                siblings[-1].end = match.end()
            elif match["heading"]:
                close_sections(len(match["heading"]))
                stack.append((len(match["heading"]), [Node(scope, *match.span())]))
            else:
                siblings.append(self._parse_block(Node(scope, *match.span(), pointer=scope.pointer), match.lastgroup))
        close_sections(1)
        return stack[0][1]

    def _parse_block(self, node: Node, group: str | None) -> Node:
        length = node.end - node.start
        if group == "code":
            node.kind = "code"
            if length > min(self.max_leaf_chars, _MAX_CODE_CHARS) and self._split_lines(node, _ENTRY, fenced=True):
                node.context = [line for line in (node.children[0], node.children[-1]) if line.kind == "code"]
        elif length > min(self.max_leaf_chars, _MAX_MULTILINE_CHARS):
            header_count = _count_header_lines(node.scope.view.text[node.start : min(node.end, node.start + 4000)])
            if self._split_lines(node, _LINE if header_count or group == "table" else _ENTRY):
                header = list(node.children[: header_count or int(group == "table")])
                if sum(line.end - line.start for line in header) <= min(
                    self.max_leaf_chars // 2, _MAX_TABLE_HEADER_CHARS
                ):
                    node.context = header
        return node

    def _split_lines(self, node: Node, pattern: re.Pattern[str], fenced: bool = False) -> bool:
        """Give `node` its lines as children, and return whether it has any."""
        scope, start, end = node.scope, node.start, node.end
        text = scope.view.text
        opening, closing = [], []
        first, last = text.find("\n", start, end), text.rfind("\n", start, end)
        if fenced and first < last and max(first - start, end - last) <= _MAX_CONTEXT_CHARS:
            opening, closing = [Node(scope, start, first, "code")], [Node(scope, last + 1, end, "code")]
            start, end = first + 1, last
        lines = []
        for match in pattern.finditer(text, start, end):
            line = Node(scope, *match.span(), "line", pointer=scope.pointer)
            is_long = line.end - line.start > min(self.max_leaf_chars, _MAX_ITEM_CHARS)
            if is_long and "\n" in match[0]:
                self._split_lines(line, _LINE)
            elif is_long:
                sentences = self._sentences.finditer(text, line.start, line.end)
                line.adopt_children([Node(scope, *sentence.span()) for sentence in sentences])
            lines.append(line)
        return bool(node.adopt_children([*opening, *lines, *closing]).children)

    def _split_value(self, node: Node, value_start: int, pointer: str, level: int) -> Node:
        """Give `node` the items, members or paragraphs of the JSON value at `value_start` as children."""
        scope = node.scope
        text = scope.view.text
        if text[value_start] == '"':
            value = re.sub("[\ud800-\udfff]", "\ufffd", _DECODER.raw_decode(text, value_start)[0])
            if value:
                view = StringLiteral(value_start + 1, node.end - 1, value, None, False).view(scope.view)
                quote = json.dumps(scope.quote)[1:-1]
                node.adopt_children([self.parse_root(Scope(view, scope.base_offset, quote, pointer))])
                node.pointer = pointer
        elif text[value_start] in "[{" and level < _MAX_JSON_LEVELS:
            node.kind, node.pointer = "array" if text[value_start] == "[" else "object", pointer
            node.adopt_children(self._parse_members(node, value_start + 1, level))
            if node.kind == "object" and len(node.children) <= _MAX_RECORD_MEMBERS:
                max_chars = min(_MAX_CONTEXT_CHARS, self.max_leaf_chars // 16)
                short = [one for one in node.children if not one.children and one.end - one.start <= max_chars]
                node.context = short[:_MAX_CONTEXT_MEMBERS]
        return node

    def _parse_members(self, container: Node, position: int, level: int) -> list[Node]:
        scope, text = container.scope, container.scope.view.text
        members: list[Node] = []
        item_index = 0
        while (start := _skip_separators(text, position)) < container.end - 1:
            key, key_end, value_start, count = str(item_index), 0, start, 1
            if container.kind == "object":
                key, key_end = _DECODER.raw_decode(text, start)
                value_start = _skip_separators(text, key_end)
            elif run := _SCALAR_RUN.match(text, start):
                value_start, count = run.end(), run[0].count(",") + 1
            position = _DECODER.raw_decode(text, value_start)[1]
            item_index += count
            if position - start > min(self.max_leaf_chars, _MAX_ITEM_CHARS) and count == 1:
                step = key[:_MAX_CONTEXT_CHARS].replace("~", "~0").replace("/", "~1").encode(errors="replace").decode()
                member = Node(scope, start, position, key_end=key_end)
                members.append(self._split_value(member, value_start, f"{container.pointer}/{step}", level + 1))
            elif members and position - members[-1].start <= _MIN_ITEM_CHARS:
                members[-1].end = position
                members[-1].item_count += count
            else:
                members.append(Node(scope, start, position, item_count=count))
        return members


def _skip_separators(text: str, position: int) -> int:
    match = _SEPARATOR.match(text, position)
    return match.end() if match else position


def _count_header_lines(block: str) -> int:
    """Return 2 for a header with a rule under it, 1 for the header of delimited values, and otherwise 0."""
    lines = block.split("\n", 5)[:5]
    if len(lines) < 4:
        return 0
    if _TABLE_RULE.fullmatch(lines[1]):
        return 2
    for delimiter in ",\t;":
        count = lines[0].count(delimiter)
        names = lines[0].split(delimiter)
        has_names = all(0 < len(name) <= 40 and not name.strip('" ')[:1].isdigit() for name in names)
        if count and has_names and all(line.count(delimiter) >= count for line in lines[1:4]):
            return 1
    return 0
