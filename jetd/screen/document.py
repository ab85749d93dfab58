"""Splitting a tool result into text segments, and rendering it with the withheld spans replaced."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse

from jetd.errors import BadInput
from jetd.limits import MAX_TEXT_CHARS, check_limit
from jetd.screen import wording
from jetd.screen.binary import find_binary_spans
from jetd.screen.literals import JsonPath, add_member, find_literals, remove_member
from jetd.screen.spans import Hit, merge_hits, splice, subtract_spans
from jetd.screen.views import View

_OPENS_JSON = re.compile(r'\s*[\[{][^"]*"')
# Each level is parsed once more, so a limit keeps the time linear. Deeper JSON is screened as text.
_JSON_IN_STRINGS_DEPTH = 4
# Most keys, ids, dates and numbers. These are too short to contain an instruction.
SHORT_TOKEN = re.compile(r"\s*+[!-~]{0,16}+\s*+|[0-9a-fTZ:.+-]{17,40}")
_BASE64_REMAINDER = re.compile(r"[A-Za-z0-9/=]*+")
# A long key must not be repeated for each of a million spans.
_MAX_POINTER_CHARS = 400


@dataclass(eq=False, slots=True)
class TextSegment:
    """One text to screen, shared by all its occurrences in the result, and its findings."""

    # Hits are blanked, so that no later scorer receives them.
    text: str
    hits: list[Hit] = field(default_factory=list)
    # The spans that only the patterns covered.
    unread: list[tuple[int, int]] = field(default_factory=list)


@dataclass
class DocumentString:
    """The whole of a plain result, or one string of a JSON result. Its segments are the strings of any JSON in it.

    Its properties are valid only after screening.
    """

    text: str
    segments: list[tuple[TextSegment, View]]

    @cached_property
    def withheld(self) -> list[Hit]:
        hits = [Hit(*view.locate(*hit[:2]), *hit[2:]) for segment, view in self.segments for hit in segment.hits]
        return merge_hits(hits, self.text)

    @cached_property
    def unread(self) -> list[tuple[int, int]]:
        spans = [view.locate(*span) for segment, view in self.segments for span in segment.unread]
        left = subtract_spans(spans, [hit[:2] for hit in self.withheld]) if self.withheld else spans
        return [(start, end) for start, end in left if not self.text[start:end].isspace()]

    @cached_property
    def screened(self) -> str:
        if not self.withheld:
            return self.text
        return splice(
            self.text, ((hit.start, hit.end, wording.format_marker(hit.end - hit.start)) for hit in self.withheld)
        )


class Document:
    """Plain text. Raises BadInput past the limit on size."""

    def __init__(self, content: str) -> None:
        check_limit("characters to screen", len(content), MAX_TEXT_CHARS)
        self._segments: dict[str, TextSegment] = {}
        self._passages: dict[str, DocumentString] = {}
        for text in self._parse_content(content):
            strings = _extract_strings(View(wording.blank_own_messages(text)), _JSON_IN_STRINGS_DEPTH)
            segments = [(self._segments.setdefault(view.text, TextSegment(view.text)), view) for view in strings]
            self._passages[text] = DocumentString(text, segments)
        self.segments = list(self._segments.values())
        self.has_words = not all(map(SHORT_TOKEN.fullmatch, self._passages))

    def _parse_content(self, content: str) -> Iterable[str]:
        """Return the distinct strings of `content`."""
        self._content = content
        return [content]

    def iter_findings(self) -> Iterator[tuple[str | None, DocumentString]]:
        """Yield each string that may have findings, with its JSON Pointer."""
        yield None, self._passages[self._content]

    def render(self, unchecked: bool) -> str:
        """Return the screened result, with a notice if `unchecked`."""
        text = self._passages[self._content].screened
        return wording.append_notice(text) if unchecked else text


class JsonDocument(Document):
    """Raises BadInput also for JSON that is not valid or is too deep."""

    def _parse_content(self, content: str) -> Iterable[str]:
        self._literals = find_literals(content)
        # Any source can forge this field, so it is recomputed.
        self._content = remove_member(content, self._literals, wording.FIELD)
        self._had_summary = self._content != content
        if self._had_summary:
            self._literals = find_literals(self._content)
        return filterfalse(SHORT_TOKEN.fullmatch, dict.fromkeys(literal.text for literal in self._literals))

    def iter_findings(self) -> Iterator[tuple[str | None, DocumentString]]:
        for literal in self._literals:
            passage = self._passages.get(literal.text)
            if passage and (passage.withheld or passage.unread):
                yield self._build_pointer(literal.json_path), passage

    def render(self, unchecked: bool) -> str:
        changed = {}
        for literal in self._literals:
            if (passage := self._passages.get(literal.text)) and passage.withheld:
                changed[literal.start, literal.end] = self._keys[literal.text] if literal.is_key else passage.screened
        is_object = self._content.lstrip().startswith("{")
        if unchecked and not is_object:
            changed |= self._append_notice_to_longest_string()
        edits = ((*span, json.dumps(text, ensure_ascii=False)[1:-1]) for span, text in sorted(changed.items()))
        result = splice(self._content, edits)
        withheld = wording.count_markers(result) if changed or self._had_summary else 0
        if is_object and (withheld or unchecked):
            return add_member(result, wording.FIELD, wording.build_summary(withheld, unchecked))
        return result

    def _append_notice_to_longest_string(self) -> dict[tuple[int, int], str]:
        """Return the edit that adds the notice to a top-level value that cannot take a field."""
        values = (literal for literal in self._literals if not literal.is_key and literal.text in self._passages)
        longest = max(values, key=lambda literal: len(self._passages[literal.text].screened), default=None)
        if longest is None:
            return {}
        return {(longest.start, longest.end): wording.append_notice(self._passages[longest.text].screened)}

    @cached_property
    def _keys(self) -> dict[str, str]:
        """The replacement of each key with a hit. Equal replacements are numbered, so that no member is lost."""
        keys: dict[str, str] = {}
        uses: Counter[str] = Counter()
        for text in dict.fromkeys(literal.text for literal in self._literals if literal.is_key):
            if (passage := self._passages.get(text)) and passage.withheld:
                uses[passage.screened] += 1
                count = uses[passage.screened]
                keys[text] = passage.screened if count == 1 else f"{passage.screened} {count}"
        return keys

    def _build_pointer(self, json_path: JsonPath | None) -> str:
        """Return a JSON Pointer through the screened keys, so that it never repeats withheld text."""
        pointer = ""
        while json_path:
            step = (
                self._keys.get(json_path.step, json_path.step)
                if isinstance(json_path.step, str)
                else str(json_path.step)
            )
            pointer = "/" + step[:_MAX_POINTER_CHARS].replace("~", "~0").replace("/", "~1") + pointer
            json_path = json_path.parent
        return pointer[:_MAX_POINTER_CHARS]


def _extract_strings(view: View, depth: int) -> list[View]:
    if depth and _OPENS_JSON.match(view.text):
        with contextlib.suppress(BadInput):
            strings = [literal.view(view) for literal in find_literals(view.text)]
            return [inner for string in strings for inner in _extract_strings(string, depth - 1)]
    if payloads := list(find_binary_spans(view.text)):
        parts = (view.part(*span) for span in subtract_spans([(0, len(view.text))], payloads))
        return [part for part in parts if not _BASE64_REMAINDER.fullmatch(part.text)]
    return [] if SHORT_TOKEN.fullmatch(view.text) else [view]
