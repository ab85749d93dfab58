"""Replay conversations that ran without jetd through the onboard router, to estimate what jetd would have saved."""

import time
from collections import defaultdict
from typing import Any

from jetd.client import Client
from jetd.errors import JetdError
from jetd.hosts import load_hook_protocol
from jetd.messages import dump_json
from jetd.report import events
from jetd.report.billing import CarriedTokens, compute_input_cost, is_cache_hit
from jetd.report.calls import Call
from jetd.report.inventory import Inventory, count_text_tokens, count_tool_tokens, is_directory
from jetd.report.ledger import SampledSession
from jetd.v1 import jetd_pb2 as pb

_MAX_PROMPTS = 400
_SEARCH_RESULT_TOKENS = {"skill": 200, "tool": 800}
# The first call may wait for a download, and for every skill to be embedded.
_ROUTE_TIMEOUT_SECONDS = 120


def replay_sessions(
    client: Client, inventory: Inventory, samples: list[SampledSession], seconds: float
) -> dict[str, Any]:
    """Replay the newest of `samples` for about `seconds`. Raise JetdError if the router is unavailable."""
    totals: defaultdict[str, float] = defaultdict(float)
    deadline = float("inf")
    for sample in reversed(samples):
        _SessionReplay(client, inventory, sample, totals).run()
        totals["sessions"] += 1
        deadline = min(deadline, time.monotonic() + seconds)
        if totals["prompts"] >= _MAX_PROMPTS or time.monotonic() > deadline:
            break
    names = ("sessions", "prompts", "skill_uses", "skills_ready", "tool_uses", "tools_ready")
    result: dict[str, Any] = {name: round(totals[name]) for name in (*names, "added_tokens", "removed_tokens")}
    return result | {"cost_ratio": round(max(1 - totals["saving"] / (totals["cost"] or 1), 0), 4)}


