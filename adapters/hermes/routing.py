"""Route's hooks. Each finds the turn that its event belongs to, and a failure in one never fails that turn."""

import contextlib
import json
import uuid
from collections.abc import Callable
from typing import Any

from agent.transports.types import build_tool_call

from .bridge import Bridge
from .files import get_message, get_tool_name
from .request import API_MODES, Json, Request, create_final_response, dump_json
from .terminal import FailureReporter
from .toolbox import Toolbox
from .turn import Turn, TurnAborted

# Each turn has two entries.
_MAX_TURN_ENTRIES = 400


def _unwrap_call(call: Any) -> None:
    """Turn a call of the call tool into a call of its target, so that Hermes applies the target's approvals."""
    fields = json.loads(call.arguments)
    call.name, arguments = str(fields["name"]), fields.get("arguments") or {}
    call.arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)


class RoutingHooks:
    def __init__(self, bridge: Bridge, failures: FailureReporter) -> None:
        self._bridge, self._failures = bridge, failures
        # By turn id, and by task id for a call that has none. Concurrent chats can share a task id.
        self._turns: dict[str, Turn] = {}

    def get_turn(self, turn_id: str = "", task_id: str = "", **_: Any) -> Turn | None:
        return self._turns.get(turn_id or task_id)

    def begin_turn(self, turn_id: str, task_id: str, **event: Any) -> None:
        self._failures.begin_turn()
        is_known = any(turn.session == event["session_id"] for turn in list(self._turns.values()))
        turn = Turn(self._bridge, self._failures, is_resumed=not (is_known or event["is_first_turn"]), **event)
        self._turns.pop(task_id, None)
        self._turns |= {turn_id: turn, task_id: turn}
        for key in list(self._turns)[:-_MAX_TURN_ENTRIES]:
            self._turns.pop(key, None)

    def call_model(self, request: Json, next_call: Callable[[Json], Any], api_mode: str, **event: Any) -> Any:
        """Edit the request in execution middleware, which runs after every plugin's request middleware."""
        turn = self.get_turn(**event)
        if turn is not None and api_mode in API_MODES and request.get("tools"):
            try:
                edited = Request(request)
                turn.edit_request(edited, Toolbox(edited.tools), event["api_call_count"])
                request = edited.body
                turn.save_state(event["session_id"])
            except TurnAborted as error:
                return create_final_response(api_mode, f"jetd: {error}")
            except Exception as error:
                self._failures.report(f"routing failed: {error}")
        return next_call(request)

    def handle_model_response(self, assistant_message: Any, **event: Any) -> None:
        calls = assistant_message.tool_calls or []
        skill_names = []
        for call in calls:
            with contextlib.suppress(ValueError, LookupError, TypeError):
                if call.name == get_tool_name("call"):
                    _unwrap_call(call)
                if call.name == "skill_view":
                    skill_names.append(_get_skill_name(json.loads(call.arguments)["name"]))
        turn = self.get_turn(**event)
        if turn and turn.handle_model_response(assistant_message.content or "", [c.name for c in calls], skill_names):
            # Only a tool call makes Hermes take another step. Some providers require an id of nine characters.
            assistant_message.tool_calls = [build_tool_call(uuid.uuid4().hex[:9], get_tool_name("find"), {"query": ""})]

    def block_barred_call(self, tool_name: str, args: Json, **event: Any) -> Json | None:
        turn = self.get_turn(**event)
        ids = [f"tool:{tool_name}", *[f"skill:{_get_skill_name(args.get('name'))}"] * (tool_name == "skill_view")]
        for id_ in ids:
            if turn is not None and turn.is_barred(id_):
                return {"action": "block", "message": get_message("barred").format(id=id_)}
        return None

    def call_tool(self, tool_name: str, args: Json, next_call: Callable[[Json], Any], **event: Any) -> Any:
        """Run the search tool as middleware, because a tool's handler is not given the turn id."""
        if tool_name != get_tool_name("find") or (turn := self.get_turn(**event)) is None:
            return next_call(args)
        try:
            return turn.search_capabilities(str(args.get("query") or ""))
        except TurnAborted as error:
            return dump_json({"error": str(error)})


def _get_skill_name(argument: object) -> str:
    """Return the name in skill_view's `argument`, which may start with a category."""
    return str(argument).rpartition("/")[2]
