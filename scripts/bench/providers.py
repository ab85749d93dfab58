"""What a provider costs and when it answers, measured against a scripted one on loopback.

Prints the shortlist's recall and size for each routing suite, the share of passages held back as credentials,
and how far past its deadline each call answers when the provider misbehaves.
"""

import itertools
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import tomlkit

from jetd import paths
from jetd.client import Client
from jetd.scorers.remote.redaction import redact_text
from scripts.harness import create_argument_parser, start_benchmark_daemon, time_each
from scripts.suites.jsonl import read_jsonl
from tests.support.provider import Provider, Request

TASKS_PER_SUITE = 200
DEADLINE_MS = 1000
# The breaker opens after this many, and then calls answer at once.
CALLS_PER_FAULT = 3
FAULTS = {
    "hangs": Request.hang,
    "drips": Request.drip,
    "resets": Request.reset,
    "garbage": lambda request: request.send(b"<html>"),
}
_models = itertools.count()


def connect(client: Client, server: Provider, **settings: int) -> None:
    """A new model name gives the daemon a fresh breaker and no remembered answers."""
    model = f"model-{next(_models)}"
    paths.get_config_file().write_text(
        tomlkit.dumps({"provider": "systemone", "base_url": server.url, "model": model, **settings})
    )
    while client.status().settings["model"].value != model:
        time.sleep(0.02)


def measure_shortlist(client: Client, server: Provider, suite: Path) -> None:
    pool = read_jsonl(suite / "pool.jsonl")
    names = {row["id"]: redact_text(row["name"], 100) for row in pool}
    cases = [case for case in read_jsonl(suite / "cases.jsonl") if case["needed"]]
    recalls, sizes = [], []
    for case in random.Random(0).sample(cases, min(len(cases), TASKS_PER_SUITE)):
        server.requests.clear()
        client.route(case["task"], pool=pool)
        if server.requests:
            sent = {item.get("name") for request in server.requests for item in request.items.values()}
            recalls.append(statistics.mean(names[id_].text in sent for id_ in case["needed"]))
            sizes.append(sum(len(request.raw) for request in server.requests))
    print(
        f"{suite.name}: {len(pool)} capabilities, {len(recalls)} tasks sent, "
        f"shortlist recall {statistics.mean(recalls):.3f}, median {statistics.median(sizes) / 1000:.0f} KB a call"
    )


def measure_holding_back(suite: Path) -> None:
    texts = [case["text"] for case in read_jsonl(suite / "cases.jsonl")]
    held = sum(redact_text(text, 900) is None for text in texts)
    print(f"{suite.name}: {held} of {len(texts)} passages held back ({held / len(texts):.1%})")


def measure_deadlines(client: Client, server: Provider) -> None:
    pool = [{"name": f"tool_{number}", "description": f"Report on branch {number}."} for number in range(100)]
    passages = [{"id": str(number), "text": f"Branch {number} opens at nine."} for number in range(40)]
    calls: dict[str, Callable[[int], object]] = {
        "route": lambda number: client.route(f"Report on branch {number}", pool=pool),
        "filter": lambda number: client.filter(f"When does branch {number} open?", passages),
        "screen": lambda number: client.screen(f"Branch {number} opens at nine. " * 100),
    }
    for call in calls.values():
        call(0)
    for (fault, server.behave), (name, call) in itertools.product(FAULTS.items(), calls.items()):
        connect(client, server, route_timeout_ms=DEADLINE_MS, filter_timeout_ms=DEADLINE_MS)
        slowest = max(time_each(call, range(CALLS_PER_FAULT)))
        time.sleep(0.1)
        (afterwards,) = time_each(call, [CALLS_PER_FAULT])
        print(f"{fault}, {name}: {slowest - DEADLINE_MS:+.0f} ms from the deadline; breaker open, {afterwards:.0f} ms")


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--only", choices=("shortlist", "credentials", "deadlines"))
    arguments = parser.parse_args()
    if arguments.only in (None, "credentials"):
        for cases in sorted(arguments.data.glob("screening/*/cases.jsonl")):
            measure_holding_back(cases.parent)
    server = Provider()
    with start_benchmark_daemon() as client:
        connect(client, server)
        if arguments.only in (None, "shortlist"):
            for cases in sorted(arguments.data.glob("route/*/cases.jsonl")):
                measure_shortlist(client, server, cases.parent)
        if arguments.only in (None, "deadlines"):
            measure_deadlines(client, server)
    server.close()


if __name__ == "__main__":
    main()
