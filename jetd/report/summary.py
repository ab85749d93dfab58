"""Read each host's transcripts, and build the report as JSON data."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import Any, NamedTuple

from jetd.report.inventory import Inventory, count_text_tokens
from jetd.report.ledger import HostLedger
from jetd.report.overlap import find_overlaps
from jetd.report.reading import FILE_ERRORS, ReadLog

USAGE_FIELDS = ("requests", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
MEASURED_FIELDS = ("sessions", *USAGE_FIELDS, "days", "skills.uses", "skills.added", "servers.calls")


class TranscriptFile(NamedTuple):
    modified_time: float
    path: Path
    size: int


def list_transcripts(inventory: Inventory) -> list[TranscriptFile]:
    """Return the host's files, oldest first, so that a copied message counts for its original session."""
    files = []
    for path in inventory.format.find_files(inventory.context):
        with suppress(FileNotFoundError):
            if S_ISREG((status := path.stat()).st_mode):
                files.append(TranscriptFile(status.st_mtime, path, status.st_size))
    return sorted(files)


def read_transcripts(
    ledger: HostLedger, files: list[TranscriptFile], log: ReadLog, on_progress: Callable[[int], None]
) -> None:
    """Add the events of `files` to `ledger`. `on_progress` receives the count of their bytes that has been read."""
    finished_bytes = 0

    def report_progress(byte_count: int) -> None:
        # A compressed file yields more bytes than it has.
        on_progress(finished_bytes + min(byte_count, size))

    log.on_progress = report_progress
    for _, path, size in files:
        try:
            for event in ledger.inventory.format.read_events(path, log):
                ledger.add_event(event)
        except FILE_ERRORS as error:
            log.skip_record(path, "rest of the file", getattr(error, "strerror", None) or str(error))
        ledger.close_history()
        on_progress(finished_bytes := finished_bytes + size)


def summarize_host(ledger: HostLedger) -> dict[str, Any]:
    estimates = ledger.estimates
    summary: dict[str, Any] = {
        "sessions": len(ledger.sessions),
        **{name: ledger.usage[name] for name in USAGE_FIELDS},
        "added_tokens": round(estimates["added_tokens"]),
        "removed_tokens": round(estimates["removed_tokens"]),
        "jetd_sessions": len(ledger.jetd_sessions),
    }
    if cost := estimates["cost"]:
        saving = estimates["saving"] + estimates["pasting_credit"]
        summary["net_cost_ratio"] = round(cost / max(cost + saving, 1), 4)
        summary["worst_case_cost_ratio"] = round(cost / max(cost + estimates["saving"], 1), 4)
        summary["net_saved_cost"] = round(saving)
    if estimates["pruned_results"] or estimates["read_result_calls"]:
        names = ("pruned_results", "pruned_tokens", "read_result_calls", "read_result_tokens")
        summary["pruning"] = {name: round(estimates[name]) for name in names}
        summary["pruning"]["net_saved_cost"] = round(estimates["pruning_saving"])
    days = [
        {"date": day.isoformat(), **{name: usage[name] for name in USAGE_FIELDS}}
        for day, usage in sorted(ledger.daily_usage.items())
    ]
    return summary | {"skills": _list_skills(ledger), "servers": _list_servers(ledger), "days": days}


def _list_skills(ledger: HostLedger) -> list[dict[str, Any]]:
    """Return a row for each installed or used skill, the most used first, then the most costly."""
    inventory = ledger.inventory
    inventory.count_trimmed_tokens()
    overlaps = find_overlaps(list(inventory.skills.values()))
    rows = []
    for name in dict.fromkeys([*inventory.skills, *ledger.skill_uses, *ledger.skill_pastes]):
        row: dict[str, Any] = {"name": name, "uses": ledger.skill_uses[name], "added": ledger.skill_pastes[name]}
        if skill := inventory.skills.get(name):
            row["listing_tokens"] = inventory.model.count_list_tokens([skill]) - inventory.model.list_header_tokens
            row["body_tokens"] = count_text_tokens(skill.body)
        rows.append(row | {"never_used": not (row["uses"] or row["added"]), "overlaps": overlaps.get(name, [])})
    return sorted(rows, key=lambda row: (-row["uses"] - row["added"], -row.get("listing_tokens", 0), row["name"]))


def _list_servers(ledger: HostLedger) -> list[dict[str, Any]]:
    sizes = ledger.server_tokens | ledger.inventory.server_tokens
    rows: list[dict[str, Any]] = [
        {
            "name": name,
            "calls": ledger.server_calls[name],
            **({"listing_tokens": sizes[name]} if name in sizes else {}),
            "result_tokens": ledger.server_result_tokens[name],
            "never_used": not ledger.server_calls[name],
        }
        for name in dict.fromkeys([*ledger.inventory.server_names, *sizes, *ledger.server_calls])
    ]
    return sorted(rows, key=lambda row: (-row.get("listing_tokens", 0), -row["calls"], row["name"]))
