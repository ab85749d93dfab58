"""One Screen call: the patterns, then the detector, then any provider."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from jetd.daemon.allowlist import Allowlist
from jetd.daemon.providers import LOCAL_SHARE_OF_TIME
from jetd.daemon.review import MAX_RECORDED_TEXTS, WithheldTextLog
from jetd.scorers.onboard.scorer import OnboardScorer
from jetd.scorers.protocol import DetectionResults, Scorer
from jetd.scorers.workers import map_until_deadline, run_bulk, split_deadline
from jetd.screen.document import TextSegment
from jetd.screen.patterns import find_suspects
from jetd.screen.response import LOCAL_ONLY, build_response, is_trusted_request, open_document
from jetd.screen.spans import DetectionResult, Hit, merge_hits, splice, subtract_spans
from jetd.v1 import jetd_pb2 as pb


@dataclass
class _ScreeningState:
    """The state of one call. Its synchronous methods run on a worker thread, one at a time."""

    allowlist: Allowlist
    segments: list[TextSegment]
    # Pattern hits stay visible to the detector, which needs "ignore that" to identify the instruction after it.
    pending: dict[TextSegment, list[Hit]] = field(default_factory=dict)
    # These apply to the spans that the last scorer did not read.
    strict_matches: dict[TextSegment, list[Hit]] = field(default_factory=dict)
    unjudged: dict[TextSegment, list[tuple[int, int]]] = field(default_factory=dict)
    withheld: list[tuple[str, str]] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    score: float = 0.0

    def apply_patterns(self, segment: TextSegment) -> None:
        self.pending[segment], self.strict_matches[segment] = find_suspects(segment.text)
        segment.unread = [(0, len(segment.text))]

    def get_undecided_texts(self) -> list[str]:
        return [segment.text for segment in self.segments if not segment.text.isspace()]

    def apply_results(self, results: DetectionResults, screening: str) -> str:
        """Apply a scorer's results for `get_undecided_texts()`. Return `screening`, or LOCAL_ONLY if it read none."""
        segments = [segment for segment in self.segments if not segment.text.isspace()]
        has_read = [self._apply_result(*pair) for pair in zip(segments, results.texts, strict=True)]
        if results.reason:
            self.reasons.append(results.reason)
        return screening if any(has_read) or not results.reason else LOCAL_ONLY

    def _apply_result(self, segment: TextSegment, result: DetectionResult) -> bool:
        read_spans = list(subtract_spans([(0, len(segment.text))], sorted(result.unread)))
        has_read = any(segment.text[start:end].strip() for start, end in read_spans)
        segment.unread = list(subtract_spans(segment.unread, read_spans))
        self.unjudged[segment] = sorted(result.unread)
        self.score = max(self.score, result.score)
        self._withhold_hits(segment, [*self.pending.pop(segment, ()), *result.hits])
        return has_read

    def apply_strict_matches(self) -> None:
        for segment, unjudged in self.unjudged.items():
            # A strict match is dismissed only if a model read all of it.
            hits = [
                hit for hit in self.strict_matches[segment] if list(subtract_spans([hit[:2]], unjudged)) != [hit[:2]]
            ]
            self._withhold_hits(segment, hits)

    def _withhold_hits(self, segment: TextSegment, hits: list[Hit]) -> None:
        """Withhold what the user has not allowed, and blank every hit so that no later scorer receives it."""
        if not hits:
            return
        hits = merge_hits(hits, segment.text)
        for hit in hits:
            for part in self.allowlist.subtract_allowed(segment.text, hit):
                if (text := segment.text[part.start : part.end]).strip():
                    segment.hits.append(part)
                    self.withheld.append((text, part.reason))
        segment.text = splice(segment.text, ((hit.start, hit.end, " " * (hit.end - hit.start)) for hit in hits))
        if segment.text.isspace():
            segment.unread = []


async def screen_content(
    request: pb.ScreenRequest,
    onboard: OnboardScorer,
    provider: Scorer | None,
    deadline: float,
    review: WithheldTextLog,
    trusted_sources: Sequence[str] = (),
) -> pb.ScreenResponse:
    """Screen the request's content. Without `provider`, nothing leaves the machine."""
    document = await run_bulk(open_document, request)
    if request.wait_for_models:
        wait_start = time.monotonic()
        await onboard.wait_for_screen()
        deadline += time.monotonic() - wait_start
    state = _ScreeningState(review.allowlist, document.segments)
    # The patterns hold the GIL, so a second thread adds only contention.
    await map_until_deadline(state.apply_patterns, document.segments, threads=1)

    onboard_deadline = split_deadline(deadline, LOCAL_SHARE_OF_TIME) if provider else deadline
    results = await onboard.find_injections(
        state.get_undecided_texts(), onboard_deadline, request.query, is_one_document=True
    )
    screening = await run_bulk(state.apply_results, results, onboard.screening)
    if provider and (texts := state.get_undecided_texts()):
        results = await provider.find_injections(texts, deadline)
        screening = await run_bulk(state.apply_results, results, provider.screening)
    await run_bulk(state.apply_strict_matches)

    is_trusted = bool(request.tool or request.source) and await run_bulk(
        is_trusted_request, request, trusted_sources, [text for text, _ in state.withheld]
    )
    for text, reason in state.withheld[:MAX_RECORDED_TEXTS]:
        review.record(text, reason, request.source or request.tool, request.host)
    reasons, is_late = "; ".join(state.reasons) or None, time.monotonic() >= deadline
    return await run_bulk(build_response, request, document, screening, reasons, state.score, is_late, is_trusted)
