"""Build one conversation from public data: the installed skills and servers, and the user's turns."""

import random
import re
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from scripts.suites.jsonl import read_jsonl
from scripts.suites.route import Row, read_suites
from scripts.suites.route_splits import TEST, select_skill_split

_SERVER_COUNT = 8
_PAGE_CHARS = 30_000
# Of every 30 turns. The rest need nothing but the host's own tools.
_TURN_COUNTS = {"skill": 6, "tool": 3, "miss": 1, "page": 3}
FETCH_TOOL = {
    "name": "fetch_page",
    "description": "Fetch a web page and return its text.",
    "inputSchema": {"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]},
}
# Model-written. The agent reads a file for every other one.
_EVERYDAY_PROMPTS = """
what does the retry helper in notes.txt do when the second attempt also fails?
thanks, that makes sense
why is the total off by one on the last page?
can you say that again, but shorter
rename the variable tmp to something clearer
is it normal for this to take four seconds?
look at notes.txt and tell me if anything stands out
ok go ahead
这个函数为什么返回空值？
what is the difference between the two branches you mentioned
the output still has a trailing comma, find where it comes from
no, keep the old name, other code depends on it
add a comment above the loop saying why it starts at one
which of those would you pick?
check whether notes.txt mentions the timeout anywhere
好的，就按第二种来
I get "unexpected end of input" on line 12, what's wrong
hmm, I thought we already handled that case
move the constant to the top of the file
what's left to do here?
undo that last change, it made things worse
how many callers does it have
does the order of those two lines matter?
that's all for this part, nice work
""".strip().splitlines()


@dataclass(frozen=True)
class Turn:
    prompt: str
    # What the agent needs: a skill's row, a tool as (server, name), or a file of the project.
    skill: Row | None = None
    tool: tuple[str, str] | None = None
    reads_file: bool = False
    # What the tool returns, and the part of it that the agent cannot do without.
    result: str = ""
    needed_text: str = ""


@dataclass(frozen=True)
class Scenario:
    skills: list[Row]
    # MCP tool definitions, by server.
    servers: dict[str, list[Row]]
    turns: list[Turn]


def build_scenario(
    data: Path, seed: int, turn_count: int, skill_count: int, *, with_servers: bool, with_pages: bool
) -> Scenario:
    """The skills come from repositories that had no part in training or calibrating the router."""
    generator, suites = random.Random(seed), read_suites(data)
    held_out, azure = select_skill_split(suites["skill-triggers"], TEST), suites["azure-mcp"]
    rows = {row["name"]: row for row in held_out.rows.values() if row["name"].replace("-", "").isalnum()}
    skills = {row["id"]: row for row in generator.sample(list(rows.values()), min(skill_count, len(rows)))}
    skill_cases = [case for case in held_out.cases if case["needed"] and case["needed"][0] in skills]
    counts = {kind: round(count * turn_count / 30) for kind, count in _TURN_COUNTS.items()}
    turns = [
        Turn(case["task"].lstrip("/-!@ "), skill=skills[case["needed"][0]])
        for case in generator.sample(skill_cases, counts["skill"])
    ]
    servers: dict[str, list[Row]] = {}
    if with_servers:
        groups = [row["group"] for row in azure.rows.values()]
        for group in sorted(set(groups), key=lambda group: (-groups.count(group), group))[:_SERVER_COUNT]:
            tools = [row for row in azure.rows.values() if row["group"] == group]
            servers[group] = [
                {"name": row["name"], "description": row["description"], "inputSchema": row["schema"]} for row in tools
            ]
        cases = [case for case in azure.cases if case["needed"] and azure.rows[case["needed"][0]]["group"] in servers]
        result = "\n".join(f'{{"name": "resource-{index}", "state": "ready"}}' for index in range(60))
        for index, case in enumerate(generator.sample(cases, counts["tool"] + counts["miss"])):
            row = azure.rows[case["needed"][0]]
            # No router can foresee the tool of this prompt, so the agent has to search.
            prompt = case["task"] if index < counts["tool"] else "do the other thing we discussed yesterday"
            turns.append(Turn(prompt, tool=(row["group"], row["name"]), result=result))
    if with_pages:
        servers["web"] = [FETCH_TOOL]
        turns += _build_page_turns(data, generator, counts["page"])
    prompts = cycle(generator.sample(_EVERYDAY_PROMPTS, len(_EVERYDAY_PROMPTS)))
    turns += [Turn(next(prompts), reads_file=index % 2 == 0) for index in range(turn_count - len(turns))]
    generator.shuffle(turns)
    return Scenario(list(skills.values()), servers, turns)


def _build_page_turns(data: Path, generator: random.Random, count: int) -> list[Turn]:
    suite = data / "relevance/clapnq-en"
    passages = {row["id"]: row["text"] for row in read_jsonl(suite / "passages.jsonl")}
    turns = []
    for case in generator.sample([case for case in read_jsonl(suite / "cases.jsonl") if case["needed"]], count):
        texts = [passages[id_] for id_ in dict.fromkeys([*case["needed"], *case["candidates"]])]
        while sum(map(len, texts)) > _PAGE_CHARS:
            texts.pop()
        needed_text = max(re.split(r'[".\n]', texts[0]), key=lambda part: len(part) * part.isascii()).strip()
        page = "\n\n".join(generator.sample(texts, len(texts)))
        prompt = f"fetch https://example.com/article and tell me: {case['query']}"
        turns.append(Turn(prompt, tool=("web", FETCH_TOOL["name"]), result=page, needed_text=needed_text))
    return turns
