"""Time and peak memory at a size and at ten times it, through the daemon's socket.

Each size gets a new daemon. The first run spends minutes embedding the skills, and keeps the vectors.
"""

import itertools
import statistics
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from jetd import paths
from jetd.client import Client, PreparedPool
from jetd.limits import MAX_CAPABILITIES
from scripts.bench.filter import iter_new_passages
from scripts.bench.skills import SKILLS, write_skills
from scripts.harness import KEPT, cpu_seconds, create_argument_parser, start_benchmark_daemon, time_each
from scripts.suites.route import read_suites, select_mixed_rows, select_one_sentence_tasks

_DISTINCT_TOOLS = 500
_LATER_CALLS = 9
_SAMPLING_SECONDS = 0.005

Call = Callable[[Client], Any]


class Work(NamedTuple):
    first: Call
    # Calls that reuse what the first one built.
    later: Sequence[Call] = ()
    # Fills the vector cache, in a daemon of its own.
    prepare: Call | None = None


class Inputs:
    def __init__(self, data: Path, scratch: Path) -> None:
        self._data, self._scratch = data, scratch
        suites = read_suites(data)
        tools = select_mixed_rows(suites, "tool", 3 * _DISTINCT_TOOLS)
        self._tools = [row for row in tools if row["description"].isascii()][:_DISTINCT_TOOLS]
        self._tasks = select_one_sentence_tasks(suites, 1 + _LATER_CALLS)
        self._passages = list(iter_new_passages(data, "en"))

    def warm_up(self, client: Client) -> None:
        """Loads the models."""
        client.route("warm up", pool=self._tools)
        client.filter("warm up", [{"id": "0", "text": self._passages[-1]}])

    def pool(self, size: int) -> Work:
        """Copies under other ids, which share their cached vectors."""
        copies = zip(range(size), itertools.cycle(self._tools))
        return self._routes(pool=PreparedPool([row | {"id": str(number)} for number, row in copies]))

    def skills(self, size: int) -> Work:
        directory = self._scratch / str(size)
        write_skills(directory, self._data, size)
        work = self._routes(skill_dirs=[str(directory)], timeout=3600)
        return work._replace(prepare=work.first)

    def task(self, size: int) -> Work:
        text = " ".join(self._passages)
        tasks = [text[number * size : (number + 1) * size] for number in range(1 + _LATER_CALLS)]
        return self._routes(tasks, pool=self._tools)

    def filter(self, size: int) -> Work:
        """The data runs out and repeats, but only after the passages that get scored."""
        passages = zip(range(size), itertools.cycle(self._passages))
        candidates = [{"id": str(number), "text": text} for number, text in passages]
        return Work(lambda client: client.filter(self._tasks[0], candidates))

    def text(self, size: int) -> Work:
        page = "\n\n".join(self._passages)[:size]
        return Work(lambda client: client.screen(page))

    def json(self, size: int) -> Work:
        rows = [{"text": passage} for passage in self._passages[: size // len(self._passages[0])]]
        return Work(lambda client: client.screen(json=rows))

    def _routes(self, tasks: Sequence[str] = (), **options: Any) -> Work:
        first, *later = (partial(Client.route, task=task, **options) for task in tasks or self._tasks)
        return Work(first, later)


def measure(inputs: Inputs, work: Work) -> str:
    if work.prepare:
        with start_benchmark_daemon(KEPT) as client:
            work.prepare(client)
    with start_benchmark_daemon(KEPT) as client, ThreadPoolExecutor(1) as thread:
        # A deadline would cap the time.
        paths.get_config_file().write_text("filter_timeout_ms = 100_000")
        inputs.warm_up(client)
        daemon = psutil.Process(client.status().pid)
        resident, cpu_before = [daemon.memory_info().rss], cpu_seconds(daemon)

        def answer(call: Call) -> None:
            if (response := call(client)).status != "ok":
                raise SystemExit(f"not a full answer: {response.reason}")

        running = thread.submit(time_each, answer, [work.first])
        while not wait([running], _SAMPLING_SECONDS).done:
            resident.append(daemon.memory_info().rss)
        cpu_ms = (cpu_seconds(daemon) - cpu_before) * 1000
        later = f"{statistics.median(time_each(answer, work.later)):.0f}" if work.later else ""
        return f"{running.result()[0]:,.0f} | {cpu_ms:,.0f} | {(max(resident) - resident[0]) / 1e6:.0f} | {later}"


CASES: dict[str, tuple[str, Callable[[Inputs, int], Work], tuple[int, ...]]] = {
    "pool": ("Route, tools in the pool", Inputs.pool, (MAX_CAPABILITIES // 10, 10_000, MAX_CAPABILITIES)),
    "skills": ("Route, skills on disk", Inputs.skills, (SKILLS // 10, SKILLS)),
    "task": ("Route, characters in the task", Inputs.task, (4_000, 40_000)),
    "filter": ("Filter, passages", Inputs.filter, (40, 480, 4_800)),
    "text": ("Screen, characters of text", Inputs.text, (100_000, 1_000_000)),
    "json": ("Screen, characters in JSON", Inputs.json, (100_000, 1_000_000)),
}


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--only", choices=CASES)
    arguments = parser.parse_args()
    print("| What grows | Size | First call, ms | Its CPU, ms | Its peak, MB more | Later calls, ms |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(arguments.data, Path(scratch))
        for name, (label, make, sizes) in CASES.items():
            for size in sizes if arguments.only in (None, name) else ():
                print(f"| {label} | {size:,} | {measure(inputs, make(inputs, size))} |", flush=True)


if __name__ == "__main__":
    main()
