"""The labelled routing suites, as the benchmarks and the fitting script read them.

Only the standard library is used, because scripts/peers/ratel.py imports this from an environment of its own.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scripts.suites.jsonl import read_jsonl

Row = dict[str, Any]

SAMPLE_SIZE = 200
ONE_SENTENCE_CHARS = 160


@dataclass(frozen=True)
class Suite:
    name: str
    rows: dict[str, Row]
    cases: list[Row]

    def pool_of(self, case: Row) -> list[Row]:
        return [self.rows[id_] for id_ in case.get("pool") or self.rows]

    def sample(self, size: int = SAMPLE_SIZE) -> list[Row]:
        """The same cases on every run, of those that need something."""
        return shuffled([case for case in self.cases if case["needed"]])[:size]


def shuffled(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: zlib.crc32(row["id"].encode()))


def read_suites(data: Path) -> dict[str, Suite]:
    return {
        path.parent.name: Suite(
            path.parent.name,
            {row["id"]: row for row in read_jsonl(path)},
            read_jsonl(path.with_name("cases.jsonl")),
        )
        for path in sorted(data.glob("route/*/pool.jsonl"))
    }


def select_mixed_rows(suites: dict[str, Suite], kind: str, count: int) -> list[Row]:
    """Capabilities of one kind from all the suites, with distinct names."""
    rows = {row["name"]: row for suite in suites.values() for row in suite.rows.values() if row["kind"] == kind}
    return shuffled(list(rows.values()))[:count]


def select_one_sentence_tasks(suites: dict[str, Suite], count: int) -> list[str]:
    cases = [case for suite in suites.values() for case in suite.sample()]
    short = [case for case in cases if case["lang"] == "en" and len(case["task"]) <= ONE_SENTENCE_CHARS]
    return [case["task"] for case in shuffled(short)[:count]]
