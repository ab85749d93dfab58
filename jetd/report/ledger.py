"""Total one host's events, and estimate what its conversations with jetd would have cost without it."""

import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache

from jetd.filter.prune.wording import find_omissions
from jetd.report import events
from jetd.report.billing import CarriedTokens, compute_input_cost, is_cache_hit, is_prefix_hit
from jetd.report.calls import Call, classify_call
from jetd.report.inventory import Inventory, count_text_tokens, count_tool_tokens
from jetd.route.costs import CACHE_READ_PRICE, CACHE_WRITE_PRICE
from jetd.route.messages import FIND_TOOL

# No transcript says whether a pasted skill was needed. This is the router's probability at its threshold.
PASTED_SKILL_PROBABILITY = 0.7
_PASTED_SKILL = re.compile(r'^(?:# Skill: |<skill_content name=")([^"\n]{1,200})', re.MULTILINE)
# A tool call and the host's framing of it or of an injection.
_CALL_TOKENS = 40
_INJECTION_FRAMING_TOKENS = 15
_SAMPLED_SESSIONS = 60
_MAX_SAMPLED_EVENTS = 1500
_MAX_SAMPLED_PROMPT_CHARS = 4000

type SampledEvent = events.Prompt | events.Request | events.ToolList | events.Compaction | Call


@dataclass
class SampledSession:
    """The start of a conversation without jetd, for the replay. It is never written anywhere."""

    cwd: str
    events: list[SampledEvent] = field(default_factory=list)


