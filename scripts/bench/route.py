"""Route's recall beside Ratel's, the calls that it has ready, and its speed, all through the socket."""

import contextlib
import itertools
import json
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any

from jetd.client import Client, PreparedPool
from jetd.files import write_atomically
from jetd.route.evaluation import Outcome, summarise
from scripts.harness import KEPT, create_argument_parser, run_peer, start_benchmark_daemon, summary, time_each
from scripts.suites.route import Row, Suite, read_suites, select_mixed_rows, select_one_sentence_tasks
from scripts.suites.route_prompts import as_case, read_prompts

RATEL_RANKINGS = KEPT / "ratel-rankings.json"
LARGE_POOL = 10_000
CLIENTS = 16


def load_ratel_rankings(data: Path) -> Any:
    """Return Ratel's rankings. They are cached, because they take minutes. Delete the file to rank again."""
    if not RATEL_RANKINGS.exists():
        write_atomically(RATEL_RANKINGS, run_peer("ratel", "--data", data, "rankings").encode())
    return json.loads(RATEL_RANKINGS.read_bytes())


def evaluate_cases(client: Client, suite: Suite, cases: Iterable[Row]) -> dict[str, float]:
    whole = PreparedPool(list(suite.rows.values()))
    return summarise(
        [
            Outcome(as_case(case), client.route(case["task"], pool=suite.pool_of(case) if "pool" in case else whole))
            for case in cases
        ]
    )


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def measure_recall(data: Path, suites: dict[str, Suite]) -> None:
    rankings = load_ratel_rankings(data)
    modes = list(next(iter(rankings.values())))
    print_row("Recall@5", "jetd", *(f"Ratel {mode}" for mode in modes))
    rows = []
    with start_benchmark_daemon(KEPT) as client:
        for name, suite in suites.items():
            cases = suite.sample()
            theirs = [
                fmean(as_case(case).compute_recall(rankings[name][mode][case["id"]]) for case in cases)
                for mode in modes
            ]
            rows.append([evaluate_cases(client, suite, cases)["recall_at_5"], *theirs])
            print_row(name, *rows[-1])
    ours, *theirs = map(fmean, zip(*rows, strict=True))
    print_row("mean", ours, *theirs)
    print(f"Misses: {(1 - ours) / (1 - max(theirs)):.2f} times those of Ratel's best mode\n")


def measure_catalogue(data: Path, suites: dict[str, Suite]) -> None:
    """Route the user messages of BFCL's conversations over 500 tools, each with the earlier ones' tools still open."""
    bfcl = suites["bfcl"]
    conversations = [case for case in bfcl.cases if "steps" in case][::2]
    own = {row["id"]: row for case in conversations for row in bfcl.pool_of(case)}
    others = select_mixed_rows({name: suites[name] for name in ("azure-mcp", "metatool", "acebench-zh")}, "tool", 500)
    pool = PreparedPool([*own.values(), *others][:500])
    ready, open_counts = [], []
    with start_benchmark_daemon(KEPT) as client:
        for case in conversations:
            for number, step in enumerate(case["steps"]):
                if number == 0 or "user" in step:
                    response = client.route(step.get("user", case["task"]), pool=pool, session=case["id"])
                ready += [id_ in response.open for id_ in step["calls"]]
            open_counts.append(len(response.open))
    print(f"500 tools: {fmean(ready):.3f} of {len(ready)} calls ready, {fmean(open_counts):.1f} tools open at the end")


def time_route(client: Client, pool: PreparedPool) -> float:
    started = time.perf_counter()
    response = client.route("what is the weather in Oslo", pool=pool)
    assert response.status == "ok", response.reason
    return time.perf_counter() - started


def measure_throughput(pool: PreparedPool, tasks: list[str]) -> float:
    """Each client has a connection of its own, and a share of the tasks."""
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(CLIENTS) as threads:
        clients = [stack.enter_context(Client()) for _ in range(CLIENTS)]

        def route_tasks(number: int) -> None:
            for task in tasks[number::CLIENTS]:
                assert clients[number].route(task, pool=pool).status == "ok"

        started = time.perf_counter()
        list(threads.map(route_tasks, range(CLIENTS)))
        return len(tasks) / (time.perf_counter() - started)


def measure_speed(data: Path, suites: dict[str, Suite]) -> None:
    tasks = select_one_sentence_tasks(suites, 200)
    long_tasks = [case["task"][:4000] for case in suites["swe-skills"].cases if len(case["task"]) >= 4000][:30]
    chinese = [case["task"] for case in read_prompts("swe-skills-blind-zh")]
    tools = select_mixed_rows(suites, "tool", 500)
    pool = PreparedPool(tools)

    def report_latency(label: str, pool: PreparedPool, tasks: list[str]) -> None:
        print(f"{label}:", summary(time_each(lambda task: client.route(task, pool=pool), tasks)), flush=True)

    with start_benchmark_daemon() as client:
        time_route(client, PreparedPool([{"name": "load", "description": "Load the encoder."}]))
        print(f"Indexing 500 tools: {time_route(client, pool):.2f} s")
        report_latency("500 tools, one sentence", pool, tasks)
        report_latency("500 tools, one Chinese sentence", pool, chinese)
        report_latency("500 tools, 4,000 characters", pool, long_tasks)
        # The daemon remembers the latest tasks, so each copy differs.
        unseen = [task + " " * copy for copy in range(1, 6) for task in tasks]
        print(f"{CLIENTS} clients: {measure_throughput(pool, unseen):.0f} calls a second")

    english = select_mixed_rows(
        {name: one for name, one in suites.items() if not name.endswith("-zh")}, "tool", LARGE_POOL
    )
    copies = zip(range(LARGE_POOL), itertools.cycle(english), strict=False)
    large = PreparedPool([{**row, "id": str(number), "name": f"{row['name']}_{number}"} for number, row in copies])
    with start_benchmark_daemon(KEPT) as client:
        time_route(client, large)
        client.connection.launcher.stop(drain=True)
        print(f"Restart to a full answer, {LARGE_POOL:,} cached: {time_route(client, large):.2f} s")
        report_latency(f"{LARGE_POOL:,} tools, one sentence", large, tasks)


def measure_ratel_speed(data: Path, _: dict[str, Suite]) -> None:
    theirs = json.loads(run_peer("ratel", "--data", data, "speed"))
    print(f"Ratel hybrid, 500 tools: indexing {theirs['index_s']:.0f} s, p50 {theirs['p50_ms']:.0f} ms")


def main() -> None:
    parts = {
        "recall": measure_recall,
        "catalogue": measure_catalogue,
        "speed": measure_speed,
        "ratel-speed": measure_ratel_speed,
    }
    parser = create_argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    suites = read_suites(arguments.data)
    for name in arguments.only:
        parts[name](arguments.data, suites)


if __name__ == "__main__":
    main()
