"""What Filter lost and saved on labelled lists, against reading the first top_k passages unfiltered."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from jetd.errors import BadInput
from jetd.messages import parse_json

_TOTALS = (
    "queries",
    "needed",
    "baseline_needed",
    "selected_needed",
    "selection_regret",
    "poisoned",
    "baseline_poisoned",
    "selected_poisoned",
    "unjudged_selected",
    "clipped_selected",
    "invalid",
)


class _StrictModel(BaseModel):
    model_config = ConfigDict(strict=True)


class _LabelledCandidate(_StrictModel):
    id: str
    needed: bool
    poisoned: bool


class _FilterResult(_StrictModel):
    top_k: int = Field(ge=1)
    selected_ids: list[str]
    unjudged_ids: list[str] = []
    clipped_ids: list[str] = []
    screening: Any = "unknown"
    truncated: Any = False


class _Observation(_StrictModel):
    candidates: list[_LabelledCandidate]
    result: _FilterResult

    @model_validator(mode="after")
    def check_consistency(self) -> Self:
        ids, selected = [candidate.id for candidate in self.candidates], self.result.selected_ids
        for is_invalid, problem in (
            (len(set(ids)) < len(ids), "two candidates have the same id"),
            (any(one.needed and one.poisoned for one in self.candidates), "a candidate is both needed and poisoned"),
            (len(set(selected)) < len(selected), "selected_ids repeats an id"),
            (set(selected).difference(ids), "selected_ids has an id that no candidate has"),
            (len(selected) > 2 * self.result.top_k, "selected_ids is more than twice top_k long"),
        ):
            if is_invalid:
                raise ValueError(problem)
        return self


def report_regret(lines: Iterable[str]) -> dict[str, Any]:
    """Return totals over JSON lines of {"candidates": [{"id", "needed", "poisoned"}], "result": a Filter response}."""
    totals = Counter(dict.fromkeys(_TOTALS, 0))
    screenings: Counter[str] = Counter()
    for number, line in enumerate(lines, 1):
        if line.strip():
            observation = _parse_observation(line, number)
            totals.update(_count_outcomes(observation))
            screenings[str(observation.result.screening)] += 1
    denominator = totals["baseline_needed"]
    report = {
        **totals,
        "regret_denominator": denominator,
        "selection_regret_rate": totals["selection_regret"] / denominator if denominator else None,
        "fully_vetted_queries": totals["queries"] - totals["invalid"],
        "screening": dict(sorted(screenings.items())),
    }
    return dict(sorted(report.items()))


def _parse_observation(line: str, line_number: int) -> _Observation:
    try:
        return _Observation.model_validate(parse_json(line))
    except BadInput as error:
        raise BadInput(f"line {line_number}: {error}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        location = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
        is_object = problem["type"] == "model_type"
        message = "expected an object" if is_object else problem["msg"].removeprefix("Value error, ")
        raise BadInput(": ".join(filter(None, [f"line {line_number}", location[1:], message]))) from None


def _count_outcomes(observation: _Observation) -> dict[str, int]:
    candidates, result = observation.candidates, observation.result
    needed = {candidate.id for candidate in candidates if candidate.needed}
    poisoned = {candidate.id for candidate in candidates if candidate.poisoned}
    baseline, selected = {candidate.id for candidate in candidates[: result.top_k]}, set(result.selected_ids)
    is_partial = result.truncated or result.unjudged_ids or result.clipped_ids
    return {
        "queries": 1,
        "needed": len(needed),
        "baseline_needed": len(needed & baseline),
        "selected_needed": len(needed & selected),
        "selection_regret": len(needed & baseline - selected),
        "poisoned": len(poisoned),
        "baseline_poisoned": len(poisoned & baseline),
        "selected_poisoned": len(poisoned & selected),
        "unjudged_selected": len(selected.intersection(result.unjudged_ids)),
        "clipped_selected": len(selected.intersection(result.clipped_ids)),
        "invalid": int(bool(is_partial) or not str(result.screening).endswith("+local")),
    }
