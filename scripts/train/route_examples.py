"""Labelled queries over pools of many sizes, already matched, for scripts/train/route.py.

The encoder trained on none of these prompts, so the verifier sees scores like those of a user's pool.
"""

import hashlib
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from jetd.route.pool import Capability, Pool
from jetd.route.request import parse_request
from jetd.scorers.onboard.arrays import Vectors
from jetd.scorers.onboard.catalog import EMBEDDER
from jetd.scorers.onboard.router.cache import IndexCache
from jetd.scorers.onboard.router.encoder import DIMENSIONS, Encoder
from jetd.scorers.onboard.router.features import Matches, match_query
from jetd.scorers.onboard.router.index import Index, PoolVectors
from jetd.scorers.onboard.router.profiles import build_cache_key, pack_keywords, pack_vectors
from jetd.scorers.onboard.router.query import Query, build_query
from jetd.scorers.onboard.store import ModelStore
from scripts.harness import KEPT
from scripts.suites.route import Row, Suite, shuffled
from scripts.suites.route_prompts import as_capability, read_prompts, read_table, written_suites
from scripts.suites.route_splits import CALIBRATION, is_training_case, is_training_text, select_skill_split

_cache = IndexCache(KEPT / "fit-route.sqlite")
_pack_keywords = cache(pack_keywords)


def _read_or_compute(key: bytes, compute: Callable[[], bytes]) -> bytes:
    if not (cached := _cache.read([key])):
        _cache.write(cached := {key: compute()})
    return cached[key]


class CachingEncoder(Encoder):
    """Keeps query vectors on disk, so that fitting again takes seconds."""

    def _pool_clauses(self, clauses: Sequence[str]) -> Vectors:
        key = build_cache_key(self.query_key, hashlib.sha256(repr(clauses).encode()).digest())
        packed = _read_or_compute(key, lambda: Encoder._pool_clauses(self, clauses).tobytes())
        return np.frombuffer(packed, np.float32).reshape(-1, DIMENSIONS)


@cache
def load_encoder() -> Encoder:
    return CachingEncoder(ModelStore(KEPT).load(EMBEDDER))


@cache
def _pack_vectors(capability: Capability) -> bytes:
    encoder = load_encoder()
    return _read_or_compute(
        build_cache_key(encoder.document_key, capability.digest), lambda: pack_vectors(capability, encoder)
    )


@cache
def embed_task(task: str) -> Query:
    return build_query(parse_request(task).text or task, load_encoder())


def index_pool(pool: Pool) -> tuple[Index, PoolVectors]:
    vectors = PoolVectors(len(pool), load_encoder())
    vectors.update(dict(enumerate(map(_pack_vectors, pool.capabilities))))
    return Index(pool.capabilities, list(map(_pack_keywords, pool.capabilities))), vectors


@dataclass
class Example:
    source: str
    matches: Matches
    # Indexes in the pool. General tools are left out, because their need is not a matter of matching.
    needed: list[int]
    # Set for a near miss, whose other capabilities are unlabelled.
    not_needed: list[int]


def match_cases(rows: Iterable[Row], cases: Iterable[Row], source: str) -> Iterator[Example]:
    pool = Pool(map(as_capability, rows))
    index, vectors = index_pool(pool)

    def find_indexes(labels: Iterable[str]) -> list[int]:
        indexes = {pool.positions[id_] for label in labels for id_ in label.split("|") if id_ in pool}
        return sorted(indexes - set(index.general_tools.values()))

    for case in cases:
        matches = match_query(embed_task(case["task"]), index, vectors)
        yield Example(source, matches, find_indexes(case["needed"]), find_indexes(case.get("not_needed", ())))


