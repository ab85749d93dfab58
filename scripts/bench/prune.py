"""How often Prune keeps the answer, beside head truncation and BM25, and its speed, through the daemon's socket."""

import random
import statistics
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import psutil

from jetd.client import Client
from jetd.scorers.onboard.relevance.prefilter import compute_bm25_scores
from scripts.harness import cpu_seconds, create_argument_parser, start_benchmark_daemon, time_each
from scripts.suites.pages import Page, convert_to_json, create_log_page, create_prose_pages, create_record_page
from scripts.suites.relevance import Case, read_cases, split_dialogue_cases

_LANGUAGES = ("en", "zh")
# Page sizes in bytes, and how many pages of each size to time.
_TIMED_SIZES = ((100_000, 5), (1_000_000, 2), (5_000_000, 1))


def read_last_cases(data: Path, count: int, skip: int) -> dict[str, list[Case]]:
    suites = {}
    for file in sorted(data.glob("relevance/*/cases.jsonl")):
        cases = read_cases(file.parent)
        cases = split_dialogue_cases(cases)[1] if file.parent.name == "friendsqa-en" else cases
        suites[file.parent.name] = [case for case in cases if case.needed][::-1][skip : skip + count]
    return suites


def select_baseline(page: Page, order: Iterable[int], max_chars: int, skip_oversized: bool) -> str:
    """Join whole items in `order` while they fit. The baselines spend nothing on markers."""
    texts, output = page.item_texts, ""
    for index in order:
        if len(output) + len(texts[index]) <= max_chars:
            output += texts[index] + "\n"
        elif not skip_oversized:
            break
    return output


def report_retention(client: Client, name: str, pages: Iterable[Page], max_chars: int | None) -> None:
    rows = []
    for page in pages:
        limit = max_chars or sum(len(text) + 2 for text in page.item_texts) // 4
        response = client.prune(page.query, **page.content, max_chars=limit)
        bm25_order = np.argsort(-compute_bm25_scores(page.query, page.item_texts)[0], kind="stable").tolist()
        outputs = (
            select_baseline(page, range(len(page.items)), limit, skip_oversized=False),
            select_baseline(page, bm25_order, limit, skip_oversized=True),
            response.text or response.json,
        )
        rows.append([*map(page.holds_answer, outputs), response.action == "paged", len(outputs[-1]) / limit])
    print(f"{name:24}{len(rows):8}" + "".join(f"{value:8.3f}" for value in np.mean(rows, axis=0)), flush=True)


def report_quality(
    client: Client, suites: dict[str, list[Case]], page_chars: int, max_chars: int | None, seed: int
) -> None:
    print(f"{'pages':24}" + "".join(f"{column:>8}" for column in ("count", "head", "BM25", "Prune", "paged", "filled")))
    rng, count = random.Random(seed), max(map(len, suites.values()))
    prose = {name: list(create_prose_pages(cases, page_chars, rng)) for name, cases in suites.items()}
    for name, pages in prose.items():
        report_retention(client, f"prose {name}", pages, max_chars)
    for language in _LANGUAGES:
        pages = [page for name in prose if name.endswith(language) for page in prose[name]]
        report_retention(client, f"JSON text {language}", map(convert_to_json, rng.sample(pages, count)), max_chars)
        for kind, create_page in (("JSON records", create_record_page), ("log", create_log_page)):
            generated = (create_page(language, page_chars, rng) for _ in range(count))
            report_retention(client, f"{kind} {language}", generated, max_chars)


def report_speed(client: Client, suites: dict[str, list[Case]]) -> None:
    daemon, rng = psutil.Process(client.status().pid), random.Random(0)
    for language in _LANGUAGES:
        cases = [case for name in suites if name.endswith(language) for case in suites[name]]
        texts = list({" ".join(text.split()): None for case in cases for text in case.passages.values()})
        mean_bytes = statistics.mean(len(text.encode()) for text in texts)
        client.prune(cases[0].query, "\n\n".join(texts[:20]), max_chars=1000)
        for size, count in _TIMED_SIZES:
            prose = [
                Page(case.query, [f"{rng.choice(texts)} ({at})" for at in range(int(size / mean_bytes))], [], "\n\n")
                for case in rng.sample(cases, count)
            ]
            logs = [create_log_page(language, size, rng) for _ in range(count)]
            for kind, pages in (("prose", prose), ("JSON", list(map(convert_to_json, prose))), ("log", logs)):
                before = cpu_seconds(daemon)
                times = time_each(
                    lambda pair: client.prune(pair[0], **pair[1]), [(one.query, one.content) for one in pages]
                )
                print(
                    f"{language} {kind}, {size / 1e6} MB: p50 {statistics.median(times):.0f} ms, "
                    f"{(cpu_seconds(daemon) - before) * 1000 / count:.0f} ms of CPU, "
                    f"{daemon.memory_info().rss / 1e6:.0f} MB resident",
                    flush=True,
                )


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--pages", type=int, default=60, help="how many of each suite's last lists to use")
    parser.add_argument("--skip", type=int, default=0, help="leave out this many last lists, for development")
    parser.add_argument("--page-chars", type=int, default=12_000)
    parser.add_argument("--max-chars", type=int, help="the output limit; by default a quarter of each page")
    parser.add_argument("--only", choices=("quality", "speed"))
    arguments = parser.parse_args()
    suites = read_last_cases(arguments.data, arguments.pages, arguments.skip)
    with start_benchmark_daemon() as client:
        if arguments.only != "quality":
            report_speed(client, suites)
        if arguments.only != "speed":
            report_quality(client, suites, arguments.page_chars, arguments.max_chars, arguments.skip)


if __name__ == "__main__":
    main()
