"""Format routing decisions as plain lines, for the terminal of a host that runs a plugin."""

from jetd.messages import rank_scores
from jetd.v1 import jetd_pb2 as pb

_SHOWN_CLOSED_COUNT = 5


def format_decision(response: pb.RouteResponse) -> list[str]:
    """Return a summary, then the score of each opened or suggested capability and of the best closed ones."""
    scorer = f"{response.scorer} (estimates)" if response.estimated else response.scorer
    outcome = "finishing early" if response.finish_early else f"opened {len(response.opened) or 'nothing'}"
    lines = [f"scored by {scorer}, threshold {response.threshold:g}: {outcome}"]
    states = dict.fromkeys(response.suggested, "suggested") | dict.fromkeys(response.opened, "opened")
    scores = rank_scores(response)
    states |= dict.fromkeys([id_ for id_, _ in scores if id_ not in states][:_SHOWN_CLOSED_COUNT], "closed")
    return lines + [f"  {score:.3f} {id_} {states[id_]}" for id_, score in scores if id_ in states]


def format_explanation(explanation: pb.WhyResponse) -> list[str]:
    """Return the latest decision and what its conversation has open. The task is left out: it may be another user's."""
    if not explanation.HasField("decision"):
        return ["Nothing has been routed since the daemon started."]
    return [
        f"Latest step: {'\n'.join(format_decision(explanation.decision))}",
        "Open in this conversation:",
        *(
            f"  {opening.id}: turn {opening.turn}, {opening.cause}"
            + (f", {opening.score:.3f}" if opening.HasField("score") else "")
            for opening in explanation.openings
            if opening.is_open
        ),
    ]
