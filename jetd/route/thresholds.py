"""What is worth opening, given what tokens and misses cost. scripts/bench/cost.py measures these choices."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jetd.route.pool import Capability, Pool

Scores = NDArray[np.float64]

# A cached tool list this small costs less than the extra requests that hiding part of it would cause.
SMALL_TOOL_LIST_TOKENS = 4_000
# Of a few tools, a task uses a large share, so such a list stays whole up to a higher bound.
_FEW_TOOLS = 16
_FEW_TOOLS_TOKENS = 10_000
# Suggestions fill up to this many skills, counting those that opened.
_SKILLS_OFFERED = 4
# A skill that scores above this share of the threshold is suggested.
_NEAR_MISS = 0.25

# The probability of being needed at which each step pays. A schema is a hundred tokens where a miss is a whole
# request, so tools open on slight evidence. A skill's body is long and steers the agent; its summary is neither.
_OPEN_TOOL = 0.045
SUGGEST_SKILL = 0.04
OPEN_SKILL = 0.6

# The names that hosts give to the tools which most tasks use and none mentions.
_GENERAL_TOOL = re.compile(
    r"(?P<shell>(execute_?|run_?)?(bash|shell|terminal|powershell|pwsh)(_?(command|cmd))?|exec(ute)?_?command|run_?command|exec)"
    r"|(?P<read>read(_?(text_?)?file)?|view(_?file)?)"
    r"|(?P<edit>edit(_?file)?|(apply_?)?patch|replace(_in_file)?|str_replace(_editor|_based_edit_tool)?)"
    r"|(?P<write>write(_?(to_)?file)?|create_?file)"
    r"|(?P<grep>grep(_?search)?|search_?files?(_content)?)"
    r"|(?P<glob>glob|find_?files|list_?(dir|directory|files))",
    re.IGNORECASE,
)


def find_general_tools(capabilities: Sequence[Capability]) -> dict[str, int]:
    """Return the index of the first tool in each role: shell, read, edit, write, grep and glob."""
    found: dict[str, int] = {}
    for position, capability in enumerate(capabilities):
        # A tool behind a gateway is a duplicate of the host's own, whatever its name.
        if not (capability.is_skill or capability.call_with) and (match := _GENERAL_TOOL.fullmatch(capability.name)):
            found.setdefault(str(match.lastgroup), position)
    return found


def select_default_tools(pool: Pool) -> list[str]:
    """Return what opens before any score. It is the same for every task, so providers keep it cached."""
    tools = [capability for capability in pool.capabilities if not (capability.is_skill or capability.call_with)]
    bound = _FEW_TOOLS_TOKENS if len(tools) <= _FEW_TOOLS else SMALL_TOOL_LIST_TOKENS
    if sum(tool.tokens for tool in tools) > bound:
        tools = [tools[position] for position in find_general_tools(tools).values()]
    return [tool.id for tool in tools]


def convert_to_scores(probabilities: Scores, is_skill: NDArray[np.bool_]) -> Scores:
    """Map probabilities of being needed to scores, so that one threshold of 0.5 suits both kinds."""
    return np.where(
        is_skill,
        np.interp(probabilities, (0, SUGGEST_SKILL, OPEN_SKILL, 1), (0, 0.5 * _NEAR_MISS, 0.5, 1)),
        np.interp(probabilities, (0, _OPEN_TOOL, 1), (0, 0.5, 1)),
    )


def select_indexes(scores: Scores, is_skill: NDArray[np.bool_], threshold: float) -> tuple[list[int], list[int]]:
    """Return the indexes to open, and those of the skills to suggest as near misses; both best first."""
    near = np.flatnonzero(scores > threshold * _NEAR_MISS)
    ranked: list[int] = near[np.argsort(-scores[near], kind="stable")].tolist()
    opened = [index for index in ranked if scores[index] > threshold]
    near_misses = [index for index in ranked[len(opened) :] if is_skill[index]]
    return opened, near_misses[: max(_SKILLS_OFFERED - int(is_skill[opened].sum()), 1)]


def select_capabilities(pool: Pool, scores: Scores, threshold: float) -> tuple[list[str], list[str]]:
    """Return the ids to open, and the skills to suggest as near misses; both best first."""
    near = np.flatnonzero(scores > threshold * _NEAR_MISS)
    candidates = [pool.capabilities[index] for index in near.tolist()]
    is_skill = np.array([capability.is_skill for capability in candidates], bool)
    opened, suggested = select_indexes(scores[near], is_skill, threshold)
    return [candidates[index].id for index in opened], [candidates[index].id for index in suggested]