def match_small_pools(suite: Suite, unneeding: list[Row], source: str, generator: random.Random) -> Iterator[Example]:
    """Yield examples over pools of 6 and 30, which lack what a quarter of their tasks need."""
    cases = suite.sample(320)
    for size, step in ((6, 4), (30, 16)):
        for start in range(0, len(cases), step):
            asked = cases[start : start + step]
            served = [case["needed"][0].split("|")[0] for case in asked[step // 4 :]]
            ids = [*served, *generator.sample(list(suite.rows), size - len(served))]
            prompts = asked + generator.sample(unneeding, step // 2)
            yield from match_cases((suite.rows[id_] for id_ in ids), prompts, f"{source}, small pools")


def split_turns(suite: Suite) -> list[Row]:
    """Return each user message of the recorded conversations as a case that needs the calls which followed it."""
    turns: list[Row] = []
    for case in suite.cases:
        for number, step in enumerate(case.get("steps", ())):
            if number == 0 or "user" in step:
                turns.append({"id": f"{case['id']} {number}", "task": step.get("user", case["task"]), "needed": []})
            turns[-1]["needed"] += step["calls"]
    return turns


def read_unneeding_prompts() -> dict[str, list[str]]:
    """Return the model-written prompts that name no specialized task, by kind: chat, chore and follow_up."""
    texts = defaultdict(list)
    for kind, prefix in (("chat", "nothing"), ("chore", "chores")):
        texts[kind] += [case["task"] for language in ("en", "zh") for case in read_prompts(f"{prefix}-{language}")]
    texts["chat"] += [text for _, text in read_table("explanations")]
    for kind, *row in read_table("conversation"):
        texts[kind] += row
    return texts


def read_unseen_unneeding_cases() -> list[Row]:
    seen = {text for _, *row in read_table("conversation") if is_training_text(row[0]) for text in row}
    written = {text for name in ("conversation", "explanations") for _, *row in read_table(name) for text in row}
    texts = (text for texts in read_unneeding_prompts().values() for text in texts)
    unseen = [text for text in texts if not (text in seen if text in written else is_training_text(text))]
    return [{"id": text, "task": text, "needed": []} for text in unseen]


def build_skill_examples(data: Path, suites: dict[str, Suite]) -> Iterator[Example]:
    generator, unneeding = random.Random(0), read_unseen_unneeding_cases()
    skills = select_skill_split(suites["skill-triggers"], CALIBRATION)
    yield from match_cases(skills.rows.values(), skills.cases, "authors' prompts")
    yield from match_small_pools(skills, unneeding, "authors' prompts", generator)
    by_repository = defaultdict(list)
    for row in skills.rows.values():
        by_repository[row["group"]].append(row)
    for repository, rows in by_repository.items():
        cases = shuffled([case for case in skills.cases if case["source"] == repository])[:60]
        yield from match_cases(rows, cases, "authors' prompts, one repository")
    coding = suites["swe-skills"]
    yield from match_cases(coding.rows.values(), coding.sample(80), "long tasks")
    yield from match_cases(coding.rows.values(), unneeding, "nothing")
    yield from match_cases(skills.rows.values(), unneeding[::2], "nothing")
    written = written_suites(data, suites)
    for language, joiner in (("en", " and "), ("zh", "，然后")):
        chores = [case["task"] for case in read_prompts(f"chores-{language}")]
        cases = written[f"swe-skills-{language}"].sample(150)
        cases = [case | {"task": case["task"] + joiner + generator.choice(chores)} for case in cases]
        yield from match_cases(coding.rows.values(), cases, "a task and a chore")
    for name, suite in written.items():
        if name.startswith("swe-skills") and "blind" not in name:
            yield from match_cases(suite.rows.values(), suite.cases, name)
            if "indirect" not in name:
                yield from match_small_pools(suite, unneeding, name, generator)


def build_tool_examples(data: Path, suites: dict[str, Suite]) -> Iterator[Example]:
    generator = random.Random(0)
    chat = set(read_unneeding_prompts()["chat"])
    unneeding = [case for case in read_unseen_unneeding_cases() if case["task"] in chat]
    metatool, bfcl = suites["metatool"], suites["bfcl"]
    conversation_tools = {row["id"]: row for case in bfcl.cases if "steps" in case for row in bfcl.pool_of(case)}
    tool_suites = [
        suites["azure-mcp"],
        Suite("metatool", metatool.rows, [case for case in metatool.cases if not is_training_case("metatool", case)]),
        Suite("bfcl turns", conversation_tools, split_turns(bfcl)),
        written_suites(data, suites)["metatool-zh"],
    ]
    catalogue = {id_: row for suite in tool_suites for id_, row in suite.rows.items()}
    for suite in tool_suites:
        cases = suite.sample(300 if suite.name == "bfcl turns" else 180)
        yield from match_cases(suite.rows.values(), cases[::2], suite.name)
        yield from match_cases(catalogue.values(), cases[1::2], f"{suite.name}, large pool")
        yield from match_cases(suite.rows.values(), generator.sample(unneeding, 80), "nothing for tools")
        yield from match_small_pools(Suite(suite.name, suite.rows, cases[:64]), unneeding, suite.name, generator)
    yield from match_cases(catalogue.values(), unneeding[::2], "nothing for tools")
    singles = [case for suite in tool_suites[:2] for case in suite.sample(180) if len(case["task"]) < 130]
    combined = [
        {"task": ", then ".join(case["task"].rstrip(".?") for case in parts), "needed": [c["needed"][0] for c in parts]}
        for parts in (generator.sample(singles, generator.choice((2, 3, 4))) for _ in range(100))
    ]
    yield from match_cases(catalogue.values(), combined, "several tasks")
