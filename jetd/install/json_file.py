"""Edit JSON with comments. Every other byte is preserved, and removing an addition restores the original bytes."""

import json
import re
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from jetd.jsonc import remove_comments, to_strict_json

Keys = Sequence[str | int]

_DECODER = json.JSONDecoder()
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_COMMA = re.compile(r"\s*,")
_COMMENT = r"/\*(?s:.*?)\*/|//[^\r\n]*+"
_REST_OF_LINE = re.compile(rf"(?:(?>\s|{_COMMENT})*+,)?(?:[ \t]*(?:{_COMMENT}))*")
_FILE = "the file"


class _Span(NamedTuple):
    """A member, from its key to the end of its value."""

    start: int
    value_start: int
    end: int


class RawJson(str):
    """The source text of a value, which is written as it is."""


class JsonFile:
    """A JSON object with comments. Any other `text` raises ValueError."""

    def __init__(self, text: str, empty_containers: dict[str, str]) -> None:
        """`empty_containers` records, from install to uninstall, the inner text of each empty container added to."""
        self._empty_containers = empty_containers
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r'^([ \t]+)"', text, re.MULTILINE)
        self._indent = indented[1] if indented else "  "
        self._load(text)

    def _load(self, text: str) -> None:
        strict = to_strict_json(text)
        data = json.loads(strict) if strict.strip() else {}
        if not isinstance(data, dict):
            raise ValueError("it does not hold a JSON object")
        self.text, self._strict, self.data = text, strict, data

    def add(self, keys: Keys, value: Any, *, last: Container[str] = ()) -> None:
        """Add a missing member and its parents. A list index is ignored: the item is appended.

        A key that is not in `last` is inserted first in its object, so that no line of the user's gains a comma.
        """
        if not self._strict.strip():
            self._empty_containers[_FILE] = ""
            start = self.text.rfind("\n") + 1 or self.text.count("\ufeff")
            self._splice(start, start, f"{{}}{self._newline}")
        *parents, key = keys
        container = self._find_span(parents)
        if container is None and isinstance(value, RawJson):
            self.add(keys, None, last=last)
            self.replace(keys, value)
            return
        if container is None:
            self.add(parents, [value] if isinstance(key, int) else {key: value}, last=last)
            return
        members = list(self._list_members(container).values())
        opening, closing = container.value_start + 1, container.end - 1
        inside = self.text[opening:closing]
        if not inside.strip():
            self._empty_containers[json.dumps(parents)] = inside
        outer = self._get_indent(container.start)
        indent = self._get_indent(members[0].start) if members else outer + self._indent
        member = self._render_member(key, value, indent if "\n" in inside or not members else None)
        if not inside.strip():
            self._splice(opening, closing, member + self._newline + outer)
        elif members and (isinstance(key, int) or key in last):
            end = members[-1].end
            after = self._find_gap_end(end, closing)
            gap = self.text[end:after]
            self._splice(end, after, f"{gap}{member}," if "," in remove_comments(gap) else f",{gap}{member}")
        else:
            after = self._find_gap_end(opening, closing)
            self._splice(after, after, f"{member}," if members else member)

    def _render_member(self, key: str | int, value: Any, indent: str | None) -> str:
        """Render a member on new lines, or inline if `indent` is None."""
        label = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
        return ("" if indent is None else self._newline + indent) + label + self._render_value(value, indent)

    def _render_value(self, value: Any, indent: str | None) -> str:
        if isinstance(value, RawJson):
            return value
        text = json.dumps(value, ensure_ascii=False, indent=None if indent is None else self._indent)
        return text.replace("\n", f"{self._newline}{indent}")

    def get_raw(self, keys: Keys) -> RawJson:
        member = self._get_span(keys)
        return RawJson(self.text[member.value_start : member.end])

    def replace(self, keys: Keys, value: Any) -> None:
        """Replace an existing member's value at its position."""
        member = self._get_span(keys)
        indent = self._get_indent(member.start) if "\n" in self.get_raw(keys) else None
        self._splice(member.value_start, member.end, self._render_value(value, indent))

    def get_layout(self, keys: Keys) -> list[str]:
        """Return an object's text without its values: the gaps around them, alternating with their keys."""
        container = self._get_span(keys)
        layout, start = [], container.value_start
        for key, member in sorted(self._list_members(container).items(), key=lambda item: item[1]):
            layout += [self.text[start : member.value_start], str(key)]
            start = member.end
        return [*layout, self.text[start : container.end]]

    def _get_span(self, keys: Keys) -> _Span:
        span = self._find_span(keys)
        assert span is not None
        return span

    def remove(self, keys: Keys) -> None:
        """Remove a member, and each parent that becomes empty and that the install added."""
        *parents, key = keys
        container = self._get_span(parents)
        members = self._list_members(container)
        member = members.pop(key)
        plain = remove_comments(self.text)
        comma = _COMMA.match(plain, member.end)
        end = comma.end() if comma else member.end
        start = self._find_cut_start(member.start, end)
        if comma or not members:
            self._splice(start, end, "")
        else:
            comma_before = plain.rindex(",", 0, member.start)
            self._splice(comma_before, end, self.text[comma_before + 1 : start])
        if not members:
            self._restore_empty(parents)

    def _find_cut_start(self, start: int, end: int) -> int:
        """Include the preceding line break, unless the following text would then join a line comment."""
        before = self.text[:start].rstrip(" \t")
        if not before.endswith("\n"):
            return start
        before = before.removesuffix("\n").removesuffix("\r")
        ends_in_comment = remove_comments(f"{before}x").endswith(" ")
        return start if ends_in_comment and self.text[end] not in "\r\n" else len(before)

    def _restore_empty(self, keys: Keys) -> None:
        container = self._get_span(keys)
        opening, closing = container.value_start + 1, container.end - 1
        if self.text[opening:closing].strip():
            return
        before = self._empty_containers.get(json.dumps(keys))
        if before is None and keys:
            self.remove(keys)
        elif not keys and _FILE in self._empty_containers:
            self._load(self.text[: opening - 1] + self.text[closing + 1 :].removeprefix(self._newline))
        else:
            self._splice(opening, closing, before or "")

    def _find_span(self, keys: Keys) -> _Span | None:
        start = self._strict.index("{")
        span: _Span | None = _Span(start, start, self._strict.rindex("}") + 1)
        for key in keys:
            span = span and self._list_members(span).get(key)
        return span

    def _list_members(self, container: _Span) -> dict[str | int, _Span]:
        members: dict[str | int, _Span] = {}
        is_object = self._strict[container.value_start] == "{"
        end = container.value_start + 1
        while (start := self._skip_separators(end)) < container.end - 1:
            key, end = _DECODER.raw_decode(self._strict, start) if is_object else (len(members), start)
            value_start = self._skip_separators(end)
            end = _DECODER.raw_decode(self._strict, value_start)[1]
            members[key] = _Span(start, value_start, end)
        return members

    def _skip_separators(self, position: int) -> int:
        between = _BETWEEN_VALUES.match(self._strict, position)
        return between.end() if between else position

    def _get_indent(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _find_gap_end(self, start: int, limit: int) -> int:
        """Return the offset after the comma and the comments that follow `start` on its line."""
        gap = _REST_OF_LINE.match(self.text, start, limit)
        return gap.end() if gap else start

    def _splice(self, start: int, end: int, replacement: str) -> None:
        self._load(self.text[:start] + replacement + self.text[end:])
