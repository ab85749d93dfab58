"""What Route remembers of one agent's conversation."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

STRATEGIES = ("route-first", "plan-first")
_PLAN_FIRST_STEP_LIMIT = 12
_REMEMBERED_TASK_CHARS = 2000
_REMEMBERED_OPENINGS = 1000
# A skill that no prompt has needed for this many turns does not outlast a compaction.
_SKILL_LIFETIME_TURNS = 3


class Task(NamedTuple):
    text: str = ""
    # The text came with `private`, so no later call may send it to a provider either.
    is_private: bool = False


class Opening(NamedTuple):
    id: str
    turn: int
    step: int
    cause: str
    score: float | None


@dataclass
class Conversation:
    """A conversation keeps the threshold, strategy and step limit that it began with."""

    threshold: float
    strategy: str
    step_limit: int | None
    # An ordered set, which only grows between compactions.
    open: dict[str, None] = field(default_factory=dict)
    # A reply has been scored, so the first step is over.
    replied: bool = False
    task: Task = field(default_factory=Task)
    earlier_task: Task = field(default_factory=Task)
    # Prompts and Route calls so far.
    turn: int = 0
    step: int = 0
    # The ids that the user or the agent asked for in this turn, as opposed to those that a score opened.
    requested: set[str] = field(default_factory=set)
    # For the `learn` setting: the skills suggested in this turn and not loaded yet, and the ids that were called.
    suggested: dict[str, None] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    # The last turn that needed each open skill.
    last_needed: dict[str, int] = field(default_factory=dict)
    openings: deque[Opening] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_OPENINGS))

    @property
    def plans_first(self) -> bool:
        return self.strategy == "plan-first"

    @property
    def max_steps(self) -> int:
        """Return the limit on steps in one turn; 0 means no limit."""
        if self.step_limit is not None:
            return self.step_limit
        return _PLAN_FIRST_STEP_LIMIT if self.plans_first else 0

    def record_task(self, text: str, *, is_private: bool) -> None:
        """Start a new turn if `text` differs from the current task."""
        text = text[:_REMEMBERED_TASK_CHARS]
        if text == self.task.text:
            self.task = Task(text, is_private or self.task.is_private)
        elif text:
            self.earlier_task, self.task = self.task, Task(text, is_private)
            self.turn += 1
            self.requested.clear()

    def close_stale_skills(self, skill_ids: Iterable[str]) -> None:
        """Close each of the open `skill_ids` except those that were needed last, and recently."""
        # After a restart of the daemon nothing is known but the order of opening.
        turns = {id_: self.last_needed.get(id_) for id_ in skill_ids}
        latest = max((turn for turn in turns.values() if turn is not None), default=None)
        if latest is None:
            kept = list(turns)[-1:]
        else:
            kept = [id_ for id_, turn in turns.items() if turn == latest > self.turn - _SKILL_LIFETIME_TURNS]
        for id_ in turns.keys() - kept:
            del self.open[id_]
            self.last_needed.pop(id_, None)
