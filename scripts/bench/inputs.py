"""What the benchmarks of interfaces and hosts send, and the skills and tools that they choose among."""

import itertools
import json
from pathlib import Path
from typing import Any

from scripts.bench.filter import iter_new_passages
from scripts.suites.jsonl import read_jsonl
from scripts.suites.route import read_suites, select_one_sentence_tasks
from tests.support import synthetic_pool
from tests.support.environment import IsolatedEnvironment, write_skill

SKILLS, TOOLS = 300, 200


class Inputs:
    """Text that the daemon has not seen, so that no cache answers."""

    def __init__(self, data: Path) -> None:
        self.suites = read_suites(data)
        self._short = itertools.cycle(select_one_sentence_tasks(self.suites, 2000))
        self._long = (case["task"][:4000] for case in self.suites["swe-skills"].cases if len(case["task"]) >= 4000)
        self._passages = itertools.cycle(iter_new_passages(data, "en"))
        self._rounds = itertools.count()

    def task(self, is_long: bool = False) -> str:
        return next(self._long if is_long else self._short)

    def passage(self) -> str:
        # The data runs out, and a number in each sentence makes it new again.
        return next(self._passages).replace(". ", f" {next(self._rounds)}. ")

    def page(self, characters: int) -> str:
        return "\n\n".join(self.passage() for _ in range(characters // 600 + 1))[:characters]

    def filter_request(self, passages: int) -> dict[str, Any]:
        candidates = [{"id": str(number), "text": self.passage()} for number in range(passages)]
        return {"query": self.task(), "candidates": candidates}


def add_large_pool(home: IsolatedEnvironment, skills_directory: Path, data: Path) -> Path:
    """Published skills and tools, made up to the round numbers with generated ones. Returns the file of tools."""
    skills = read_jsonl(data / "route/swe-skills/pool.jsonl")
    for skill in skills:
        write_skill(skills_directory, skill["name"], json.dumps(skill["description"]), skill["body"])
    for skill in list(synthetic_pool.skills())[: SKILLS - len(skills) - 1]:
        write_skill(skills_directory, *skill)
    tools = [
        {"name": row["name"], "description": row["description"], "inputSchema": row["schema"] or {"type": "object"}}
        for row in read_jsonl(data / "route/azure-mcp/pool.jsonl")
    ]
    file = home.root / "tools.json"
    file.write_text(json.dumps([*tools, *synthetic_pool.tools(TOOLS - len(tools))]))
    return file
