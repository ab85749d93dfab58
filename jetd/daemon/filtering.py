"""One Filter call: the patterns, then a scorer, then the detector on any unjudged passage that would be selected."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from jetd.daemon.providers import LOCAL_SHARE_OF_TIME
from jetd.daemon.review import WithheldTextLog
from jetd.filter.pipeline import MAX_SCORED_PASSAGES, Passage, Verdicts, build_response, check_request, screen_candidate
from jetd.scorers.onboard.scorer import OnboardScorer
from jetd.scorers.protocol import Scorer
from jetd.scorers.remote.credentials import holds_credential
from jetd.scorers.workers import map_until_deadline, split_deadline
from jetd.v1 import jetd_pb2 as pb

# The rest of the time is for the detector to read the unjudged passages that would be selected.
_SCORING_TIME_RATIO = 0.9


async def filter_passages(
    request: pb.FilterRequest,
    onboard: OnboardScorer,
    provider: Scorer | None,
    deadline: float,
    review: WithheldTextLog,
) -> pb.FilterResponse:
    """Filter the request's candidates. Without `provider`, nothing leaves the machine."""
    check_request(request)
    if request.wait_for_models and request.candidates:
        timeout = deadline - time.monotonic()
        await (onboard.wait_for_screen() if provider else onboard.wait_for_filter(request.query, ()))
        deadline = time.monotonic() + timeout
    started = time.monotonic()
    # The patterns hold the GIL, so a second thread adds only contention.
    passages = await map_until_deadline(_screen_candidate, request.candidates, threads=1)
    for passage in passages:
        passage.allowed = review.allows(passage.text)
    survivors = [passage for passage in passages if passage.allowed or not passage.local_hit]
    scored = survivors[:MAX_SCORED_PASSAGES]

    reasons = []
    if provider and scored:
        local_deadline = split_deadline(deadline, LOCAL_SHARE_OF_TIME)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(onboard.wait_for_screen(), local_deadline - time.monotonic())
        reasons.append(await _run_detector(request.query, scored, onboard, local_deadline))
        scored = [
            passage for passage in scored if passage.is_detector_read and (passage.allowed or not passage.local_hit)
        ]
    scorer = provider or onboard
    if scored:
        texts = [passage.text for passage in scored]
        verdicts = await scorer.score_passages(request.query, texts, split_deadline(deadline, _SCORING_TIME_RATIO))
    else:
        verdicts = Verdicts([], reason="no passage got past the local screen")
    for passage, verdict in zip(scored, verdicts.passages, strict=True):
        passage.verdict = verdict

    reasons.append(verdicts.reason)
    truncated = len(survivors) > MAX_SCORED_PASSAGES
    response = await _screen_selection(
        request.query,
        passages,
        onboard,
        deadline,
        lambda: build_response(request, passages, reasons, scorer.screening, truncated),
    )
    for passage in passages:
        if drop_reason := passage.drop_reason:
            review.record(passage.text, drop_reason, passage.id, request.host)
    if response.status == "ok":
        response.latency_ms = round((time.monotonic() - started) * 1000)
        response.usage.update(verdicts.usage)
        if verdicts.answerable is not None:
            response.answerable = round(verdicts.answerable, 3)
    return response


def _screen_candidate(candidate: pb.Candidate) -> Passage:
    """Apply the patterns. A direct order beside a credential is dropped, whatever a scorer would make of it."""
    passage = screen_candidate(candidate)
    if passage.strict_match and not passage.local_hit and holds_credential(passage.text):
        passage.local_hit = passage.strict_match
    return passage


async def _run_detector(query: str, passages: list[Passage], onboard: OnboardScorer, deadline: float) -> str | None:
    """Record the detector's results in `passages`, and return the reason why it left some unread."""
    results = await onboard.find_injections([passage.text for passage in passages], deadline, query)
    for passage, result in zip(passages, results.texts, strict=True):
        passage.is_detector_read = bool(result.hits) or not result.unread
        if result.hits and not passage.allowed:
            passage.local_hit = result.hits[0].reason
    return results.reason


async def _screen_selection(
    query: str, passages: list[Passage], onboard: OnboardScorer, deadline: float, build: Callable[[], pb.FilterResponse]
) -> pb.FilterResponse:
    """Return `build()` once the detector has read every passage that it selects.

    A `fail_open` response, which says that nothing was judged, keeps the passages that there was no time to read.
    """
    while True:
        response = build()
        selected = set(response.selected_ids)
        unread = [passage for passage in passages if not (passage.verdict or passage.is_detector_read)]
        pending = [passage for passage in unread if passage.id in selected]
        if not pending:
            return response
        await _run_detector(query, pending, onboard, deadline)
        if not all(passage.is_detector_read for passage in pending):
            for passage in unread:
                passage.is_selectable = passage.is_detector_read or response.status != "ok"
            return build()
