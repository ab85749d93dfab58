"""Render the report as one HTML page that has no script and makes no request."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from html import escape
from string.templatelib import Template
from typing import Any

from jetd.report.summary import USAGE_FIELDS
from jetd.report.wording import WORDING, list_overlapping_pairs, list_verdicts
from jetd.route.costs import CACHE_READ_PRICE, CACHE_WRITE_PRICE

_MIN_CHART_DAYS = 14
_MAX_CHART_DAYS = 90
_STYLE = Template("""
:root { color-scheme: light dark; --blue: #3b74d1; --gray: #9aa3af; --gain: #1d8a55; --loss: #d1453b; --line: #8884 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
body { overflow-wrap: anywhere }
h2 { margin-top: 2.5rem; border-bottom: 1px solid var(--line) }
h3 { margin: 1.5rem 0 .5rem; font-size: 1.05rem }
small, dt, .axis, footer { color: #737b87; font-size: .82rem; font-weight: 400 }
footer { margin-top: 2.5rem }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(8rem, 1fr)); gap: .5rem; margin: 0 }
dd { margin: 0; font-size: 1.2rem }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .5rem; text-align: right; border-bottom: 1px solid var(--line) }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
summary { cursor: pointer; margin-top: .5rem }
.gain { color: var(--gain) } .loss { color: var(--loss) }
.bars { display: grid; grid-template-columns: 7rem 1fr 4rem; gap: .3rem .5rem; align-items: center }
.bar { height: 1rem; background: currentColor; border-radius: 2px }
.gray { color: var(--gray) } .blue { color: var(--blue) }
td .bar { height: .25rem }
.days { display: flex; gap: 2px; height: 8rem; border-bottom: 1px solid var(--line) }
.days > div { flex: 1; display: flex; flex-direction: column; justify-content: end }
.days .bar { border-radius: 0 }
.axis { display: flex; justify-content: space-between }
""")


def select_language(environment: Mapping[str, str]) -> str:
    locale = next(filter(None, map(environment.get, ("LC_ALL", "LC_MESSAGES", "LANG", "LANGUAGE"))), "")
    return "zh" if locale.lower().startswith("zh") else "en"


def _render(value: object, format_spec: str = "") -> str:
    """Return markup. Only the literal parts of a template are markup, and every other value is escaped."""
    if isinstance(value, Template):
        return "".join(part if isinstance(part, str) else _render(part.value, part.format_spec) for part in value)
    if isinstance(value, list | Iterator):
        return "".join(map(_render, value))
    return escape("".join(char if char.isprintable() else "\ufffd" for char in format(value, format_spec)))


def render_page(report: dict[str, Any], language: str) -> str:
    words = WORDING[language]
    sections = [_render_host(name, host, words) for name, host in report["hosts"].items()]
    skipped = [f"{record['path']}:{record['record']}: {record['reason']}" for record in report["skipped"]]
    return _render(t"""<!doctype html>
<html lang="{language}"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,"><title>{words["title"]}</title><style>{_STYLE}</style></head>
<body><h1>{words["title"]}</h1>{sections or words["empty"]}{_render_list(words["skipped"], skipped)}
<footer>{words["method"]}</footer></body></html>
""")


def _render_host(name: str, host: dict[str, Any], words: dict[str, str]) -> Iterator[Template]:
    totals = (t"<div><dt>{words[key]}</dt><dd>{host[key]:,}</dd></div>" for key in ("sessions", *USAGE_FIELDS))
    yield t"<section><h2>{name} <small>{words['measured']}</small></h2><dl>{totals}</dl>"
    for sentence, ratio, details in list_verdicts(host, words):
        style, scale = "loss" if ratio > 1 else "gain", max(ratio, 1)
        yield t"""<h3 class="{style}">{sentence} <small>{words["estimated"]}</small></h3><div class="bars">
