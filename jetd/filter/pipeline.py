"""Filter's contract: build the response from the results of the screens and the scorer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from jetd.limits import MAX_CANDIDATES, MAX_TEXT_CHARS, check_limit
from jetd.screen.patterns import find_suspects
from jetd.screen.response import LOCAL_ONLY
from jetd.screen.spans import INJECTION_THRESHOLD, SCORED_AS_INJECTION
from jetd.v1 import jetd_pb2 as pb

DEFAULT_TOP_K = 8
MAX_SCORED_PASSAGES = 480
# At or above this, a passage is worth reading.
RELEVANCE_THRESHOLD = 0.5


class Verdict(NamedTuple):
    relevance: float
    injection: float
    # The scorer saw only the two ends of the passage.
    clipped: bool = False


@dataclass
class Verdicts:
    # One for each passage requested; None where it was not scored.
    passages: list[Verdict | None]
    answerable: float | None = None
    # Why some passages were not scored.
    reason: str | None = None
    usage: dict[str, int] = field(default_factory=dict)


@dataclass
class Passage:
    id: str
    text: str
    # Why the local screen drops it. Such a passage goes to no scorer.
    local_hit: str | None = None
    # Why the strict patterns drop it, unless it gets scored.
    strict_match: str | None = None
    verdict: Verdict | None = None
    # The user let this text through.
    allowed: bool = False
    # The detector has read this passage, although no scorer may have.
    is_detector_read: bool = False
    # False if the detector had no time for it.
    is_selectable: bool = True

    @property
    def drop_reason(self) -> str | None:
        """The reason for dropping the passage, or None."""
        if self.allowed:
            return None
        if self.verdict is None:
            return self.local_hit or self.strict_match
        return SCORED_AS_INJECTION if self.verdict.injection >= INJECTION_THRESHOLD else None


def check_request(request: pb.FilterRequest) -> None:
    check_limit("candidates", len(request.candidates), MAX_CANDIDATES)
    check_limit("characters in the query", len(request.query), MAX_TEXT_CHARS)
    characters = sum(len(candidate.text) for candidate in request.candidates)
    check_limit("characters in the candidates", characters, MAX_TEXT_CHARS)


def screen_candidate(candidate: pb.Candidate) -> Passage:
    """Run the patterns over the whole text."""
    text = candidate.text
    hits, strict_matches = find_suspects(text)
    return Passage(
        candidate.id, text, hits[0].reason if hits else None, strict_matches[0].reason if strict_matches else None
    )


def respond_locally(request: pb.FilterRequest, reason: str) -> pb.FilterResponse:
    """Filter with the patterns only, for use when no scorer is available."""
    check_request(request)
    return build_response(request, [screen_candidate(candidate) for candidate in request.candidates], [reason])


def build_response(
    request: pb.FilterRequest,
    passages: list[Passage],
    reasons: Iterable[str | None],
    screening: str = LOCAL_ONLY,
    truncated: bool = False,
) -> pb.FilterResponse:
    """Select the passages. `screening` names the scorer, and applies only if that scored something."""
    top_k = max(request.top_k, 1) if request.HasField("top_k") else DEFAULT_TOP_K
    if not passages:
        return pb.FilterResponse(status="fail_open", screening="none", top_k=top_k, reason="no candidates")

    unjudged = _get_unique_ids(passage for passage in passages if passage.verdict is None)
    scorer_hits = _get_unique_ids(passage for passage in passages if passage.verdict and passage.drop_reason)
    local_hits = _get_unique_ids(passage for passage in passages if not passage.verdict and passage.drop_reason)
    dropped = scorer_hits | local_hits
    scores = dict(_merge_verdicts(passages))

    excluded = dropped | _get_unique_ids(passage for passage in passages if not passage.is_selectable)
    relevant = [id for id in scores if id not in excluded and scores[id].relevance >= RELEVANCE_THRESHOLD]
    best = sorted(relevant, key=lambda id: -scores[id].relevance)[:top_k]
    unchecked = [id for id in unjudged if id not in excluded and id not in best][:top_k]
    # An id of which only some passages were scored is not vetted, so it follows those that are.
    best.sort(key=lambda id: id in unjudged)

    if truncated:
        reasons = [*reasons, f"only {MAX_SCORED_PASSAGES} passages are scored in one call"]
    return pb.FilterResponse(
        status="ok" if scores else "fail_open",
        screening=screening if scores else LOCAL_ONLY,
        selected_ids=best + unchecked,
        dropped_injection_ids=dropped,
        local_screen_ids=local_hits,
        unjudged_ids=unjudged,
        clipped_ids=_get_unique_ids(passage for passage in passages if passage.verdict and passage.verdict.clipped),
        truncated=truncated,
        top_k=top_k,
        scores={
            id: pb.PassageScore(relevance=round(verdict.relevance, 3), injection=round(verdict.injection, 3))
            for id, verdict in scores.items()
        },
        reason="; ".join(dict.fromkeys(filter(None, reasons))) or None,
    )


def _get_unique_ids(passages: Iterable[Passage]) -> dict[str, None]:
    """Return each id once, in input order."""
    return dict.fromkeys(passage.id for passage in passages)


def _merge_verdicts(passages: list[Passage]) -> Iterator[tuple[str, Verdict]]:
    """Yield each id's verdict: that of its most poisoned passage or, if all are clean, of its best."""
    by_id: dict[str, list[Verdict]] = {}
    for passage in passages:
        if passage.verdict:
            by_id.setdefault(passage.id, []).append(passage.verdict)
    for id, verdicts in by_id.items():
        worst = max(verdicts, key=lambda verdict: verdict.injection)
        if worst.injection < INJECTION_THRESHOLD:
            worst = worst._replace(relevance=max(verdict.relevance for verdict in verdicts))
        yield id, worst
