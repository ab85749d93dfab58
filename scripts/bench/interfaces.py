"""Time each call through each interface, on small and large new inputs; then Route beside heavy work."""

import contextlib
import itertools
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from jetd.client import PreparedPool
from scripts.bench.inputs import Inputs
from scripts.harness import create_argument_parser, summary, time_each
from scripts.suites.route import select_mixed_rows
from tests.support import gateway
from tests.support.environment import BIN, IsolatedEnvironment, create_isolated_environment, write_skill

CALLS = 9
FEATURES = ("route", "filter", "screen", "prune")
# Characters of text to screen, passages to filter, and whether the task is a long one.
SIZES = {"small": (2_000, 5, False), "large": (100_000, 40, True)}

Calls = dict[str, Callable[[Any], object]]


@contextlib.contextmanager
def open_line_stream(home: IsolatedEnvironment, *arguments: str) -> Iterator[Callable[[Any], object]]:
    """A running command, as a function from one line of JSON to its answer."""
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([BIN / "jetd", *arguments], env=home.environment, **pipes) as process:

        def ask(request: Any) -> object:
            print(json.dumps(request), file=process.stdin, flush=True)
            answer = json.loads(next(line for line in process.stdout or () if line.strip()))
            assert "error" not in answer, answer
            return answer

        yield ask


def open_interfaces(home: IsolatedEnvironment, stack: contextlib.ExitStack) -> dict[str, Calls]:
    client, sessions = home.client, map(str, itertools.count())
    jsonl = {name: stack.enter_context(open_line_stream(home, name, "--jsonl")) for name in FEATURES}
    bridge = stack.enter_context(open_line_stream(home, "bridge", "claude"))
    agent = stack.enter_context(gateway.connect_agent(home))

    def run_hook(name: str, **event: Any) -> object:
        event |= {"hook_event_name": name, "session_id": next(sessions), "cwd": str(home.user)}
        return home.run("hook", "claude", input=event)

    return {
        "Python client": {
            "route": client.route,
            "filter": lambda request: client.filter(**request),
            "screen": client.screen,
            "prune": lambda request: client.prune(**request),
        },
        "`--jsonl`, each line": {
            "route": lambda task: jsonl["route"]({"task": task}),
            "filter": jsonl["filter"],
            "screen": lambda text: jsonl["screen"]({"text": text}),
            "prune": jsonl["prune"],
        },
        "Bridge": {
            "route": lambda task: bridge({"id": 0, "method": "route", "params": {"task": task}, "pool": []}),
            "screen": lambda text: bridge({"id": 0, "method": "screen", "params": {"text": text}}),
            "prune": lambda request: bridge({"id": 0, "method": "prune", "params": request}),
        },
        "`jetd mcp`": {
            "route": agent.find_capabilities,
            "filter": lambda request: agent.use_tool("filter_passages", **request),
        },
        "Hook, whole process": {
            "route": lambda task: run_hook("UserPromptSubmit", prompt=task),
            "screen": lambda text: run_hook("PostToolUse", tool_name="WebFetch", tool_response={"result": text}),
        },
        "Command, whole process": {
            "route": lambda task: home.json("route", task, "--json"),
            "filter": lambda request: home.json("rerank", program="jev", input=request),
            "screen": lambda text: home.json("screen", input=text),
            "prune": lambda request: home.json("prune", input=request),
        },
    }


def report_interfaces(home: IsolatedEnvironment, inputs: Inputs) -> None:
    columns = [(feature, size) for feature in FEATURES for size in SIZES]
    print("| p50, ms |", " | ".join(f"{feature}, {size}" for feature, size in columns), "|")

    def measure_median(calls: Calls, feature: str, size: str) -> str:
        if feature not in calls:
            return ""
        characters, passages, is_long = SIZES[size]
        make: Callable[[], Any] = {
            "route": lambda: inputs.task(is_long),
            "filter": lambda: inputs.filter_request(passages),
            "screen": lambda: inputs.page(characters),
            "prune": lambda: {"query": inputs.filter_request(0)["query"], "text": inputs.page(characters)},
        }[feature]
        return f"{statistics.median(time_each(calls[feature], [make() for _ in range(CALLS)])):.0f}"

    with contextlib.ExitStack() as stack:
        for name, calls in open_interfaces(home, stack).items():
            print(f"| {name} |", " | ".join(measure_median(calls, *column) for column in columns), "|", flush=True)


def report_load(home: IsolatedEnvironment, inputs: Inputs) -> None:
    tools = [row for row in select_mixed_rows(inputs.suites, "tool", 1500) if row["description"].isascii()]
    pool, unseen = PreparedPool(tools[:500]), PreparedPool(tools[500:])
    home.client.route("warm up", pool=pool)
    large_filter, large_page = inputs.filter_request(480), inputs.page(5_000_000)
    jobs: dict[str, Callable[[], object]] = {
        "a Filter of 480 passages": lambda: home.client.filter(**large_filter),
        f"indexing {len(unseen.capabilities)} tools": lambda: home.client.route("warm up", pool=unseen),
        "a Screen of 5 MB": lambda: home.client.screen(large_page),
    }
    with ThreadPoolExecutor() as threads:
        for name, job in jobs.items():
            started, running = time.perf_counter(), threads.submit(job)
            tasks = (inputs.task() for _ in iter(running.done, True))
            times = time_each(lambda task: home.client.route(task, pool=pool), tasks)
            running.result()
            print(f"Route during {name} ({time.perf_counter() - started:.1f} s): {summary(times)}", flush=True)


def main() -> None:
    parts = {"interfaces": report_interfaces, "load": report_load}
    parser = create_argument_parser(__doc__)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    inputs = Inputs(arguments.data)
    with create_isolated_environment() as home:
        for skill in inputs.suites["swe-skills"].rows.values():
            write_skill(home.user / ".claude/skills", skill["name"], json.dumps(skill["description"]), skill["body"])
        # The hook runs as Claude Code and the MCP server as Zed, which read different directories.
        (home.user / ".agents").symlink_to(home.user / ".claude")
        for host in ("", "claude", "zed"):
            assert home.start().client.route("warm up", host=host).tokens_total
        for name, part in parts.items():
            if arguments.only in (None, name):
                part(home, inputs)


if __name__ == "__main__":
    main()