<span>{words["without_jetd"]}</span><div class="bar gray" style="width:{1 / scale:.1%}"></div><span>100%</span>
<span>{words["with_jetd"]}</span><div class="bar {style}" style="width:{ratio / scale:.1%}"></div>
<span>{ratio:.0%}</span></div><ul>{(t"<li>{detail}</li>" for detail in details)}</ul>"""
    if "replay_error" in host:
        yield t"<p>{words['replay_error'].format_map(host)}</p>"
    if host["days"]:
        yield _render_days(host["days"], words)
    if host["servers"]:
        table = _render_table(host["servers"], ("calls", "listing_tokens", "result_tokens"), "listing_tokens", words)
        yield t"<h3>{words['servers']}</h3>{table}"
        yield _render_list(words["never_used"], [row["name"] for row in host["servers"] if row["never_used"]])
    columns = ("uses", "added", "listing_tokens", "body_tokens")
    used, unused = ([row for row in host["skills"] if row["never_used"] == flag] for flag in (False, True))
    if host["skills"]:
        yield t"<h3>{words['skills']}</h3>{used and _render_table(used, columns, 'uses', words)}"
    if unused:
        table = _render_table(unused, columns[2:], "listing_tokens", words)
        yield t"<details><summary>{words['never_used']} ({len(unused):,})</summary>{table}</details>"
    yield t"{_render_list(words['overlaps'], list_overlapping_pairs(host))}</section>"


def _render_list(heading: str, items: list[str]) -> Template:
    entries = (t"<li><bdi>{item}</bdi></li>" for item in items)
    return t"<details><summary>{heading} ({len(items):,})</summary><ul>{entries}</ul></details>" if items else t""


def _render_table(
    rows: list[dict[str, Any]], columns: tuple[str, ...], charted: str, words: dict[str, str]
) -> Template:
    labels = {key: words["estimated" if key.endswith("_tokens") else "measured"] for key in columns}
    headers = (t"<th>{words[key]}<br><small>{labels[key]}</small></th>" for key in columns)
    largest = max(row.get(charted, 0) for row in rows) or 1
    body = (
        t"""<tr><td><bdi>{row["name"]}</bdi><div class="bar blue" style="width:{row.get(charted, 0) / largest:.1%}">
</div></td>{[t"<td>{row[key]:,}</td>" if key in row else t"<td>–</td>" for key in columns]}</tr>"""
        for row in rows
    )
    return t"<table><tr><th>{words['name']}</th>{headers}</tr>{body}</table>"


def _render_days(days: list[dict[str, Any]], words: dict[str, str]) -> Template:
    costs = {
        date.fromisoformat(day["date"]): (
            CACHE_WRITE_PRICE * (day["input_tokens"] + day["cache_write_tokens"]),
            CACHE_READ_PRICE * day["cache_read_tokens"],
        )
        for day in days
    }
    day_count = min(max((max(costs) - min(costs)).days + 1, _MIN_CHART_DAYS), _MAX_CHART_DAYS)
    dates = [max(costs) - timedelta(days=offset) for offset in reversed(range(day_count))]
    shown = {day: costs.get(day, (0, 0)) for day in dates}
    largest = max(map(sum, shown.values())) or 1
    bars = (
        t"""<div title="{day}: {uncached + cached:,.0f}"><div class="bar blue" style="height:{uncached / largest:.1%}">
</div><div class="bar gray" style="height:{cached / largest:.1%}"></div></div>"""
        for day, (uncached, cached) in shown.items()
    )
    return t"""<h3>{words["daily"]} <small>{words["estimated"]}</small></h3>
<div class="axis"><span>{largest:,.0f}</span><span><b class="blue">■</b> {words["uncached"]}
<b class="gray">■</b> {words["cached"]}</span></div>
<div class="days" role="img" aria-label="{words["daily"]}">{bars}</div>
<div class="axis"><span>{dates[0]}</span><span>{dates[-1]}</span></div>"""
