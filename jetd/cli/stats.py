"""`jetd stats`."""

import click

from jetd.cli.flags import json_flag
from jetd.cli.terminal import print_json, print_line, print_table
from jetd.client import Client, to_json
from jetd.v1 import jetd_pb2 as pb


@click.command()
@json_flag
def stats(as_json: bool) -> None:
    """Show what jetd has done for each host."""
    response = Client().call(pb.StatsRequest(), pb.StatsResponse)
    if as_json:
        print_json(to_json(response))
    elif not response.hosts:
        print_line("No calls yet.")
    else:
        headers = ("host", "calls", "tokens kept out", "opened", "misses", "withheld", "degraded", "p50 ms", "p99 ms")
        print_table(headers, (_format_row(host, counts) for host, counts in sorted(response.hosts.items())))
        print_line("Tokens are estimates against the stock host. `jetd report` gives the effect on your bill.", "dim")


def _format_row(host: str, stats: pb.HostStats) -> list[str]:
    counts = (stats.calls, stats.tokens_kept_out, stats.opened, stats.misses, stats.withheld, stats.degraded)
    return [host, *(f"{count:,}" for count in counts), f"{stats.p50_ms:.1f}", f"{stats.p99_ms:.1f}"]
