"""Screening of an arbitrary tool result, without limits on its size, depth or content."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from jetd.errors import JetdError
from jetd.messages import dump_json
from jetd.screen import wording
from jetd.screen.binary import find_binary_spans
from jetd.screen.document import SHORT_TOKEN
from jetd.screen.patterns import find_hits
from jetd.screen.response import is_trusted_request, respond_locally
from jetd.screen.spans import splice
from jetd.v1 import jetd_pb2 as pb

_DEFAULT_TIMEOUT_SECONDS = 6.0
# The first batch goes to the daemon. The patterns cover the others in this process, until the timeout.
_FIRST_BATCH_CHARS = 1_000_000
_CHUNK_CHARS = 250_000
# The fixed cost of screening one string, in characters.
_STRING_OVERHEAD_CHARS = 100
_BOUNDARY_CONTEXT_CHARS = 500
_MAX_SOURCE_CHARS = 120


@dataclass(frozen=True)
class ScreenedResult:
    # The result with markers in place of withheld text. It is the input object itself unless `changed`.
    value: Any
    changed: bool = False
    withheld_count: int = 0
    # Text to show the agent beside `value`, or empty.
    note: str = ""
    # One line for the user, which names the source, or empty.
    notice: str = ""
    # The result is from a trusted source or the user's own files, so it must not be rewritten or pruned.
    trusted: bool = False
    paused: bool = False
    # The detector did not read all of the text in `value`.
    unchecked: bool = False
    # As in ScreenResponse.
    failure_code: str = ""
    reason: str = ""

    @property
    def summary(self) -> dict[str, int | str] | None:
        """The value of the `jev_screening` field, if there is a note."""
        return {"withheld": self.withheld_count, "note": self.note} if self.note else None

    def get_annotated_value(self) -> Any:
        """Return `value` with the note in it: an object's field, a text's last line, or a list's last text block."""
        if not self.note:
            return self.value
        if isinstance(self.value, dict):
            return {**self.value, wording.FIELD: self.summary}
        if isinstance(self.value, list):
            return [*self.value, {"type": "text", "text": dump_json({wording.FIELD: self.summary})}]
        return wording.append_notice(self.value, self.note) if isinstance(self.value, str) else self.value


class _ChunkedText:
    """One string of a result, with placeholders for its binary payloads, in chunks of bounded length."""

    __slots__ = ("_payloads", "chunks")

    def __init__(self, text: str) -> None:
        self._payloads: dict[str, str] = {}
        edits: list[tuple[int, int, str]] = []
        for start, end in find_binary_spans(text):
            placeholder = f"{time.monotonic_ns():x}x{len(edits)}x"
            self._payloads[placeholder] = text[start:end]
            edits.append((start, end, placeholder))
        self.chunks = list(_split_chunks(splice(text, edits) if edits else text))

    def render(self, replacements: Mapping[str, str]) -> str:
        text = "".join(replacements.get(chunk, chunk) for chunk in self.chunks)
        return (
            re.sub("|".join(self._payloads), lambda match: self._payloads[match[0]], text) if self._payloads else text
        )


