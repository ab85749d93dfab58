"""The relevance suites, and the figures reported on them."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jetd.scorers.onboard.catalog import EMBEDDER
from jetd.scorers.onboard.store import ModelStore
from scripts.harness import KEPT, REPOSITORY
from scripts.suites.jsonl import read_jsonl

TRAINING_DIRECTORY = REPOSITORY / "training" / "filter"
_COLUMNS = ("lists", "order@3", "jetd@3", "order@8", "jetd@8", "selected", "AUC", "<0.3 none", "<0.3 has")
HEADINGS = f"{'suite':20}" + "".join(f"{column:>10}" for column in _COLUMNS)
_SEARCH_AGAIN_THRESHOLD = 0.3
_NOTE_LIST_SIZES = (5, 12, 30)


@dataclass(frozen=True)
class Case:
    query: str
    # Text by id, in retrieval order.
    passages: dict[str, str]
    needed: frozenset[str]

    def shuffle_passages(self, rng: random.Random) -> Case:
        return replace(self, passages=dict(rng.sample(list(self.passages.items()), len(self.passages))))


def read_table(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]


def read_cases(directory: Path) -> list[Case]:
    texts = {row["id"]: row["text"] for row in read_jsonl(directory / "passages.jsonl")}
    return [
        Case(row["query"], {id_: texts[id_] for id_ in row["candidates"]}, frozenset(row["needed"]))
        for row in read_jsonl(directory / "cases.jsonl")
    ]


def split_dialogue_cases(cases: list[Case]) -> tuple[list[Case], list[Case]]:
    """Return the cases for fine-tuning, and the largest group of cases that shares no passage with them."""
    groups: list[set[str]] = []
    for case in cases:
        overlapping = [group for group in groups if not group.isdisjoint(case.passages)]
        groups = [*(group for group in groups if group not in overlapping), set(case.passages).union(*overlapping)]
    held_out = max(groups, key=len)
    return (
        [case for case in cases if held_out.isdisjoint(case.passages)],
        [case for case in cases if not held_out.isdisjoint(case.passages)],
    )


def read_suites(data: Path, lists: slice) -> dict[str, list[Case]]:
    """Return each suite's `lists`, without the fine-tuning cases. A name with `-to-` marks two languages."""
    complete = {file.parent.name: read_cases(file.parent) for file in sorted(data.glob("relevance/*/cases.jsonl"))}
    if "friendsqa-en" in complete:
        complete["friendsqa-en"] = split_dialogue_cases(complete["friendsqa-en"])[1]
    suites = {name: cases[lists] for name, cases in complete.items()}
    if {"xquad-en", "xquad-zh"} <= suites.keys():
        english, chinese = (
            {id_: text for case in complete[name] for id_, text in case.passages.items()}
            for name in ("xquad-en", "xquad-zh")
        )
        translations, rng = _pair_translations(english, chinese), random.Random(0)
        for source, target in (("en", "zh"), ("zh", "en")):
            suites[f"xquad-{source}-to-{target}"] = [
                Case(
                    case.query, {id_: translations[id_] for id_ in case.passages if id_ in translations}, case.needed
                ).shuffle_passages(rng)
                for case in suites[f"xquad-{source}"][::2]
                if case.needed <= translations.keys()
            ]
    return suites | create_note_suites()


def create_note_suites() -> dict[str, list[Case]]:
    """Return shuffled lists of notes, which seldom share a word with their query. One list in four lacks the answer."""
    rows, rng = read_table(TRAINING_DIRECTORY / "memories.tsv"), random.Random(0)
    queries = {"en": [row[0] for row in rows], "zh": [row[2] for row in rows], "other": [row[4][3:] for row in rows]}
    notes = {"en": [row[1] for row in rows], "zh": [row[3] for row in rows]}
    suites: dict[str, list[Case]] = {}
    for source, target in (("en", "en"), ("zh", "zh"), ("zh", "en"), ("en", "zh"), ("other", "en")):
        cases = suites[f"notes-{source}" if source == target else f"notes-{source}-to-{target}"] = []
        for index, query in enumerate(queries[source]):
            for has_answer in (True, False)[: 1 + (index % 3 == 0)]:
                others = rng.sample([at for at in range(len(rows)) if at != index], rng.choice(_NOTE_LIST_SIZES))
                passages = {f"{target}{at}": notes[target][at] for at in [*others, *[index] * has_answer]}
                cases.append(Case(query, passages, frozenset([f"{target}{index}"] * has_answer)).shuffle_passages(rng))
    return suites


def _pair_translations(english: dict[str, str], chinese: dict[str, str]) -> dict[str, str]:
    """Return each id's text in the other language. Two passages are a pair if each is the other's nearest."""
    model = asyncio.run(ModelStore(KEPT).wait(EMBEDDER))
    assert model is not None
    cosines = model.embed(list(english.values()), 48) @ model.embed(list(chinese.values()), 48).T
    translations = {}
    for row, english_id in enumerate(english):
        column = cosines[row].argmax()
        if cosines[:, column].argmax() == row:
            chinese_id = list(chinese)[column]
            translations |= {english_id: chinese[chinese_id], chinese_id: english[english_id]}
    return translations


def format_figures(suite: str, results: Sequence[tuple[Case, Sequence[str], float]]) -> str:
    """Return a row under HEADINGS, from each case with its selected ids and its `answerable`."""
    answered = [(case, selected) for case, selected, _ in results if case.needed]
    has, none = (np.array([value for case, _, value in results if bool(case.needed) == kind]) for kind in (True, False))
    values = []
    for depth in (3, 8):
        values.append(np.mean([not case.needed.isdisjoint(list(case.passages)[:depth]) for case, _ in answered]))
        values.append(np.mean([not case.needed.isdisjoint(selected[:depth]) for case, selected in answered]))
    values.append(np.mean([len(selected) for _, selected, _ in results]))
    values.append(np.mean(np.sign(has[:, None] - none) + 1) / 2)
    values += [np.mean(none < _SEARCH_AGAIN_THRESHOLD), np.mean(has < _SEARCH_AGAIN_THRESHOLD)]
    return f"{suite:20}{len(results):10}" + "".join(f"{value:10.3f}" for value in values)
