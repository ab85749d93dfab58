"""The model-written prompts in training/route, as suites over the public pools."""

import re
from pathlib import Path

from jetd.messages import dump_json
from jetd.route.evaluation import LabelledCase
from jetd.route.pool import Capability
from jetd.skills.parse import parse_skill
from scripts.harness import REPOSITORY
from scripts.suites.route import Row, Suite

PROMPTS = REPOSITORY / "training" / "route"


def read_table(name: str) -> list[list[str]]:
    lines = (PROMPTS / f"{name}.tsv").read_text(encoding="utf-8-sig").splitlines()
    return [line.split("\t") for line in lines if line and not line.startswith("#")]


def read_prompts(name: str) -> list[Row]:
    """Return cases whose `needed` holds names. `a|b` means that either is right."""
    return [
        {"id": task, "task": task, "needed": [] if needed == "-" else re.split("[, ]+", needed)}
        for needed, task in read_table(name)
    ]


def read_multilingual_prompts(suite: Suite) -> dict[str, list[Row]]:
    """Return the test prompts in six languages over the skills of `suite`, by language."""
    ids = {row["name"]: id_ for id_, row in suite.rows.items()}
    cases: dict[str, list[Row]] = {language: [] for language in ("ja", "ko", "fr", "es", "de", "ru")}
    for names, *tasks in read_table("multilingual-blind"):
        needed = [] if names == "-" else ["|".join(ids[name] for name in names.split("|"))]
        for language, task in zip(cases, tasks, strict=True):
            cases[language].append({"id": task, "task": task, "needed": needed})
    return cases


def wild_rows(data: Path) -> dict[str, Row]:
    rows = {}
    for file in sorted(data.glob("skills-wild/*/SKILL.md")):
        text = file.read_text(encoding="utf-8-sig").replace("disable-model-invocation", "")
        skill = parse_skill(text.replace("platforms:", "written-for:"), file.parent.name, "")
        rows[file.parent.name] = {
            "id": file.parent.name,
            "kind": "skill",
            "name": file.parent.name,
            "description": skill.description,
            "body": skill.body,
        }
    return rows


def written_suites(data: Path, suites: dict[str, Suite]) -> dict[str, Suite]:
    """Each file whose name starts with a pool's."""
    pools = {name: suite.rows for name, suite in suites.items()} | {"wild": wild_rows(data)}
    written = {}
    for pool, rows in pools.items():
        ids = {row["name"]: id_ for id_, row in rows.items()}
        for file in sorted(PROMPTS.glob(f"{pool}-*.tsv")):
            cases = read_prompts(file.stem)
            for case in cases:
                case["needed"] = ["|".join(ids[name] for name in one.split("|")) for one in case["needed"]]
            written[file.stem] = Suite(file.stem, rows, cases)
    return written


def as_case(case: Row) -> LabelledCase:
    return LabelledCase(case["task"], case["needed"])


def as_capability(row: Row) -> Capability:
    schema = dump_json(row["schema"]) if row.get("schema") else ""
    text = {key: row.get(key) or "" for key in ("id", "kind", "name", "description", "group", "body")}
    return Capability(schema=schema, **text)