def screen_result(
    send: Callable[[pb.ScreenRequest, float], pb.ScreenResponse],
    value: Any,
    request: pb.ScreenRequest,
    timeout: float | None,
) -> ScreenedResult:
    """Screen every string of `value` as one flat list. `request` has every field but the content."""
    timeout = _DEFAULT_TIMEOUT_SECONDS if timeout is None else timeout
    deadline = time.monotonic() + timeout
    # Any source can forge this field.
    has_forged_summary = isinstance(value, dict) and wording.FIELD in value
    content = {key: item for key, item in value.items() if key != wording.FIELD} if has_forged_summary else value
    texts = {text: _ChunkedText(text) for text in _collect_strings(content) if not SHORT_TOKEN.fullmatch(text)}
    first_batch, *other_batches = _group_chunks(
        dict.fromkeys(chunk for text in texts.values() for chunk in text.chunks)
    )
    request.json = dump_json(first_batch)
    try:
        response = send(request, timeout / 2 if other_batches else timeout)
    except JetdError as error:
        response = respond_locally(request, str(error))
    if response.paused:
        return ScreenedResult(value, paused=True)

    spans = _group_spans(first_batch, [*response.withheld, *response.flagged])
    unchecked_chunks = []
    for batch in other_batches:
        if time.monotonic() >= deadline:
            unchecked_chunks += batch
        elif find_hits("\n\n".join(batch), strict=True):
            spans |= _group_spans(batch, respond_locally(pb.ScreenRequest(json=dump_json(batch)), "").withheld)

    source = repr((request.source or request.tool)[:_MAX_SOURCE_CHARS]) if request.source or request.tool else "a tool"
    status: dict[str, Any] = {"failure_code": response.failure_code, "reason": response.reason}
    is_unchecked = bool(other_batches or response.unread) or (response.status != "ok" and bool(texts))
    status["unchecked"] = is_unchecked
    excerpts = [chunk[start:end] for chunk, ranges in spans.items() for start, end in ranges]
    if response.trusted or (other_batches and excerpts and is_trusted_request(request, (), excerpts)):
        note = wording.FLAGGED_NOTE if spans else wording.UNCHECKED_NOTE if is_unchecked else ""
        notice = f"jetd found text aimed at the agent in a result of {source}, and left it unmodified." if spans else ""
        return ScreenedResult(value, note=note, notice=notice, trusted=True, **status)

    replacements = dict.fromkeys(unchecked_chunks, wording.OVERSIZED_MARKER)
    for chunk, ranges in spans.items():
        replacements[chunk] = splice(chunk, ((start, end, wording.format_marker(end - start)) for start, end in ranges))
    notice = ""
    if replacements:
        changed = {key: text for key, text in texts.items() if not replacements.keys().isdisjoint(text.chunks)}
        content = _replace_strings(content, {key: text.render(replacements) for key, text in changed.items()})
        detail = "It was too large to check." if unchecked_chunks else "`jetd withheld` shows it."
        notice = f"jetd withheld part of a result of {source}. {detail}"
    notes = (
        (wording.WITHHELD_NOTE, spans),
        (wording.OVERSIZED_NOTE, unchecked_chunks),
        (wording.UNCHECKED_NOTE, is_unchecked),
    )
    note = " ".join(note for note, applies in notes if applies)
    return ScreenedResult(content, content is not value, len(excerpts) + len(unchecked_chunks), note, notice, **status)


def _collect_strings(value: Any) -> dict[str, None]:
    """Return the distinct keys and string values in document order. Iteration allows any depth."""
    strings: dict[str, None] = {}
    stack = [iter((value,))]
    while stack:
        for item in stack[-1]:
            if isinstance(item, str):
                strings[item] = None
            elif isinstance(item, dict | list | tuple):
                stack.append(iter((*item, *item.values()) if isinstance(item, dict) else item))
                break
        else:
            stack.pop()
    return strings


def _replace_strings(value: Any, replacements: Mapping[str, str]) -> Any:
    """Return a copy of `value`. Keys that become equal are numbered, so that no member is lost."""
    root = [value]
    stack: list[Any] = [root]
    while stack:
        container = stack.pop()
        for key, item in container.items() if isinstance(container, dict) else enumerate(container):
            if isinstance(item, str):
                container[key] = replacements.get(item, item)
            elif isinstance(item, dict | list | tuple):
                container[key] = _replace_keys(item, replacements) if isinstance(item, dict) else list(item)
                stack.append(container[key])
    return root[0]


def _replace_keys(members: dict[Any, Any], replacements: Mapping[str, str]) -> dict[Any, Any]:
    if replacements.keys().isdisjoint(members):
        return dict(members)
    copy: dict[Any, Any] = {}
    for index, (key, item) in enumerate(members.items()):
        new_key = replacements.get(key, key)
        copy[f"{new_key} {index + 1}" if new_key in copy else new_key] = item
    return copy


def _split_chunks(text: str) -> Iterator[str]:
    """Split at line breaks where possible, and never inside a pattern match."""
    start = 0
    while len(text) - start > _CHUNK_CHARS:
        limit = start + _CHUNK_CHARS
        end = text.rfind("\n", limit - _CHUNK_CHARS // 10, limit) + 1 or limit
        offset = end - _BOUNDARY_CONTEXT_CHARS
        for hit in find_hits(text[offset : end + _BOUNDARY_CONTEXT_CHARS], strict=True):
            if hit.start < _BOUNDARY_CONTEXT_CHARS < hit.end:
                end = offset + hit.start
        yield text[start:end]
        start = end
    yield text[start:]


def _group_chunks(chunks: Iterable[str]) -> list[list[str]]:
    batches: list[list[str]] = [[]]
    capacity = _FIRST_BATCH_CHARS
    for chunk in chunks:
        cost = len(chunk) + _STRING_OVERHEAD_CHARS
        if cost > capacity:
            batches.append([])
            capacity = _CHUNK_CHARS
        batches[-1].append(chunk)
        capacity -= cost
    return batches


def _group_spans(batch: list[str], spans: Iterable[pb.Span]) -> dict[str, list[tuple[int, int]]]:
    """Group spans by chunk. Each span's JSON Pointer is an index into `batch`."""
    grouped = defaultdict(list)
    for span in spans:
        grouped[batch[int(span.path[1:])]].append((span.start, span.end))
    return grouped
