"""`jetd why`."""

import shlex

import click

from jetd.cli.decision import CAUSE_LABELS, show_decision
from jetd.cli.flags import all_flag, json_flag
from jetd.cli.terminal import print_json, print_line, print_table
from jetd.client import Client, to_json
from jetd.v1 import jetd_pb2 as pb


@click.command()
@click.option("--host", default="", help="Explain this host's last decision.")
@click.option("--session", default="", metavar="ID", help="Explain a conversation; the start of its id is enough.")
@all_flag
@json_flag
def why(host: str, session: str, every_score: bool, as_json: bool) -> None:
    """Explain the last routing decision, or what one conversation has opened."""
    response = Client().call(pb.WhyRequest(host=host, session=session), pb.WhyResponse)
    if as_json:
        print_json(to_json(response))
        return
    if not response.HasField("decision"):
        scope = f" for {session or host}" if session or host else ""
        print_line(f"Nothing has been routed{scope} since the daemon started. `jetd log` shows earlier decisions.")
        return
    print_line(f"{response.time}  {response.host or 'direct'}  “{response.task}”")
    if session:
        print_table(("turn", "step", "score", "id", "why"), map(_format_opening, response.openings))
        print_line(
            f"{sum(opening.is_open for opening in response.openings)} open in session {response.session}.", "bold"
        )
        return
    show_decision(response.decision, response.causes, every_score=every_score)
    if response.session:
        print_line(f"The whole conversation: jetd why --session {shlex.quote(response.session)}", "dim")


def _format_opening(opening: pb.Opening) -> list[object]:
    score = f"{opening.score:.3f}" if opening.HasField("score") else ""
    closed = "" if opening.is_open else "; closed at a compaction"
    return [opening.turn, opening.step, score, opening.id, CAUSE_LABELS.get(opening.cause, opening.cause) + closed]
