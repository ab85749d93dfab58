"""Filter's quality, speed and memory, through the daemon's socket."""

import itertools
import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from jetd.client import Client
from jetd.v1 import jetd_pb2 as pb
from scripts.harness import cpu_seconds, create_argument_parser, start_benchmark_daemon, summary, time_each
from scripts.suites.jsonl import read_jsonl
from scripts.suites.relevance import HEADINGS, Case, format_figures, read_suites

_PASSAGE_CHARS = 600
# Passages in a list, and how many such lists to time.
_SIZES = ((40, 20), (480, 3))
_LARGE_PAGE_PASSAGES = 8_000


def filter_case(client: Client, case: Case) -> pb.FilterResponse:
    response = client.filter(case.query, [{"id": id_, "text": text} for id_, text in case.passages.items()])
    if response.reason:
        print(f"  not a full answer: {response.reason}")
    return response


def report_quality(client: Client, suites: dict[str, list[Case]], shuffle: bool) -> None:
    print(HEADINGS)
    rng = random.Random(0)
    for suite, cases in suites.items():
        cases = [case.shuffle_passages(rng) for case in cases] if shuffle else cases
        responses = [(case, filter_case(client, case)) for case in cases]
        print(format_figures(suite, [(case, one.selected_ids, one.answerable) for case, one in responses]), flush=True)


def iter_new_passages(data: Path, language: str) -> Iterator[str]:
    """The suites' text in pieces of one length, none of which repeats."""
    texts = [
        row["text"] for file in sorted(data.glob(f"relevance/*-{language}/passages.jsonl")) for row in read_jsonl(file)
    ]
    random.Random(0).shuffle(texts)
    text = " ".join(texts)
    return (text[start : start + _PASSAGE_CHARS] for start in range(0, len(text) - _PASSAGE_CHARS, _PASSAGE_CHARS))


def report_speed(client: Client, data: Path, language: str, queries: Sequence[str]) -> None:
    """The lists seldom hold the answer, which is the slower case: the model then reads all that it may."""
    daemon = psutil.Process(client.status().pid)
    passages = iter_new_passages(data, language)
    filter_case(client, Case(queries[-1], {"warm-up": next(passages)}, frozenset()))
    for size, count in _SIZES:
        lists = [dict(zip(map(str, range(size)), passages, strict=False)) for _ in range(count)]
        cases = [Case(query, one, frozenset()) for query, one in zip(queries, lists, strict=False) if len(one) == size]
        before = cpu_seconds(daemon)
        times = time_each(lambda case: filter_case(client, case), cases)
        cpu_ms = (cpu_seconds(daemon) - before) * 1000 / len(cases)
        print(
            f"{language}, {size} passages of {_PASSAGE_CHARS} characters: {summary(times)}, {cpu_ms:.0f} ms of CPU each"
        )
    client.screen("\n".join(itertools.islice(itertools.cycle(iter_new_passages(data, language)), _LARGE_PAGE_PASSAGES)))
    time.sleep(2)
    before = cpu_seconds(daemon)
    time.sleep(5)
    idle_ms = (cpu_seconds(daemon) - before) * 1000
    print(f"{language}, then idle for 5 s: {daemon.memory_info().rss / 1e6:.0f} MB resident, {idle_ms:.0f} ms of CPU")


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--lists", type=int, default=300, help="how many of each suite's last lists to use")
    parser.add_argument("--only", choices=("quality", "speed"))
    parser.add_argument("--shuffle", action="store_true", help="take the retrieval order away")
    arguments = parser.parse_args()
    with start_benchmark_daemon() as client:
        if arguments.only != "quality":
            for language in ("en", "zh"):
                files = sorted(arguments.data.glob(f"relevance/*-{language}/cases.jsonl"))
                queries = [row["query"] for file in files for row in read_jsonl(file)]
                report_speed(client, arguments.data, language, random.Random(0).sample(queries, _SIZES[0][1]))
        if arguments.only != "speed":
            report_quality(client, read_suites(arguments.data, slice(-arguments.lists, None)), arguments.shuffle)


if __name__ == "__main__":
    main()
