"""Turn a routing decision into what the host sends its model: the tools to declare, and messages.

A delivered id says what the history holds:

    skill:NAME              the skill's body, whoever put it there
    guessed:skill:NAME      that body was added on a score alone
    named:skill:NAME        an instruction to load the skill
    suggested:skill:NAME    a line that suggests it
    reminded:skill:NAME     a line that recalls it after a compaction
    tool:NAME               a description of a tool that is not declared
    server:NAME             the instructions of that tool's server
    plan                    the instructions of plan-first
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from jetd.route import messages
from jetd.route.conversation import Conversation
from jetd.route.costs import CostModel, is_worth_adding
from jetd.route.policy import Decision
from jetd.route.pool import Capability, Pool, estimate_tokens
from jetd.v1 import jetd_pb2 as pb

EVENTS = ("prompt", "step", "compaction", "resume")
_PLAN_ID = "plan"
# Up to this size, a history costs so little to bill again that the tools which a prompt opens are declared.
_SHORT_HISTORY_BYTES = 8000
_MAX_DESCRIBED_TOOLS = 5
# Past the budget, a body is still added if its score is this high, or if it costs less than the call that loads it.
_CONFIDENT_SCORE = 0.85
_SMALL_BODY_TOKENS = 150
# Suggestions have summaries until this share of the budget is spent, and are bare names after that.
_SUMMARY_BUDGET_SHARE = 0.1
# Where the list is trimmed, a skill that is not suggested can only be searched for, so a few suggestions always fit.
_MIN_BUDGET_TOKENS = 150
_HEADING_TOKENS = 15
# The probability of being needed at the threshold, which rises linearly to 1.
_SKILL_PROBABILITY_AT_THRESHOLD = 0.7
_TOOL_PROBABILITY_AT_THRESHOLD = 0.05


class PoolCosts(NamedTuple):
    """What the stock host sends for one pool, in tokens. Computing it takes time in proportion to the pool."""

    model: CostModel
    skill_list: int
    trimmed: int
    tools: int
    tool_count: int

    @classmethod
    def measure(cls, pool: Pool, model: CostModel) -> PoolCosts:
        skills = [item for item in pool.capabilities if item.is_skill]
        tools = [item.tokens for item in pool.capabilities if not item.is_skill]
        tool_tokens = 0 if model.defers_tools else sum(tools)
        return cls(model, model.count_list_tokens(skills), model.count_trimmed_tokens(skills), tool_tokens, len(tools))


@dataclass
class _Message:
    # A list's heading and entries, or a body alone.
    lines: list[str]
    ids: list[str] = field(default_factory=list)
    skill: str | None = None


def _count_bytes(text: str) -> int:
    """Return the size of `text` with the separator that follows it."""
    return len(text.encode()) + 2


class DeliveryBuilder:
    """Fills `delivery`, `tokens_total` and `tokens_saved` of one decision's response."""

    def __init__(
        self, request: pb.RouteRequest, decision: Decision, conversation: Conversation, pool: Pool, costs: PoolCosts
    ) -> None:
        self._request, self._context, self._response = request, request.context, decision.response
        self._decision, self._conversation, self._pool = decision, conversation, pool
        self._costs, self._model = costs, costs.model
        self._delivered = set(request.context.delivered)
        self._history_tokens = request.context.history_bytes // 4
        self._free_bytes = request.context.max_bytes or float("inf")
        self._messages: dict[str, _Message] = {}
        self._open = [pool[id_] for id_ in self._response.open if id_ in pool]
        self._open_tools = [item for item in self._open if not item.is_skill]
        self._is_planning = request.first_step and conversation.plans_first and not self._response.keep_all_tools
        self._declared = self._select_declared_tools()
        self._spent_tokens = sum(map(self._count_delivered_tokens, self._delivered))

    def build(self) -> None:
        if self._request.HasField("context"):
            self._fill_delivery(self._response.delivery)
        else:
            self._add_suggestions()
        self._response.tokens_total = self._costs.skill_list + self._costs.tools
        self._response.tokens_saved = max(self._count_removed_tokens() - self._spent_tokens, 0)

    def _fill_delivery(self, delivery: pb.Delivery) -> None:
        if self._request.search:
            delivery.messages.add(text=self._render_search_result())
        elif self._request.HasField("reply"):
            if not self._response.finish_early:
                delivery.messages.add(text=messages.CONTINUE_TASK)
        elif self._is_planning:
            if _PLAN_ID not in self._delivered:
                delivery.messages.add(ids=[_PLAN_ID], text=messages.PLAN_FIRST)
        else:
            if added := self._add_open_skills():
                delivery.notice = messages.render_notice(added)
            self._add_tools()
            self._add_suggestions()
            for message in self._messages.values():
                delivery.messages.add(ids=message.ids, text="\n".join(message.lines), skill=message.skill)
        delivery.declared_tools.extend(self._declared)
        delivery.planning = self._is_planning
        hides_tools = len(self._declared) < self._costs.tool_count - len(self._response.barred)
        delivery.declare_search = not self._is_planning and (hides_tools or bool(self._costs.skill_list))

    def _count_removed_tokens(self) -> int:
        """Return how much smaller than the stock host's a request is, before any message."""
        removed = 0 if self._context.lists_skills else self._costs.trimmed
        if self._costs.tools and not self._response.keep_all_tools:
            sent = sum(tool.tokens for tool in self._open_tools if tool.name in self._declared)
            removed += self._costs.tools - sent
        return removed and removed - self._model.overhead_tokens

    def _count_delivered_tokens(self, delivered_id: str) -> int:
        """Return the size of a message that the stock host would not have sent."""
        if delivered_id in self._pool:
            return 0 if self._pool[delivered_id].is_skill else self._pool[delivered_id].tokens
        kind, _, id_ = delivered_id.partition(":")
        if id_ not in self._pool:
            return 0
        if kind == "guessed":
            return estimate_tokens(self._pool[id_].body)
        with_summary = kind == "suggested"
        return _HEADING_TOKENS + estimate_tokens(self._render_entry(self._pool[id_], with_summary=with_summary))

    def _get_score(self, item: Capability) -> float:
        scores = self._decision.scores
        return 0.0 if scores is None else float(scores[self._pool.positions[item.id]])

    def _estimate_probability(self, item: Capability) -> float:
        if item.id in self._conversation.requested:
            return 1.0
        floor = _SKILL_PROBABILITY_AT_THRESHOLD if item.is_skill else _TOOL_PROBABILITY_AT_THRESHOLD
        threshold = self._conversation.threshold
        excess = (self._get_score(item) - threshold) / (1 - threshold or 1)
        # An open skill was needed earlier in this conversation, whatever it scores now.
        return floor + (1 - floor) * max(excess, 0) if excess > 0 or item.is_skill else 0.0

    def _select_declared_tools(self) -> dict[str, None]:
        if not self._model.declares_tools or self._is_planning:
            return {}
        context = self._context
        open_names = dict.fromkeys(tool.name for tool in self._open_tools)
        declared = dict.fromkeys(name for name in context.declared_tools if f"tool:{name}" not in self._response.barred)
        if context.event in ("compaction", "resume"):
            # Tools that are declared but not open date from an outage.
            declared = {name: None for name in declared if name in open_names}
        if self._request.search:
            return declared
        # The change is free where the cache survives it, or is lost anyway.
        is_free = context.keeps_cache or not declared or len(declared) < len(context.declared_tools)
        if is_free or self._conversation.plans_first:
            return declared | open_names
        # A tool that an earlier prompt opened on a guess is not worth declaring now.
        waiting = [tool for tool in self._open_tools if tool.name not in declared and self._estimate_probability(tool)]
        return declared | dict.fromkeys(tool.name for tool in waiting) if self._should_redeclare(waiting) else declared

    def _should_redeclare(self, waiting: list[Capability]) -> bool:
        context, model = self._context, self._model
        is_prompted = context.event != "step" and any(tool.id in self._response.opened for tool in waiting)
        is_requested = context.searched or any(tool.id in self._conversation.requested for tool in waiting)
        if context.history_bytes < _SHORT_HISTORY_BYTES and (is_prompted or is_requested):
            return True
        if model.call_tool:
            return False
        # Without a call tool, a tool that proves needed forces the same change later, and a search before it.
        probability = 1.0 if is_requested else max(map(self._estimate_probability, waiting), default=0)
        cost = model.estimate_redeclaration_cost(self._history_tokens)
        return probability * (cost + model.estimate_request_cost(self._history_tokens)) > cost

    def _add_open_skills(self) -> list[Capability]:
        """Add the open skills that the history lacks, and return them."""
        # This call's skills come first, then the newest.
        ordered = dict.fromkeys([*self._response.opened, *reversed(self._response.open)])
        skills = [self._pool[id_] for id_ in ordered if id_ in self._pool and self._pool[id_].is_skill]
        skills = [skill for skill in skills if {skill.id, f"named:{skill.id}"}.isdisjoint(self._delivered)]
        if self._context.event == "compaction" and not self._request.task:
            for skill in skills:
                self._add_skill_entry(messages.render_reminder_heading(self._model.skill_loader), "reminded", skill)
            return []
        # Room is kept for naming every skill, so that one long body crowds out no other.
        reserved = [
            _count_bytes(messages.render_load_heading(self._model.skill_loader) + self._render_entry(skill))
            for skill in skills
        ]
        return [
            skill
            for index, skill in enumerate(skills)
            if self._add_body(skill, sum(reserved[index + 1 :]))
            or self._add_skill_entry(messages.render_load_heading(self._model.skill_loader), "named", skill)
        ]

    def _add_body(self, skill: Capability, reserved_bytes: int) -> bool:
        has_consent = skill.needs_only_consent and self._context.auto_approves
        if (skill.needs_host_loader and not has_consent) or self._context.names_only:
            return False
        text = messages.render_body(skill)
        if _count_bytes(text) + reserved_bytes > self._free_bytes:
            return False
        ids, tokens = [skill.id], estimate_tokens(skill.body)
        if skill.id not in self._conversation.requested:
            miss_cost = self._model.estimate_request_cost(self._history_tokens)
            if not is_worth_adding(tokens, self._estimate_probability(skill), miss_cost):
                return False
            is_covered = tokens <= max(self._count_removed_tokens() - self._spent_tokens, _SMALL_BODY_TOKENS)
            if not is_covered and self._get_score(skill) < _CONFIDENT_SCORE:
                return False
            if is_covered:
                ids.append(f"guessed:{skill.id}")
                self._spent_tokens += tokens
        self._messages[skill.id] = _Message([text], ids, skill.id)
        self._free_bytes -= _count_bytes(text)
        return True

    def _add_tools(self) -> None:
        """Describe the open tools that are not declared, where that costs less than the search that it may spare."""
        waiting = [
            tool for tool in self._open_tools if tool.name not in self._declared and tool.id not in self._delivered
        ]
        miss_cost = self._model.estimate_search_cost(self._history_tokens)
        guess_count = 0
        for tool in sorted(waiting, key=self._estimate_probability, reverse=True):
            call_tool = tool.call_with or self._model.call_tool
            text = messages.render_schema(tool) if call_tool else self._render_entry(tool, with_summary=True)
            tokens = estimate_tokens(text)
            if tool.id not in self._conversation.requested:
                if guess_count == _MAX_DESCRIBED_TOOLS or self._spent_tokens + tokens > self._count_removed_tokens():
                    return
                if not is_worth_adding(tokens, self._estimate_probability(tool), miss_cost):
                    continue
                guess_count += 1
            heading = messages.render_tool_heading(call_tool)
            if self._add_entry(heading, tool.id, text) and tool.group_instructions:
                self._add_entry(heading, f"server:{tool.group}", messages.render_group_instructions(tool))

    def _add_suggestions(self) -> None:
        if self._context.lists_skills or not self._costs.trimmed:
            return
        budget = max(self._count_removed_tokens(), _MIN_BUDGET_TOKENS)
        for id_ in self._response.suggested:
            if {id_, f"suggested:{id_}"}.isdisjoint(self._delivered) and self._spent_tokens < budget:
                skill = self._pool[id_]
                heading = messages.render_suggestion_heading(self._model.skill_loader)
                with_summary = self._spent_tokens < max(_SUMMARY_BUDGET_SHARE * budget, _MIN_BUDGET_TOKENS)
                self._add_skill_entry(heading, "suggested", skill, with_summary=with_summary)

    def _add_skill_entry(self, heading: str, kind: str, skill: Capability, *, with_summary: bool = False) -> bool:
        return self._add_entry(heading, f"{kind}:{skill.id}", self._render_entry(skill, with_summary=with_summary))

    def _add_entry(self, heading: str, id_: str, line: str) -> bool:
        """Append `line` to the list under `heading`. Return False, and change nothing, if it does not fit."""
        size = _count_bytes(line if heading in self._messages else heading + line) + 1
        if size > self._free_bytes or id_ in self._delivered:
            return False
        message = self._messages.setdefault(heading, _Message([heading]))
        message.lines.append(line)
        message.ids.append(id_)
        self._delivered.add(id_)
        self._free_bytes -= size
        self._spent_tokens += size // 4
        return True

    def _render_entry(self, item: Capability, *, with_summary: bool = False) -> str:
        return messages.render_entry(item, with_path=self._model.loads_by_path, with_summary=with_summary)

    def _render_search_result(self) -> str:
        results = [self._pool[id_] for id_ in self._response.results]
        opened = [item.name for item in results if item.id in self._conversation.open]
        entries = [
            self._render_entry(item, with_summary=True) for item in results if item.id not in self._conversation.open
        ]
        return messages.render_search_result(opened, entries, self._model.skill_loader)
