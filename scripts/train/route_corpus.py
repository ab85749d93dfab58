"""The capabilities and prompts that the query encoder trains on. Held-out repositories and tools are left out."""

from collections import Counter
from pathlib import Path

from jetd.scorers.onboard.router.documents import format_document
from scripts.suites.route import Row, Suite, shuffled
from scripts.suites.route_prompts import as_capability, read_prompts, read_table, written_suites
from scripts.suites.route_splits import TRAINING, is_training_case, is_training_text, select_skill_split

_MAX_PROMPTS_PER_TOOL = 30


def build_document(row: Row, source: str) -> Row:
    capability = as_capability(row)
    return {"text": format_document(capability), "source": source, "is_skill": capability.is_skill}


class Corpus:
    def __init__(self) -> None:
        self.documents: list[Row] = []
        # Each has `text`, `needed` and `not_needed` as document indexes, and `kind`.
        self.prompts: list[Row] = []

    def add_suite(self, suite: Suite, kind: str) -> Corpus:
        indexes = {id_: len(self.documents) + offset for offset, id_ in enumerate(suite.rows)}
        self.documents += [
            build_document(row, row["group"] if suite.name == TRAINING else suite.name) for row in suite.rows.values()
        ]
        for case in suite.cases:
            labels = {
                key: [indexes[id_] for one in case.get(key, ()) for id_ in one.split("|")]
                for key in ("needed", "not_needed")
            }
            self.prompts.append({"text": case["task"][:900], "kind": kind, **labels})
        return self

    def add_topics(self) -> None:
        """Add the model-written capabilities, each with a prompt in eight languages."""
        for name, description, *prompts in read_table("topics"):
            labels = {"needed": [len(self.documents)], "not_needed": [], "kind": "everyday"}
            row = {"id": name, "kind": "skill", "name": name, "description": description}
            self.documents.append(build_document(row, "topics"))
            self.prompts += [{"text": text, **labels} for text in prompts]


def select_tool_training(suite: Suite) -> Suite:
    counts: Counter[str] = Counter()
    cases = []
    for case in shuffled(suite.cases):
        if case["needed"] and is_training_case(suite.name, case) and counts[case["needed"][0]] < _MAX_PROMPTS_PER_TOOL:
            counts[case["needed"][0]] += 1
            cases.append(case)
    return Suite(suite.name, {id_: suite.rows[id_] for case in cases for id_ in case["needed"]}, cases)


def build_training_corpus(data: Path, suites: dict[str, Suite]) -> Corpus:
    corpus = Corpus().add_suite(select_skill_split(suites["skill-triggers"], TRAINING), "skill")
    for name in ("bfcl", "metatool"):
        corpus.add_suite(select_tool_training(suites[name]), "tool")
    written = written_suites(data, suites)
    corpus.add_suite(
        Suite("wild", written["wild-en"].rows, written["wild-en"].cases + written["wild-zh"].cases), "everyday"
    )
    corpus.add_topics()
    unneeding = [
        case["task"] for name in ("nothing-en", "nothing-zh", "chores-en", "chores-zh") for case in read_prompts(name)
    ]
    unneeding += [case["task"] for case in suites["metatool"].cases if not case["needed"]]
    texts = [*filter(is_training_text, unneeding)]
    texts += [text for _, *row in read_table("conversation") if is_training_text(row[0]) for text in row]
    corpus.prompts += [{"text": text, "kind": "nothing", "needed": [], "not_needed": []} for text in texts]
    return corpus
