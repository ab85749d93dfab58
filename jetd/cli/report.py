"""Implement `jetd report`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jetd.cli.flags import PATH, json_flag
from jetd.cli.terminal import create_console, escape_text, print_json, print_line, warn
from jetd.errors import BadInput, JetdError

if TYPE_CHECKING:
    from jetd.report.ledger import HostLedger

_REPLAY_SECONDS = 6
_SHOWN_SKIPPED_RECORDS = 2
# Without a terminal, progress is one line for each step of this size.
_PIPED_PROGRESS_BYTES = 200 * 2**20


@click.command()
@click.option("--host", default="", help="Read only this host's transcripts.")
@click.option("--since", metavar="DATE", help="Count only what happened from this date on, as in 2027-01-31.")
@json_flag
@click.option("--html", "html_file", type=PATH, metavar="FILE", help="Write one self-contained page with charts.")
@click.option("--start-servers", is_flag=True, help="Start MCP servers of unknown size once, to measure their tools.")
def report(host: str, since: str | None, as_json: bool, html_file: Path | None, start_servers: bool) -> None:
    """Show what your agents' conversations cost, and what jetd saved or would save."""
    from jetd.files import write_atomically
    from jetd.report.page import render_page, select_language
    from jetd.report.text import render_lines

    if as_json and html_file:
        raise click.UsageError("--json and --html exclude each other")
    data = _build_report(host, _parse_date(since), start_servers)
    for record in data["skipped"][:_SHOWN_SKIPPED_RECORDS]:
        warn(f"skipped {record['path']}:{record['record']}: {record['reason']}")
    if data["skipped_count"] > _SHOWN_SKIPPED_RECORDS:
        warn(f"skipped {data['skipped_count']:,} records in all; --json names more of them")
    if as_json:
        print_json(data)
    elif html_file:
        write_atomically(html_file, render_page(data, select_language(os.environ)))
        print_line(f"Wrote {html_file}.")
    else:
        for line, style in render_lines(data):
            create_console().print(escape_text(line), style=style, no_wrap=True, overflow="ellipsis")


def _parse_date(text: str | None) -> float:
    try:
        return datetime.fromisoformat(text).timestamp() if text else 0
    except ValueError:
        raise BadInput(f"--since must be a date such as 2027-01-31, not {text}") from None


def _build_report(host: str, since: float, start_servers: bool) -> dict[str, Any]:
    from jetd.hosts import list_hosts, load_transcript_format
    from jetd.report.inventory import Inventory
    from jetd.report.ledger import HostLedger
    from jetd.report.reading import ReadLog
    from jetd.report.summary import MEASURED_FIELDS, list_transcripts, read_transcripts, summarize_host

    formats = {name: one for name in list_hosts() if (one := load_transcript_format(name))}
    if host and host not in formats:
        raise BadInput(f"jetd cannot read the transcripts of {host}; choose from {', '.join(formats)}")
    log, hosts = ReadLog(), {}
    for name in [host] if host else formats:
        ledger = HostLedger(Inventory(name, formats[name], start_servers=start_servers), since)
        files = list_transcripts(ledger.inventory)
        with _show_progress(f"Reading {name}", sum(file.size for file in files)) as on_progress:
            read_transcripts(ledger, files, log, on_progress)
        if host or ledger.sessions:
            hosts[name] = summarize_host(ledger) | _replay_prompts(ledger)
    skipped = [record | {"path": escape_text(record["path"])} for record in log.skipped]
    return {"hosts": hosts, "measured": MEASURED_FIELDS, "skipped": skipped, "skipped_count": log.skipped_count}


def _replay_prompts(ledger: HostLedger) -> dict[str, Any]:
    from jetd.cli.connect import connect_client
    from jetd.report.replay import replay_sessions

    if not ledger.samples:
        return {}
    try:
        with connect_client() as client, _show_progress(f"Replaying {ledger.inventory.host}", None):
            return {"replay": replay_sessions(client, ledger.inventory, list(ledger.samples), _REPLAY_SECONDS)}
    except JetdError as error:
        return {"replay_error": str(error)}


@contextmanager
def _show_progress(label: str, total_bytes: int | None) -> Iterator[Callable[[int], None]]:
    from rich.progress import Progress

    is_piped, printed_steps = not sys.stderr.isatty(), 0

    def set_progress(byte_count: int) -> None:
        nonlocal printed_steps
        progress.update(task, completed=byte_count)
        if is_piped and total_bytes and byte_count // _PIPED_PROGRESS_BYTES > printed_steps:
            printed_steps = byte_count // _PIPED_PROGRESS_BYTES
            warn(f"{label}: {byte_count / total_bytes:.0%}")

    with Progress(
        console=create_console(stderr=True), transient=True, redirect_stdout=False, disable=is_piped
    ) as progress:
        task = progress.add_task(label, total=total_bytes)
        yield set_progress
