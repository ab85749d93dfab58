"""A provider as a Scorer."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace

from jetd.filter.pipeline import Verdict, Verdicts
from jetd.scorers.protocol import CapabilityScores, DetectionResults, RouteQuestion
from jetd.scorers.remote.batching import BatchScoringClient
from jetd.scorers.remote.connection import Connection
from jetd.scorers.remote.endpoint import Endpoint
from jetd.scorers.remote.failure import create_timeout_failure
from jetd.scorers.remote.injections import InjectionSearch
from jetd.scorers.remote.protocols import create_protocol
from jetd.scorers.remote.questions import FILTER, ROUTE
from jetd.scorers.remote.redaction import redact_text
from jetd.scorers.remote.shortlist import select_shortlist, summarize_capability
from jetd.scorers.workers import map_until_deadline, run_urgent

_TASK_CHARS = 4000
_PROGRESS_CHARS = 1500
_EARLIER_TASK_CHARS = 500
_QUERY_CHARS = 1500
_PASSAGE_CHARS = 900


class RemoteScorer:
    def __init__(self, endpoint: Endpoint, connection: Connection) -> None:
        self.endpoint = endpoint
        self._protocol = create_protocol(endpoint)
        self._client = BatchScoringClient(self._protocol, connection)

    @property
    def name(self) -> str:
        return self.endpoint.provider

    @property
    def screening(self) -> str:
        return "llm+local" if self._protocol.is_estimated else "jev+local"

    async def score_capabilities(self, question: RouteQuestion, deadline: float) -> CapabilityScores:
        prior, pool = question.prior, question.pool
        assert prior is not None, "a provider needs the onboard scores"
        context = await run_urgent(_build_route_context, question)
        if context is None:
            return replace(prior, failure="sensitive task: it seems to hold a credential, so nothing was sent")
        positions = {
            f"C{number}": at for number, at in enumerate(await run_urgent(select_shortlist, pool, prior.scores))
        }
        items = await run_urgent(
            lambda: {label: summarize_capability(pool.capabilities[at]) for label, at in positions.items()}
        )
        # What is settled costs nothing, but keeps a score already paid for, so that a repeat ranks the same.
        settled = {label for label, at in positions.items() if pool.capabilities[at].id in question.settled}
        answers = await self._client.ask(ROUTE, context, items, deadline, if_known=settled)
        if answers.failure:
            return replace(prior, failure=str(answers.failure))
        scores = prior.scores.copy()
        for label, answer in answers.scores.items():
            scores[positions[label]] = answer["needed"]
        # A poor prior matters only if it chose the shortlist.
        failure = prior.failure if len(positions) < len(pool) else None
        return CapabilityScores(scores, self.name, failure, estimated=self._protocol.is_estimated)

    async def score_passages(self, query: str, passages: Sequence[str], deadline: float) -> Verdicts:
        verdicts = Verdicts([None] * len(passages))
        asked = await run_urgent(redact_text, query, _QUERY_CHARS)
        if asked is None:
            verdicts.reason = "sensitive query: it seems to hold a credential, so nothing was sent"
            return verdicts
        prepared = await map_until_deadline(
            lambda passage: redact_text(passage, _PASSAGE_CHARS), passages, deadline, threads=1
        )
        items = {f"P{index}": redacted.text for index, redacted in enumerate(prepared) if redacted}
        context = {"today": f"{datetime.date.today():%Y-%m-%d, %A}", "query": asked.text}
        answers = await self._client.ask(FILTER, context, items, deadline)
        for index, redacted in enumerate(prepared):
            if redacted and (scores := answers.scores.get(f"P{index}")):
                verdicts.passages[index] = Verdict(scores["relevance"], scores["injection"], redacted.clipped)

        reasons = []
        if answers.failure:
            reasons.append(f"{answers.failure} ({len(items) - len(answers.scores)} of {len(items)} passages lost)")
        elif len(prepared) < len(passages):
            reasons.append(str(create_timeout_failure()))
        if held_back := len(prepared) - len(items):
            reasons.append(f"{held_back} of {len(passages)} passages not sent, for seeming to hold a credential")
        verdicts.reason = "; ".join(reasons) or None
        verdicts.answerable = max(map(_get_answerable, answers.scores.values()), default=None)
        verdicts.usage = dict(answers.usage)
        return verdicts

    async def find_injections(self, texts: Sequence[str], deadline: float) -> DetectionResults:
        return await InjectionSearch(self._client, texts, deadline).run()


def _build_route_context(question: RouteQuestion) -> dict[str, str] | None:
    """Return None if the task or the progress holds a credential. An earlier task that does is only left out."""
    task, progress = redact_text(question.task, _TASK_CHARS), redact_text(question.progress, _PROGRESS_CHARS)
    if task is None or progress is None:
        return None
    fields = {
        "earlier_task": redact_text(question.earlier_task, _EARLIER_TASK_CHARS),
        "task": task,
        "progress": progress,
    }
    return {name: redacted.text for name, redacted in fields.items() if redacted and redacted.text}


def _get_answerable(scores: Mapping[str, float]) -> float:
    # A passage remembered from among other neighbours speaks only for itself.
    return scores.get("answerable", scores["relevance"])
