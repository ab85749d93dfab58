"""The one interface between the daemon and whoever scores."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from jetd.filter.pipeline import Verdicts
from jetd.route.pool import Pool
from jetd.route.thresholds import Scores
from jetd.screen.spans import DetectionResult


@dataclass(frozen=True)
class CapabilityScores:
    # One for each capability, in the pool's order. 0.5 is where opening breaks even.
    scores: Scores
    # Who really scored: the scorer's name, or "keyword" while the models are not ready.
    scorer: str
    # Why these are not the scores that were asked for; this makes the answer degraded.
    failure: str | None = None
    # The scores are a chat model's guesses.
    estimated: bool = False


@dataclass(frozen=True)
class RouteQuestion:
    pool: Pool
    task: str
    progress: str = ""
    # The conversation's previous task, which a follow-up such as "do it again" leans on.
    earlier_task: str = ""
    # Ids that need no score, being open or never to open. The others' scores must not depend on these,
    # or repeating a question would open more each time.
    settled: Collection[str] = ()
    # The onboard scores, from which a provider takes its shortlist, and which it returns when it fails.
    prior: CapabilityScores | None = None
    # `task` is a search query: rank by it alone, without the conversation or the general-tool prior.
    search: bool = False
    # The `learn` setting: what earlier prompts used or ignored adjusts the scores.
    use_learned: bool = False


@dataclass(frozen=True)
class DetectionResults:
    # One for each text asked about.
    texts: list[DetectionResult]
    # Why something is unread.
    reason: str | None = None


class Scorer(Protocol):
    """Every method answers by its deadline, a `time.monotonic()` value, and reports failure in its answer."""

    @property
    def name(self) -> str:
        """The value of the `provider` setting."""

    @property
    def screening(self) -> str:
        """The `screening` value of an answer that this scorer judged."""

    async def score_capabilities(self, question: RouteQuestion, deadline: float) -> CapabilityScores: ...

    async def score_passages(self, query: str, passages: Sequence[str], deadline: float) -> Verdicts: ...

    async def find_injections(self, texts: Sequence[str], deadline: float) -> DetectionResults: ...
