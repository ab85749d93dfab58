"""Render the report for one screen of a terminal."""

from typing import Any

from jetd.report.summary import USAGE_FIELDS
from jetd.report.wording import ENGLISH, list_overlapping_pairs, list_verdicts

# With three warnings and the next prompt, this fills 24 rows.
_MAX_LINES = 20
_MAX_NAMES = 3
_COLUMNS = ("sessions", *USAGE_FIELDS)

type StyledLine = tuple[str, str]


def render_lines(report: dict[str, Any]) -> list[StyledLine]:
    """Return the totals and verdict of every host, and as many details as fit, for the busiest hosts first."""
    hosts = dict(sorted(report["hosts"].items(), key=lambda item: -item[1]["requests"]))
    if not hosts:
        return [(ENGLISH["empty"], "")]
    lines = [(_format_row("Measured", [ENGLISH[name] for name in _COLUMNS]), "bold")]
    lines += [(_format_row(name, [_format_count(host[key]) for key in _COLUMNS]), "") for name, host in hosts.items()]
    lines.append(("Estimated, at cache prices", "bold"))
    descriptions = {name: _describe_host(host) or [("nothing to compare", "")] for name, host in hosts.items()}
    # A styled line is a verdict, and is always shown.
    required_count = sum(max(sum(bool(style) for _, style in one), 1) for one in descriptions.values())
    spare_count = _MAX_LINES - len(lines) - required_count - 1
    for name, description in descriptions.items():
        for index, (text, style) in enumerate(description):
            spare_count -= bool(index and not style)
            if style or not index or spare_count >= 0:
                lines.append((f"{'' if index else name:<9}{text}", style))
    return [*lines, ("More: --host HOST, --html FILE or --json", "dim")]


def _format_row(label: str, cells: list[str]) -> str:
    widths = (9, 10, 10, 12, 13, 10)
    return f"{label:<9}" + "".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))


def _format_count(count: int) -> str:
    return f"{count:,}" if count < 10**6 else f"{count / 10**6:,.1f}M"


def _format_names(names: list[str]) -> str:
    return ", ".join(names[:_MAX_NAMES]) + (", …" if len(names) > _MAX_NAMES else "")


def _describe_host(host: dict[str, Any]) -> list[StyledLine]:
    lines = []
    for sentence, ratio, details in list_verdicts(host, ENGLISH):
        lines += [(sentence, "red" if ratio > 1 else "green"), *((detail, "") for detail in details)]
    if "replay_error" in host:
        lines.append((ENGLISH["replay_error"].format_map(host), "yellow"))
    for row in host["servers"][:_MAX_NAMES]:
        size = f", {row['listing_tokens']:,} tokens per request" if "listing_tokens" in row else ""
        lines.append((f"Server {row['name']}: called {row['calls']:,}×{size}", ""))
    if used := [f"{row['name']} ({row['uses'] + row['added']})" for row in host["skills"] if not row["never_used"]]:
        lines.append((f"Skills used: {_format_names(used)}", ""))
    for kind in ("servers", "skills"):
        if unused := [row["name"] for row in host[kind] if row["never_used"]]:
            lines.append((f"Never used, {len(unused):,} of {len(host[kind]):,} {kind}: {_format_names(unused)}", ""))
    if pairs := list_overlapping_pairs(host):
        lines.append((f"Skills that overlap ({len(pairs):,}): {_format_names(pairs)}", ""))
    return lines
