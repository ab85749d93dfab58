"""What the plugin adds to an agent's steps in real dsh or Hermes, with 300 skills and 200 MCP tools.

A step is timed at a scripted model, from its reply to the host's next request; a first step, from the turn's start.
"""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from scripts.bench.inputs import Inputs, add_large_pool
from scripts.harness import create_argument_parser
from tests.support import synthetic_pool
from tests.support.dsh import Dsh
from tests.support.environment import IsolatedEnvironment, create_isolated_environment, wait_until, write_skill
from tests.support.hermes import Hermes
from tests.support.scripted_model import Call

STEPS_OF_EACH_KIND = 3
SMALL_RESULT, LARGE_RESULT = 2_000, 100_000
LARGE_STEP = "Step with a 100 KB page"
# Not timed. No model reads a page at once, and Hermes's plugin screens its saved copy meanwhile.
THINKING_SECONDS = 0.5


@dataclass
class Host:
    ask: Callable[..., Any]
    install: Callable[[], object]
    turn_mark: Path
    # The files that the scripted web serves for a search and for a fetch.
    pages: tuple[Path, Path]
    # Each makes a call from a word, since hosts object to one call repeated.
    cheap_call: Callable[[str], Call]
    search: Callable[[str], Call]
    fetch: Callable[[str], Call]


def dsh_host(home: IsolatedEnvironment, data: Path) -> Host:
    dsh = Dsh(home)
    write_skill(dsh.skills, *synthetic_pool.LOGIN_SKILL)
    dsh.add_mcp_tools(add_large_pool(home, dsh.skills, data))
    return Host(
        dsh.ask,
        partial(home.run, "install", "dsh"),
        dsh.turn_mark,
        (dsh.page, dsh.page),
        lambda word: Call("todo_write", {"todos": [{"content": word, "status": "completed"}]}),
        lambda word: Call("web_search", {"queries": [word]}),
        lambda word: Call("web_fetch", {"url": f"http://127.0.0.1/{word}"}),
    )


def hermes_host(home: IsolatedEnvironment, data: Path) -> Host:
    hermes = Hermes(home)
    server = synthetic_pool.server(add_large_pool(home, hermes.directory / "skills/software", data))
    return Host(
        partial(hermes.ask, mcp_servers={"azure": server}, window=1_000_000),
        partial(hermes.run_jetd, "install", "hermes"),
        hermes.turn_mark,
        (hermes.page, hermes.long_page),
        lambda word: Call("todo", {"todos": [{"id": "1", "content": word, "status": "completed"}]}),
        lambda word: Call("web_search", {"query": word}),
        lambda word: Call("web_extract", {"urls": [f"http://127.0.0.1/{word}"]}),
    )


def time_turn(host: Host, inputs: Inputs, is_long: bool) -> Iterator[tuple[str, float]]:
    """Seconds for each step of one turn in a new process, on text that the daemon has not seen."""
    prompt = "4,000 characters" if is_long else "one sentence"
    kinds = {
        f"Later step, {prompt}": (host.cheap_call, host.pages[0], 0),
        "Step with a 2 KB search result": (host.search, host.pages[0], SMALL_RESULT),
        LARGE_STEP: (host.fetch, host.pages[1], LARGE_RESULT),
    }
    labels = [label for label in kinds for _ in range(STEPS_OF_EACH_KIND)]
    began, asked, replied = [], [], []

    def reply(_: object) -> Call | str:
        asked.append(time.time())
        # Read now, because Hermes may begin a review of its own once the turn is over.
        began.append(float(host.turn_mark.read_text()))
        if replied and labels[len(replied) - 1] == LARGE_STEP:
            time.sleep(THINKING_SECONDS)
        if len(replied) == len(labels):
            return "Done."
        make_call, page, characters = kinds[labels[len(replied)]]
        page.write_text(inputs.page(characters))
        call = make_call(f"step-{len(replied)}")
        call.text = inputs.task()
        replied.append(time.time())
        return call

    task, launched = inputs.task(is_long), time.time()
    run = host.ask(task, *[reply] * (len(labels) + 1))
    assert len(asked) == len(labels) + 1, run.stdout + run.stderr
    assert "jetd: warning" not in run.stderr, run.stderr
    yield "Starting the host", began[0] - launched
    yield f"First step, {prompt}", asked[0] - began[0]
    yield from ((label, end - start) for label, start, end in zip(labels, replied, asked[1:], strict=True))


def medians(host: Host, inputs: Inputs, turns: int) -> dict[str, float]:
    # The first run fills the host's caches, and plugins never wait for indexing.
    wait_until(lambda: "jetd: warning" not in host.ask("hello").stderr, 240)
    times = defaultdict(list)
    for is_long in (False, True) * turns:
        for label, seconds in time_turn(host, inputs, is_long):
            times[label].append(seconds * 1000)
    return {label: statistics.median(times[label]) for label in sorted(times)}


def main() -> None:
    hosts = {"dsh": dsh_host, "hermes": hermes_host}
    parser = create_argument_parser(__doc__)
    parser.add_argument("host", choices=hosts)
    parser.add_argument("--turns", type=int, default=2, help="for each length of prompt")
    arguments = parser.parse_args()
    inputs = Inputs(arguments.data)
    with create_isolated_environment() as home:
        host = hosts[arguments.host](home, arguments.data)
        alone = medians(host, inputs, arguments.turns)
        host.install()
        home.start()
        with_jetd = medians(host, inputs, arguments.turns)
    print("| Median, ms | Alone | With jetd | Added |\n|---|---|---|---|")
    for label, before in alone.items():
        print(f"| {label} | {before:.0f} | {with_jetd[label]:.0f} | {with_jetd[label] - before:.0f} |")


if __name__ == "__main__":
    main()
