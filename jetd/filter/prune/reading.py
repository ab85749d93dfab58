"""One ReadResult call: return a page of a stored original, or its parts that match a query."""

from jetd.errors import BadInput
from jetd.filter.prune import wording
from jetd.filter.prune.content import PART_SEPARATOR
from jetd.filter.prune.limits import SizeLimit
from jetd.filter.prune.original import Original
from jetd.filter.prune.reduction import (
    Backend,
    Screener,
    get_max_leaf_chars,
    rank_leaves,
    render_within_limit,
    screen_selection,
)
from jetd.filter.prune.store import ResultStore, StoredResult
from jetd.limits import MAX_TEXT_CHARS, check_limit
from jetd.screen import wording as screen_wording
from jetd.screen.response import LOCAL_ONLY
from jetd.v1 import jetd_pb2 as pb

# The first read screens an original up to this size whole, so that its pages equal Screen's output.
_MAX_WHOLE_SCREEN_CHARS = 250_000


def report_lost_result(failure_code: str, reason: str) -> pb.ReadResultResponse:
    return pb.ReadResultResponse(
        text=wording.RESULT_EXPIRED, status="fail_open", screening="none", reason=reason, failure_code=failure_code
    )


def read_result(request: pb.ReadResultRequest, store: ResultStore, backend: Backend) -> pb.ReadResultResponse:
    check_limit("characters in the query", len(request.query), MAX_TEXT_CHARS)
    stored = store.get_result(request.result_id.strip("\"' "))
    if stored is None:
        return report_lost_result("result_expired", "result_id is unknown, or its result was evicted")
    query = request.query.strip()
    limit = SizeLimit().restrict(request.max_chars or (stored.max_chars if query else stored.page_chars))
    limit = limit.restrict(request.host_max_chars, request.host_max_bytes)
    screener = Screener(backend, pb.ScreenRequest(host=request.host, cwd=request.cwd))
    screener.request.MergeFrom(stored.screen_request)
    with stored.lock:
        original = store.parse_result(stored, get_max_leaf_chars(min(stored.max_chars, limit.max_chars)))
        if request.offset > len(original.text):
            raise BadInput(
                f"offset {request.offset} is past the end of the result, which has {len(original.text)} characters"
            )
        reader = _Reader(original, stored, screener, limit)
        response = (query and reader.read_matches(query, request.offset)) or reader.read_page(request.offset)
    response.status, response.screening = screener.status, screener.screening
    if screener.reason:
        response.reason = screener.reason
    return response


class _Reader:
    def __init__(self, original: Original, stored: StoredResult, screener: Screener, limit: SizeLimit) -> None:
        self._original, self._stored, self._screener, self._limit = original, stored, screener, limit
        self._whole = len(original.text) <= _MAX_WHOLE_SCREEN_CHARS
        if not screener.backend.has_detector:
            screener.screening = LOCAL_ONLY

    def read_matches(self, query: str, offset: int) -> pb.ReadResultResponse | None:
        """Return None if the relevance model is unavailable."""
        original, screener = self._original, self._screener
        max_chars = self._limit.estimate_chars(original.text)
        leaves = original.find_leaves(offset, len(original.text))
        ranked = rank_leaves(leaves, query, max_chars, screener.backend.rank) if leaves else None
        if ranked is None:
            return None
        leaves = screen_selection(original, ranked[0], max_chars, screener, in_order=False, whole=self._whole)
        rendering = render_within_limit(
            original, leaves, self._stored.id, lambda one: self._limit.get_fill_ratio(self._join_texts(one.texts))
        )
        return self._create_response(self._join_texts(rendering.texts), offset, len(original.text))

    def read_page(self, start: int) -> pb.ReadResultResponse:
        """Return the text from `start`. A page that starts at a marker's offset ends with that omitted span."""
        original = self._original
        end = self._stored.gap_ends.get(start, len(original.text))
        end = min(end, start + int(self._limit.estimate_chars(original.text[start : start + self._stored.page_chars])))
        # The next leaf's key may lie inside the page.
        leaves = [*original.find_leaves(start, end), *original.find_leaves(end, len(original.text))[:1]]
        original.screen_leaves(leaves, self._screener.screen_texts, self._whole)
        if self._whole:
            # The whole original may have taken too long.
            original.screen_leaves(leaves, self._screener.screen_texts, whole=False)
        screened_end = start
        for leaf in leaves:
            if not original.is_screened(leaf):
                end = min(end, screened_end)
                break
            screened_end = max(leaf.span[1], start)
        while (
            ratio := self._limit.get_fill_ratio(
                text := self._render_page(start, page_end := self._snap_end(start, end))
            )
        ) > 1:
            if end - start <= 1:
                raise BadInput("max_chars is too small for a page and its marker")
            end = start + max(min(int((end - start) / ratio), end - start - 1), 1)
        response = self._create_response(text, start, page_end)
        if page_end < len(original.text):
            response.next_offset = page_end
        return response

    def _snap_end(self, start: int, end: int) -> int:
        """Move `end` back to the start of the leaf that it splits, and forward past a withheld span."""
        for leaf in self._original.find_leaves(end, end + 1):
            if start + (end - start) // 2 < leaf.span[0] < end:
                end = leaf.span[0]
        return max([end, *(hit.end for hit in self._original.find_hits(end - 1, end) if start < end)])

    def _render_page(self, start: int, end: int) -> str:
        remaining = len(self._original.text) - end
        marker = wording.format_marker(wording.Omission(remaining, self._stored.id, end)) if remaining else ""
        return self._join_texts([self._original.render_span(start, end) + marker])

    def _join_texts(self, texts: list[str]) -> str:
        text = PART_SEPARATOR.join(texts)
        return text if self._screener.backend.has_detector else screen_wording.append_notice(text)

    def _create_response(self, text: str, start: int, end: int) -> pb.ReadResultResponse:
        hits = self._original.find_hits(start, end)
        return pb.ReadResultResponse(
            text=text, withheld=[pb.Span(start=a, end=b, reason=reason) for a, b, reason, _ in hits]
        )