class HostLedger:
    def __init__(self, inventory: Inventory, since: float = 0) -> None:
        self.inventory, self.since = inventory, since
        # The host's own counts, under their names in the report.
        self.usage: Counter[str] = Counter()
        self.daily_usage: defaultdict[date, Counter[str]] = defaultdict(Counter)
        self.sessions: set[str] = set()
        self.jetd_sessions: set[str] = set()
        self.estimates: defaultdict[str, float] = defaultdict(float)
        self.skill_uses: Counter[str] = Counter()
        self.skill_pastes: Counter[str] = Counter()
        self.server_calls: Counter[str] = Counter()
        self.server_result_tokens: Counter[str] = Counter()
        self.server_tokens: dict[str, int] = {}
        self.samples: deque[SampledSession] = deque(maxlen=_SAMPLED_SESSIONS)
        # Hashes take a fraction of the ids' memory.
        self._seen_ids: set[int] = set()
        self._history: _History | None = None

    def add_event(self, event: events.Event) -> None:
        if isinstance(event, events.SessionStart):
            self.close_history()
            self._history = _History(self, event)
        elif self._history:
            self._history.add_event(event)

    def close_history(self) -> None:
        if self._history:
            self._history.close()
        self._history = None

    def is_first_copy(self, kind: str, event_id: object) -> bool:
        seen_count = len(self._seen_ids)
        if event_id is not None:
            self._seen_ids.add(hash(f"{kind}{event_id}"))
        return event_id is None or len(self._seen_ids) > seen_count

    def add_usage(self, request: events.Request, sign: int = 1) -> None:
        for usage in (self.usage, self.daily_usage[_get_date(request.time // 900)]):
            usage["requests"] += sign * request.request_count
            usage["input_tokens"] += sign * request.uncached
            usage["cache_read_tokens"] += sign * request.cache_read
            usage["cache_write_tokens"] += sign * request.cache_write
            usage["output_tokens"] += sign * request.output


@lru_cache(maxsize=1024)
def _get_date(quarter_hour: float) -> date:
    return date.fromtimestamp(quarter_hour * 900)


class _History:
    """Follow one agent's history. Each CarriedTokens is one difference between its requests and the stock host's."""

    def __init__(self, ledger: HostLedger, start: events.SessionStart) -> None:
        self._ledger, self._inventory, self._start = ledger, ledger.inventory, start
        self._has_jetd = start.has_jetd
        self._is_in_range = not ledger.since
        self._trimmed_tokens = self._inventory.count_trimmed_tokens(start.cwd)
        self._is_trimmed = self._inventory.is_trimmed
        self._hidden_tool_tokens = sum(
            self._inventory.server_tokens.get(name, 0) for name in self._inventory.gateway_servers
        )
        self._overhead_tokens = self._inventory.count_overhead_tokens(
            self._inventory.gateway_servers, is_trimmed=self._is_trimmed
        )
        self._declared_tools: frozenset[str] = frozenset()
        self._has_new_tools = self._is_compacted = False
        self._skill_list, self._tools, self._pruned = CarriedTokens(), CarriedTokens(), CarriedTokens()
        self._overhead, self._messages, self._read_back = CarriedTokens(), CarriedTokens(), CarriedTokens()
        self._bodies = CarriedTokens()
        self._last_request: events.Request | None = None
        self._previous_input = 0
        # The requests that jetd caused or spared since the last one, by the name of their estimate.
        self._pending_requests: Counter[str] = Counter()
        self._sample = SampledSession(start.cwd)

    def close(self) -> None:
        kinds = set(map(type, self._sample.events))
        if {events.Prompt, events.Request} <= kinds:
            self._ledger.samples.append(self._sample)

    def add_event(self, event: events.Event) -> None:
        match event:
            case events.Request():
                self._add_request(event)
            case events.ToolUse():
                self._add_tool_use(event)
            case events.Prompt():
                self._set_time(event.time)
                if self._is_counted("prompt", event.id):
                    self._add_sample(event._replace(text=event.text[:_MAX_SAMPLED_PROMPT_CHARS]))
            case events.Injection():
                self._add_injection(event)
            case events.SkillUse():
                name = self._inventory.resolve_skill_name(event.name)
                if name in self._inventory.skills and self._is_counted("skill", event.id):
                    self._ledger.skill_uses[name] += 1
            case events.SkillList():
                self._is_trimmed = event.names.isdisjoint(self._inventory.skills)
                if not (self._is_trimmed or self._inventory.gateway_servers or self._inventory.model.declares_tools):
                    self._overhead_tokens = self._inventory.count_overhead_tokens((), is_trimmed=False)
            case events.ToolList():
                self._set_tools(event)
            case events.Compaction():
                for carried in (self._pruned, self._messages, self._read_back, self._bodies):
                    carried.clear()
                if self._inventory.format.lists_skills_in_history:
                    self._skill_list.evict()
                self._is_compacted = True
                self._add_sample(event)

    def _set_time(self, time: float) -> None:
        if time:
            self._is_in_range = time >= self._ledger.since
            self._has_jetd |= time >= self._inventory.install_time

    def _is_counted(self, kind: str, event_id: object) -> bool:
        return self._ledger.is_first_copy(kind, event_id) and self._is_in_range

    def _add_sample(self, event: SampledEvent) -> None:
        if not self._has_jetd and len(self._sample.events) < _MAX_SAMPLED_EVENTS:
            self._sample.events.append(event)

    def _add_request(self, request: events.Request) -> None:
        ledger, last = self._ledger, self._last_request
        if last and request.id is not None and request.id == last.id:
            # A streamed message is stored once for each block, and its last record has the final output count.
            if request.output > last.output:
                self._last_request = last._replace(output=request.output)
                ledger.add_usage(last, -1)
                ledger.add_usage(self._last_request)
            return
        self._set_time(request.time)
        is_counted = self._is_counted("request", request.id)
        if is_counted and request.kind != "estimate":
            self._last_request = request
            ledger.add_usage(request)
            ledger.sessions.add(self._start.session)
            if self._has_jetd:
                ledger.jetd_sessions.add(self._start.session)
                ledger.estimates["cost"] += compute_input_cost(request)
        if request.kind != "aside":
            if self._has_jetd:
                estimates = self._estimate_request(request)
                for name in estimates if is_counted else ():
                    ledger.estimates[name] += estimates[name]
            elif is_counted:
                self._add_sample(request)
            self._previous_input = request.input

    def _estimate_request(self, request: events.Request) -> dict[str, float]:
        """Return jetd's effect on `request`. A positive saving is what the stock host would have paid on top."""
        self._skill_list.tokens = self._trimmed_tokens if self._is_trimmed else 0
        self._tools.tokens, self._overhead.tokens = self._hidden_tool_tokens, self._overhead_tokens
        is_hit, is_first = is_cache_hit(request, self._previous_input), not self._previous_input
        # The stock host's tool list would have stayed the same, and its cache with it.
        lost_tokens = 0
        has_cached_prefix = is_hit or self._has_new_tools or is_prefix_hit(request)
        if self._has_new_tools and not (is_hit or self._is_compacted):
            lost_tokens, is_hit = max(min(self._previous_input, request.input) - request.cache_read, 0), True
        self._has_new_tools = self._is_compacted = False

        def charge(carried: CarriedTokens) -> float:
            is_in_prefix = carried in (self._tools, self._overhead) or (
                carried is self._skill_list and not self._inventory.format.lists_skills_in_history
            )
            return carried.charge_request(is_hit=has_cached_prefix if is_in_prefix else is_hit, is_first=is_first)

        removed = self._skill_list.tokens + self._tools.tokens + self._pruned.tokens
        added = self._overhead.tokens + self._messages.tokens + self._read_back.tokens + self._bodies.tokens
        request_cost = (CACHE_READ_PRICE if has_cached_prefix or is_first else CACHE_WRITE_PRICE) * (
            request.input + removed - added
        )
        pending, self._pending_requests = self._pending_requests, Counter()
        pruning = charge(self._pruned) - charge(self._read_back) - pending["read_result"] * request_cost
        body_cost = charge(self._bodies)
        saving = charge(self._skill_list) + charge(self._tools) - charge(self._overhead) - charge(self._messages)
        saving += pruning - body_cost + (pending["stock_search"] - pending["search"]) * request_cost
        saving -= (CACHE_WRITE_PRICE - CACHE_READ_PRICE) * lost_tokens
        # Where jetd removes no list, it claims no saving from a guess.
        probability = PASTED_SKILL_PROBABILITY if self._skill_list.tokens else 0
        return {
            "saving": saving,
            "pasting_credit": probability * (body_cost + pending["paste"] * request_cost),
            "pruning_saving": pruning,
            "removed_tokens": removed,
            "added_tokens": added,
        }

    def _add_injection(self, injection: events.Injection) -> None:
        self._has_jetd = True
        tokens = count_text_tokens(injection.text) + _INJECTION_FRAMING_TOKENS
        names = _PASTED_SKILL.findall(injection.text)
        (self._bodies if names else self._messages).tokens += tokens
        self._pending_requests["paste"] += bool(names)
        if self._is_counted("injection", injection.id):
            self._ledger.skill_pastes.update(map(self._inventory.resolve_skill_name, names))

    def _add_tool_use(self, use: events.ToolUse) -> None:
        ledger, call = self._ledger, classify_call(use, self._inventory)
        self._has_jetd |= call.uses_jetd
        tokens, is_counted = count_text_tokens(use.result), self._is_counted("tool", use.id)
        if call.kind in ("search", "read_result"):
            (self._messages if call.kind == "search" else self._read_back).tokens += tokens + _CALL_TOKENS
            self._pending_requests[call.kind] = 1
            ledger.estimates[f"{call.kind}_calls"] += is_counted
            ledger.estimates[f"{call.kind}_tokens"] += is_counted * tokens
            return
        # Only results that jetd prunes count: a file that the agent reads may quote a marker.
        omissions = find_omissions(use.result) if call.kind == "server" or "web" in call.name.lower() else []
        if omissions:
            self._add_omission(use.result, sum(one.character_count for one in omissions), is_counted=is_counted)
        if call.kind == "server" and "tool_search" in self._declared_tools:
            # Stock Hermes searches for a deferred tool and then reads its schema.
            self._pending_requests["stock_search"] += 2 * ledger.is_first_copy(self._start.session, call.name)
        if is_counted:
            self._add_sample(call)
            if call.kind == "skill":
                ledger.skill_uses[call.name] += 1
            elif call.kind == "server":
                ledger.server_calls[call.server] += 1
                ledger.server_result_tokens[call.server] += tokens

    def _add_omission(self, result: str, omitted_chars: int, *, is_counted: bool) -> None:
        self._has_jetd = True
        sent_by_stock = min(omitted_chars, max(self._inventory.max_result_chars - len(result), 0))
        tokens = sent_by_stock * count_text_tokens(result) / len(result)
        self._pruned.tokens += tokens
        self._ledger.estimates["pruned_results"] += is_counted
        self._ledger.estimates["pruned_tokens"] += is_counted * tokens

    def _set_tools(self, event: events.ToolList) -> None:
        inventory = self._inventory
        if event.is_deferred:
            self._ledger.server_tokens |= inventory.sum_by_server((name, len(name) // 4 + 1) for name in event.tools)
        elif FIND_TOOL["name"] in event.tools:
            self._has_jetd = True
            self._has_new_tools |= bool(self._declared_tools) and self._declared_tools != event.tools.keys()
            self._declared_tools = frozenset(event.tools)
            is_deferring = "tool_search" in event.tools
            self._hidden_tool_tokens = sum(
                tokens
                for name, tokens in inventory.tool_sizes.items()
                if name not in event.tools and not (is_deferring and inventory.split_tool_name(name)[0])
            )
        else:
            self._hidden_tool_tokens = 0
            sizes = ((name, count_tool_tokens(name, tool)) for name, tool in event.tools.items())
            self._ledger.server_tokens |= inventory.sum_by_server(sizes)
            # Only the first list is kept, because a host stores its list again at every turn.
            if not any(isinstance(sampled, events.ToolList) for sampled in self._sample.events):
                self._add_sample(event)
