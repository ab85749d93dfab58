"""Billing one recorded conversation under each way of offering capabilities."""

import uuid
from dataclasses import dataclass, field

from jetd.client import Client, PreparedPool
from jetd.route.pool import Pool, estimate_tokens
from jetd.route.thresholds import select_default_tools
from scripts.suites.route import Row

# The recordings clip results and hold no arguments.
RESULT_TOKENS = 800
CALL_TOKENS = 50
PLAN_TOKENS = 150
# The find and call tools, with the note that more exists.
GATEWAY_TOKENS = 250
SEARCH_RESULTS = 5


@dataclass
class Bill:
    """Input tokens over a conversation. A request hits the cache as far as it repeats the one before."""

    # The start of the prompt that every conversation shares.
    shared: int
    fresh: int = 0
    hits: int = 0
    calls: int = 0
    missed: int = 0
    _cached: int = field(init=False, default=0)
    _added: int = field(init=False, default=0)

    def append(self, tokens: int) -> None:
        self._added += tokens

    def edit_tool_list(self, tokens: int) -> None:
        self.append(tokens)
        if tokens:
            self._cached = min(self._cached, self.shared)

    def request(self) -> None:
        self.hits += self._cached
        self.fresh += self.shared + self._added - self._cached
        self._cached = self.shared + self._added

    def cost(self, hit_price: float, *, warm: bool) -> float:
        """Warm: an earlier conversation left the shared start in the cache."""
        return self.fresh + hit_price * self.hits - warm * (1 - hit_price) * self.shared


class Everything:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.bill = Bill(pool.tokens)
        self.offered = set(pool.positions)
        self.loaded: set[str] = set()

    def before_step(self, task: str, progress: str, *, is_new_task: bool) -> None:
        pass

    def find(self, id_: str) -> None:
        """A miss costs a request of its own, and a page of search results."""
        self.bill.request()
        self.bill.append(CALL_TOKENS + SEARCH_RESULTS * self.pool.tokens // len(self.pool))
        self.offered.add(id_)

    def replay(self, case: Row) -> Bill:
        task, progress = case["task"], ""
        for number, step in enumerate(case["steps"]):
            is_new_task = number == 0 or "user" in step
            if is_new_task:
                task, progress = step.get("user", task), ""
                self.bill.append(estimate_tokens(task))
            self.before_step(task, progress, is_new_task=is_new_task)
            self._take(step)
            # Only now, so that no step is routed on its own text.
            progress = step["text"]
        return self.bill

    def _take(self, step: Row) -> None:
        calls = [id_ for id_ in step["calls"] if id_ in self.pool]
        self.bill.calls += len(calls)
        for id_ in calls:
            if id_ not in self.offered:
                self.bill.missed += 1
                self.find(id_)
        remaining = [self.pool[id_] for id_ in calls if id_ not in self.loaded]
        # A step that only loads a skill is saved when the skill's body is there already.
        if remaining or not calls:
            self.bill.request()
            self.bill.append(estimate_tokens(step["text"]))
        for one in remaining:
            self.bill.append(CALL_TOKENS + (estimate_tokens(one.body) if one.is_skill else RESULT_TOKENS))


class FindOnly(Everything):
    def __init__(self, pool: Pool) -> None:
        super().__init__(pool)
        self.bill = Bill(GATEWAY_TOKENS)
        self.offered = set()


class Foreseen(Everything):
    """The floor: just what the run will call, known before it starts."""

    def __init__(self, pool: Pool, case: Row) -> None:
        super().__init__(pool)
        used = [pool[id_] for id_ in case["needed"] if id_ in pool]
        self.loaded = {one.id for one in used if one.is_skill}
        self.bill = Bill(0)
        self.bill.append(sum(estimate_tokens(one.body) if one.is_skill else one.tokens for one in used))


class Routed(Everything):
    """Asks the daemon at each user message, and after each step in which the agent said something."""

    def __init__(self, pool: Pool, client: Client, prepared: PreparedPool, strategy: str) -> None:
        super().__init__(pool)
        self._edits_list = strategy == "plan-first"
        self._client, self._options = client, {"pool": prepared, "strategy": strategy, "session": uuid.uuid4().hex}
        self.offered = set() if self._edits_list else set(select_default_tools(pool))
        hides = len(self.offered) < len(pool)
        self.bill = Bill(sum(pool[id_].tokens for id_ in self.offered) + hides * GATEWAY_TOKENS)

    def before_step(self, task: str, progress: str, *, is_new_task: bool) -> None:
        if self._edits_list and not self.bill.fresh:
            self.bill.request()
            self.bill.append(PLAN_TOKENS)
        if not (is_new_task or progress):
            return
        response = self._client.route(task, progress=progress, **self._options)
        assert response.status == "ok", response.reason
        for one in (self.pool[id_] for id_ in (*response.opened, *response.suggested)):
            if one.is_skill and one.id in response.opened:
                self.loaded.add(one.id)
                self.bill.append(estimate_tokens(one.body))
            if one.id not in self.offered:
                self.offered.add(one.id)
                add = self.bill.edit_tool_list if self._edits_list and not one.is_skill else self.bill.append
                add(one.tokens)