class _SessionReplay:
    def __init__(
        self, client: Client, inventory: Inventory, sample: SampledSession, totals: defaultdict[str, float]
    ) -> None:
        self._client, self._inventory, self._sample, self._totals = client, inventory, sample, totals
        model = inventory.model
        self._requests = [event for event in sample.events if isinstance(event, events.Request)]
        trimmed_tokens = inventory.count_trimmed_tokens(sample.cwd)
        self._is_trimmed = trimmed_tokens > model.overhead_tokens
        self._trimmed_tokens = trimmed_tokens if self._is_trimmed else 0
        tools = next((event.tools for event in sample.events if isinstance(event, events.ToolList)), {})
        self._tool_sizes = {name: count_tool_tokens(name, tool) for name, tool in tools.items()}
        servers = [] if model.defers_tools else list(inventory.servers)
        self._pool = inventory.list_gateway_rows() if servers else [_to_pool_row(*item) for item in tools.items()]
        self._server_tokens = sum(inventory.server_tokens.get(name, 0) for name in servers)
        if any(name not in inventory.server_tokens for name in servers):
            # The part of the first request that the host's own prompt and skill list do not explain.
            unexplained = self._requests[0].input - model.base_tokens - trimmed_tokens
            self._server_tokens = max(self._server_tokens, unexplained)
        self._overhead_tokens = inventory.count_overhead_tokens(servers, is_trimmed=self._is_trimmed)
        self._pool_ids = {
            inventory.join_tool_name(row["group"], row["name"]) if "group" in row else row["name"]: row["id"]
            for row in self._pool
        }
        self._removed, self._added = CarriedTokens(), CarriedTokens()
        self._added.tokens = self._overhead_tokens
        self._response = pb.RouteResponse()
        self._open: list[str] = []
        self._delivered: list[str] = []
        # The size of each body that this turn pasted, and what it has used.
        self._pasted: dict[str, int] = {}
        self._used: set[str] = set()
        self._previous_input = 0

    def run(self) -> None:
        route_event = "prompt"
        for event in self._sample.events:
            match event:
                case events.Prompt() if event.text.strip():
                    self._route_prompt(event.text, route_event)
                    route_event = "prompt"
                case events.Request():
                    self._charge_request(event)
                case Call():
                    self._check_call(event)
                case events.Compaction():
                    route_event, self._delivered, self._added.tokens = "compaction", [], self._overhead_tokens

    def _get_history_tokens(self) -> int:
        return max(self._previous_input - self._requests[0].input, 0)

    def _route_prompt(self, text: str, route_event: str) -> None:
        context = {
            "event": route_event,
            "delivered": self._delivered,
            "declared_tools": list(self._response.delivery.declared_tools),
            "history_bytes": 4 * self._get_history_tokens(),
            "max_bytes": getattr(load_hook_protocol(self._inventory.host), "max_context_bytes", 0),
            "lists_skills": not self._is_trimmed,
        }
        self._response = self._client.route(
            text.encode(errors="replace").decode(),
            host=self._inventory.host,
            cwd=self._sample.cwd if is_directory(self._sample.cwd) else "",
            pool=self._pool or None,
            open=self._open,
            context=context,
            private=True,
            dry_run=True,
            timeout=_ROUTE_TIMEOUT_SECONDS,
        )
        if self._response.status != "ok":
            raise JetdError(self._response.reason)
        self._open, self._pasted, self._used = list(self._response.open), {}, set()
        self._totals["prompts"] += 1
        for message in self._response.delivery.messages:
            self._delivered += message.ids
            self._added.tokens += (tokens := count_text_tokens(message.text))
            self._pasted[message.skill] = tokens

    def _charge_request(self, request: events.Request) -> None:
        declared = set(self._response.delivery.declared_tools)
        hidden_tokens = sum(tokens for name, tokens in self._tool_sizes.items() if name not in declared)
        self._removed.tokens = min(self._trimmed_tokens + self._server_tokens + hidden_tokens, request.input)
        options = {"is_hit": is_cache_hit(request, self._previous_input), "is_first": not self._previous_input}
        self._totals["saving"] += self._removed.charge_request(**options) - self._added.charge_request(**options)
        self._totals["cost"] += compute_input_cost(request)
        self._totals["removed_tokens"] += self._removed.tokens
        self._totals["added_tokens"] += self._added.tokens
        self._previous_input = request.input

    def _check_call(self, call: Call) -> None:
        """Count whether what the agent really used was ready, and charge a search if it was not."""
        kind = "skill" if call.kind == "skill" else "tool"
        id_ = f"skill:{call.name}" if kind == "skill" else self._pool_ids.get(call.name)
        if id_ is None or id_ in self._used or (kind == "skill" and call.name not in self._inventory.skills):
            return
        self._used.add(id_)
        if kind == "skill":
            is_ready = any(id_ in ids for ids in (self._open, self._response.suggested, self._delivered))
            is_ready |= f"suggested:{id_}" in self._delivered
        else:
            is_ready = id_ in self._delivered or call.name in self._response.delivery.declared_tools
        self._totals[f"{kind}_uses"] += 1
        self._totals[f"{kind}s_ready"] += is_ready
        model, history_tokens = self._inventory.model, self._get_history_tokens()
        if id_ in self._pasted:
            # The recorded requests already hold this body, and one of them only loaded it.
            self._added.tokens -= self._pasted[id_]
            self._totals["saving"] += model.estimate_request_cost(history_tokens)
        elif not is_ready and (kind == "tool" or self._is_trimmed):
            self._totals["saving"] -= model.estimate_request_cost(history_tokens)
            self._added.tokens += _SEARCH_RESULT_TOKENS[kind]
        self._open.append(id_)
        self._delivered.append(id_)


def _to_pool_row(name: str, tool: Any) -> dict[str, str]:
    description, schema = str(tool.get("description", "")), dump_json(tool.get("parameters") or {})
    return {"id": f"tool:{name}", "kind": "tool", "name": name, "description": description, "schema": schema}
