"""Evaluate Route's responses against labelled prompts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from jetd.errors import BadInput
from jetd.messages import parse_json, rank_scores
from jetd.v1 import jetd_pb2 as pb


@dataclass(frozen=True)
class LabelledCase:
    task: str
    # Ids or names. In "a|b", either is right.
    needed: Sequence[str]

    def find_missing(self, ids: Iterable[str]) -> list[str]:
        known = {form for id_ in ids for form in (id_, id_.removeprefix("tool:").removeprefix("skill:"))}
        return [one for one in self.needed if known.isdisjoint(one.split("|"))]

    def compute_recall(self, ids: Iterable[str]) -> float:
        return 1 - len(self.find_missing(ids)) / len(self.needed)


@dataclass(frozen=True)
class Outcome:
    case: LabelledCase
    response: pb.RouteResponse

    @property
    def best_five(self) -> list[str]:
        return [id_ for id_, _ in rank_scores(self.response)[:5]]

    @property
    def offered(self) -> list[str]:
        return [*self.response.opened, *self.response.suggested]

    @property
    def missed(self) -> list[str]:
        return self.case.find_missing(self.offered)

    @property
    def unexpected(self) -> list[str]:
        """What scores opened for a prompt that needs nothing. A small tool list opens whatever they are."""
        response = self.response
        return (
            []
            if self.case.needed
            else [id_ for id_ in response.opened if response.scores.get(id_, 0) > response.threshold]
        )


def _parse_case(line: str) -> LabelledCase:
    match parse_json(line):
        case {"task": str(task), "needed": list(needed)} if task.strip() and all(
            isinstance(one, str | int) for one in needed
        ):
            return LabelledCase(task, list(map(str, needed)))
    raise BadInput('it needs a "task" text and a "needed" list of names')


def parse_cases(text: str) -> list[LabelledCase]:
    cases = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                cases.append(_parse_case(line))
        except BadInput as error:
            raise BadInput(f"line {number}: {error}") from None
    if not cases:
        raise BadInput("the file is empty")
    return cases


def summarise(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """Means over the prompts that each figure applies to. A figure that applies to none is left out."""
    needing = [one for one in outcomes if one.case.needed]
    samples: dict[str, list[float]] = {
        "recall_at_5": [one.case.compute_recall(one.best_five) for one in needing],
        "opened": [one.case.compute_recall(one.response.opened) for one in needing],
        "opened_or_suggested": [one.case.compute_recall(one.offered) for one in needing],
        "quiet": [not one.unexpected for one in outcomes if not one.case.needed],
        "mean_opened": [len(one.response.opened) for one in outcomes],
        "mean_suggested": [len(one.response.suggested) for one in outcomes],
    }
    return {"cases": len(outcomes)} | {name: fmean(values) for name, values in samples.items() if values}
