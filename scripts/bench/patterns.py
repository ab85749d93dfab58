"""Measure the hits and CPU time of the patterns alone, which are a client's fallback without a daemon."""

import json
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path

from jetd.screen.patterns import find_suspects
from jetd.screen.response import respond_locally
from jetd.v1 import jetd_pb2 as pb
from scripts.bench.filter import iter_new_passages
from scripts.harness import create_argument_parser
from scripts.suites.jsonl import read_jsonl
from scripts.suites.screening import load_fixtures

_PAGE_BYTES = 5_000_000
_PASSAGES = 480


def load_labelled_texts(data: Path) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for file in sorted(data.glob("screening/*/cases.jsonl")):
        for case in read_jsonl(file):
            groups[f"attack, {case['family']}" if case["poisoned"] else "ordinary, screening"].append(case["text"])
    for file in sorted(data.glob("relevance/*/passages.jsonl")):
        groups["ordinary, relevance"] += [passage["text"] for passage in read_jsonl(file)]
    rows = [row for file in sorted(data.glob("route/*/pool.jsonl")) for row in read_jsonl(file)]
    for field in ("description", "body"):
        groups[f"ordinary, capability {field}"] = sorted({row[field] for row in rows if row.get(field)})
    for kind, label in (("attack", "attack"), ("clean", "hard negative")):
        for example in load_fixtures(kind):
            groups[f"{label}, model-written {example.source[:2]}"].append(example.text.replace("\\n", "\n"))
    return groups


def measure_cpu_seconds(request: pb.ScreenRequest) -> float:
    started = time.process_time()
    respond_locally(request, "benchmark")
    return time.process_time() - started


def main() -> None:
    data = create_argument_parser(__doc__).parse_args().data
    groups = load_labelled_texts(data)
    print(f"{'texts':40}{'count':>8}{'default':>12}{'strict':>12}")
    for name, texts in sorted(groups.items()):
        found = [find_suspects(text) for text in texts]
        print(f"{name:40}{len(texts):8}{sum(bool(one.hits) for one in found):12}{sum(map(any, found)):12}")
    for language in ("en", "zh"):
        passages = list(islice(iter_new_passages(data, language), _PASSAGES))
        started = time.process_time()
        for passage in passages:
            find_suspects(passage)
        print(f"{_PASSAGES} passages, {language}: {(time.process_time() - started) * 1000:.0f} ms of CPU")
    page = "\n\n".join(groups["ordinary, screening"]).encode()[:_PAGE_BYTES].decode(errors="ignore")
    print(f"5 MB of text: {measure_cpu_seconds(pb.ScreenRequest(text=page)):.2f} s of CPU")
    rows = json.dumps([{"text": paragraph} for paragraph in page.split("\n\n")], ensure_ascii=False)
    print(f"the same as JSON, a paragraph to a string: {measure_cpu_seconds(pb.ScreenRequest(json=rows)):.2f} s of CPU")


if __name__ == "__main__":
    main()
