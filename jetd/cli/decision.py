"""Show a routing decision to a person."""

from collections.abc import Mapping

from jetd.cli.terminal import print_line, print_table
from jetd.messages import rank_scores
from jetd.v1 import jetd_pb2 as pb

_SHOWN_CLOSED = 3
_BAR_CELLS = 10
CAUSE_LABELS = {
    "score": "opened",
    "named": "opened: the task names it",
    "called": "opened: the agent called it",
    "search": "opened: the agent asked for more",
    "standing": "opened: hiding it would not pay",
    "always_open": "opened: always_open",
}


def show_decision(decision: pb.RouteResponse, causes: Mapping[str, str], *, every_score: bool = False) -> None:
    estimates = " (estimates)" if decision.estimated else ""
    print_line(f"Scored by {decision.scorer}{estimates}; a score above the threshold of {decision.threshold:g} opens.")
    if decision.status != "ok":
        print_line(f"Degraded: {decision.reason}", "yellow")
    scores = dict(rank_scores(decision))
    opened = sorted(decision.opened, key=lambda id_: -scores.get(id_, 0))
    closed = [id_ for id_ in scores if id_ not in {*opened, *decision.suggested}]
    rows = [(id_, CAUSE_LABELS.get(causes.get(id_, ""), "opened"), "green") for id_ in opened]
    rows += [(id_, "suggested", "yellow") for id_ in decision.suggested]
    rows += [(id_, "", "dim") for id_ in closed if every_score]
    if rows:
        cells = [(*_format_score(scores.get(id_)), id_, outcome) for id_, outcome, _ in rows]
        print_table((), cells, [style for _, _, style in rows])
    if closed and not every_score:
        best = ", ".join(f"{id_} {scores[id_]:.2f}" for id_ in closed[:_SHOWN_CLOSED])
        print_line(f"Closed: {best}{' and more (--all)' * (len(closed) > _SHOWN_CLOSED)}", "dim")
    print_line(_format_summary(decision), "bold")


def _format_score(score: float | None) -> tuple[str, str]:
    bar = ("█" * round((score or 0) * _BAR_CELLS)).ljust(_BAR_CELLS, "·")
    return "" if score is None else f"{score:.3f}", bar


def _format_summary(decision: pb.RouteResponse) -> str:
    summary = f"Opened {len(decision.opened) or 'nothing'}."
    if decision.finish_early:
        summary += " The reply finishes the turn."
    if decision.keep_all_tools:
        summary += " A host would keep all of its tools."
    elif decision.tokens_saved:
        share = decision.tokens_saved / decision.tokens_total
        summary += (
            f" Saved about {decision.tokens_saved:,} of the {decision.tokens_total:,} tokens"
            f" that the lists take without jetd ({share:.0%})."
        )
    return summary
