"""`jetd log`."""

import contextlib
import json
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import click

from jetd import paths
from jetd.cli.decision import show_decision
from jetd.cli.flags import all_flag
from jetd.cli.terminal import print_line
from jetd.v1 import jetd_pb2 as pb


@click.command()
@click.option("-n", "count", type=click.IntRange(0), default=10, help="How many decisions.")
@click.option("--follow", "-f", is_flag=True, help="Keep printing new ones.")
@all_flag
def log(count: int, follow: bool, every_score: bool) -> None:
    """Show the scoring log: each decision's scores, threshold and outcome."""
    file = paths.get_scoring_log()
    lines = file.read_bytes().splitlines(keepends=True) if file.exists() else []
    if not lines and not follow:
        print_line("The scoring log is empty. It is written while log_scores is on.")
    for line in deque(lines, count):
        _show_entry(line, every_score)
    for line in _follow_lines(file, sum(map(len, lines))) if follow else ():
        _show_entry(line, every_score)


def _follow_lines(file: Path, offset: int) -> Iterator[bytes]:
    while True:
        time.sleep(0.2)
        with contextlib.suppress(FileNotFoundError), file.open("rb") as stream:
            # A file that shrank was rotated.
            stream.seek(offset if file.stat().st_size >= offset else 0)
            yield from stream
            offset = stream.tell()


def _show_entry(line: bytes, every_score: bool) -> None:
    try:
        entry = json.loads(line)
    except ValueError:
        # A daemon that was killed, or ran out of disk, leaves half a line.
        return
    causes = entry.pop("causes")
    print_line(f"{entry.pop('time')}  {entry.pop('host') or 'direct'}", "underline")
    show_decision(pb.RouteResponse(opened=causes, **entry), causes, every_score=every_score)
