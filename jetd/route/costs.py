"""Estimate what a host bills, and whether an addition to its context pays for itself.

Costs are in uncached input tokens. A token that enters the history is written to the cache once, and read on every
later request. So is a token of the stock host's skill list: while jetd adds fewer tokens than it has removed, the bill
stays below the stock host's at any length of conversation.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from jetd.route.pool import Capability, estimate_tokens

CACHE_READ_PRICE = 0.1
CACHE_WRITE_PRICE = 1.25
# The requests that are expected to read an addition, before the conversation ends or is compacted.
_REMAINING_REQUESTS = 30
CARRY_PRICE = CACHE_WRITE_PRICE + CACHE_READ_PRICE * _REMAINING_REQUESTS
# A tool call of about 50 tokens: generated at five times the input price, then carried.
_CALL_COST = 50 * (5 + CARRY_PRICE)
# The four other schemas that a search returns beside the needed one.
_SEARCH_RESULT_TOKENS = 800


@dataclass(frozen=True)
class CostModel:
    """What one stock host sends its model, and how its agent reaches what jetd hides.

    The defaults describe a host that lists each skill's name and description, and sends every tool's schema.
    """

    # The system prompt and built-in tools.
    base_tokens: int = 5000
    # The skill list: its fixed instructions, the markup around one entry, and what an entry holds.
    list_header_tokens: int = 0
    entry_tokens: int = 4
    description_chars: int = 1024
    lists_paths: bool = False
    # Each path is relative to its root, so that it only repeats the name.
    abbreviates_paths: bool = False
    # The host drops descriptions once its list has this size; 0 means that it never does.
    list_limit_tokens: int = 0
    # jetd can take the list out of the request; the names may have to stay.
    can_trim: bool = True
    trim_keeps_names: bool = False
    # The host sends only the names of MCP tools, until the agent searches for one.
    defers_tools: bool = False
    # jetd chooses the tool list of each request.
    declares_tools: bool = True
    # jetd's own tools and instructions, in every request.
    overhead_tokens: int = 0
    # Completes "Load it ...".
    skill_loader: str = "with the load_skill tool"
    loads_by_path: bool = False
    # The tool through which the agent calls one that is described but not declared; empty if there is none.
    call_tool: str = ""

    def count_list_tokens(self, skills: Iterable[Capability]) -> int:
        """Return the size of the stock host's skill list."""
        skills = list(skills)
        if not skills:
            return 0
        names = self._count_name_tokens(skills)
        total = names + sum(estimate_tokens(skill.description[: self.description_chars]) for skill in skills)
        return self.list_header_tokens + (max(names, min(total, self.list_limit_tokens or total)))

    def count_trimmed_tokens(self, skills: Iterable[Capability]) -> int:
        """Return the tokens that the trim removes from every request."""
        skills = list(skills)
        if not (self.can_trim and skills):
            return 0
        kept = self.list_header_tokens + self._count_name_tokens(skills) if self.trim_keeps_names else 0
        return self.count_list_tokens(skills) - kept

    def estimate_trim_saving(self, skills: Iterable[Capability]) -> int:
        """Return the tokens saved on every request, net of jetd's own. If not positive, the host keeps its list."""
        return self.count_trimmed_tokens(skills) - self.overhead_tokens

    def _count_name_tokens(self, skills: list[Capability]) -> int:
        paths = (skill.name if self.abbreviates_paths else skill.path for skill in skills)
        texts = (skill.name + path * self.lists_paths for skill, path in zip(skills, paths, strict=True))
        return self.entry_tokens * len(skills) + sum(map(estimate_tokens, texts))

    def estimate_request_cost(self, history_tokens: int) -> float:
        """Return the cost of one more request, such as the one in which the agent loads a skill."""
        return CACHE_READ_PRICE * (self.base_tokens + history_tokens) + _CALL_COST

    def estimate_search_cost(self, history_tokens: int) -> float:
        """Return the cost of a miss: the agent has to search for a tool."""
        return self.estimate_request_cost(history_tokens) + CARRY_PRICE * _SEARCH_RESULT_TOKENS

    def estimate_redeclaration_cost(self, history_tokens: int) -> float:
        """Return the cost of a change to the tool list, after which the whole request is written to the cache again."""
        return (CACHE_WRITE_PRICE - CACHE_READ_PRICE) * (self.base_tokens + history_tokens)


def is_worth_adding(tokens: int, probability: float, miss_cost: float) -> bool:
    """Compare the expected cost of a miss with the expected cost of carrying `tokens` that prove unneeded."""
    return probability * miss_cost > (1 - probability) * tokens * CARRY_PRICE
