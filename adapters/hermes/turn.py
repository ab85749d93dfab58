"""One agent's turn: calls Route before each step, and applies the response's delivery to the request."""

import re
import uuid
from typing import Any

from agent.runtime_cwd import resolve_agent_cwd
from agent.skill_commands import extract_user_instruction_from_skill_message
from tools.skill_usage import bump_use

from .bridge import Bridge, BridgeError
from .files import get_message, get_tool_name
from .request import Json, Request, extract_text
from .skills import create_host_only_rows, find_loaded_skills, list_indexed_skills, list_skill_directories, remove_index
from .state import Note, SessionState
from .terminal import FailureReporter, print_line
from .toolbox import Toolbox

# Hermes reports finished processes, subagents and scheduled scripts as user messages, under a tag in capitals.
_WRITTEN_BY_HERMES = re.compile(r"\[[A-Z]{4}")
# The gateway's API server derives this id from a chat's first message, so different chats can share it.
_DERIVED_SESSION_ID = re.compile(r"api-[0-9a-f]{16}")


class TurnAborted(Exception):
    """The turn reached `max_steps`, or scoring failed under `on_failure = stop`."""


class Turn:
    def __init__(
        self,
        bridge: Bridge,
        failures: FailureReporter,
        *,
        is_resumed: bool,
        session_id: str,
        user_message: Any,
        conversation_history: list[Json],
        is_first_turn: bool,
        **_: Any,
    ) -> None:
        """Load the conversation's state. The arguments after `is_resumed` are those of the pre_llm_call hook."""
        self._bridge, self._failures = bridge, failures
        self._event = "resume" if is_resumed else "prompt"
        self.session = session_id
        self._derived_key = ""
        if _DERIVED_SESSION_ID.fullmatch(session_id):
            # Such a chat is identified by all of its prompts, and the daemon remembers nothing between its turns.
            keys = [session_id, *(extract_text(item) for item in conversation_history if item.get("role") == "user")]
            self._state = SessionState() if is_first_turn else SessionState.load("\0".join(keys[:-1]))
            self._derived_key, self.session = "\0".join(keys), f"{session_id}#{uuid.uuid4().hex[:8]}"
            # Its client resends no tool messages, which must not count as a compaction.
            self._state.last_index = 0
        else:
            self._state = SessionState.load(session_id)
        self._task: str = extract_user_instruction_from_skill_message(extract_text(user_message)) or ""
        self._state.private |= bool(_WRITTEN_BY_HERMES.match(self._task))
        self._is_first_step = is_first_turn
        self._is_review = self._is_planning = self._has_searched = False
        self._progress = ""
        self._continuation = get_message("continue_task")
        self._called: list[str] = []
        self._barred: list[str] = []
        self._pool: list[Json] = []
        self._indexed_skills: dict[str, str] | None = None
        self._context: Json = {}
        self.max_result_chars = 0

    @property
    def can_read_results(self) -> bool:
        return get_tool_name("read") in self._state.declared

    def is_barred(self, id_: str) -> bool:
        return id_ in self._barred

    def edit_request(self, request: Request, toolbox: Toolbox, step: int) -> None:
        """Route, and apply the result to `request`. Raises TurnAborted."""
        state = self._state
        self._is_review, self.max_result_chars = toolbox.is_for_review, toolbox.max_result_chars
        if self._indexed_skills is None:
            self._indexed_skills = list_indexed_skills(toolbox.agent_tool_names)
        self._pool = [*toolbox.routed.values(), *create_host_only_rows(self._indexed_skills)]
        self._update_context(request, toolbox)
        response = self._route(
            task=self._task, progress=self._progress, called=self._called, first_step=self._is_first_step
        )
        if 0 < response["max_steps"] < step:
            raise TurnAborted(f"the turn reached its limit of {response['max_steps']} steps (max_steps)")
        delivery = response["delivery"]
        self._event, self._has_searched = "step", False
        self._is_planning = delivery["planning"]
        state.keeps_index |= delivery["keep_skill_list"]

        if not self._is_planning:
            selected = [*toolbox.fixed_names, *delivery["declared_tools"]]
            selected += toolbox.stock_names if response["keep_all_tools"] else []
            kept = [name for name in state.declared if name in selected or name not in toolbox.routed]
            state.declared = list(dict.fromkeys([*kept, *selected]))
        for message in delivery["messages"]:
            state.notes.append(Note(anchor=state.last_anchor, text=f"\n\n{message['text']}", topics=message["ids"]))
            if "skill" in message:
                # Hermes archives the skills that it never sees used.
                bump_use(message["skill"].removeprefix("skill:"))
        if "notice" in delivery and not self._is_review:
            print_line(delivery["notice"])
            toolbox.send_status(delivery["notice"])

        request.set_tools(toolbox.build_declarations(n for n in state.declared if not self.is_barred(f"tool:{n}")))
        for note in state.notes:
            if note["text"]:
                request.append_text(note["anchor"], note["text"])
        if not state.keeps_index:
            request.edit_system_prompt(remove_index)

    def _update_context(self, request: Request, toolbox: Toolbox) -> None:
        state = self._state
        last_anchor, last_index = list(request.anchors.items())[-1]
        if request.anchors.get(state.last_anchor, last_index) < state.last_index:
            # Notes on the messages that a compaction keeps are dropped too, and the daemon resends what is needed.
            self._event, state.notes = "compaction", []
        state.notes = [note for note in state.notes if note["anchor"] in request.anchors]
        state.last_anchor, state.last_index = last_anchor, last_index
        state.keeps_index &= self._event not in ("compaction", "resume")
        loaded_skills = find_loaded_skills(request.system_prompt + request.history)
        self._context = {
            "event": self._event,
            "delivered": [*state.delivered_ids, *(f"skill:{name}" for name in loaded_skills)],
            "declared_tools": [name for name in state.declared if name in toolbox.routed],
            "history_bytes": len(request.history.encode(errors="replace")),
            "lists_skills": state.keeps_index,
            "searched": self._has_searched,
        }

    def _route(self, **params: Any) -> Json:
        try:
            response = self._bridge.call(
                "route",
                self._pool,
                skill_dirs=list_skill_directories(),
                skill_listing={"names": list(self._indexed_skills or ())},
                cwd=str(resolve_agent_cwd()),
                session=None if self._is_review else self.session,
                open=self._state.open,
                private=self._state.private,
                context=self._context,
                **params,
            )
        except BridgeError as error:
            if error.kind == "ScoringFailed":
                raise TurnAborted(error) from None
            response = self._create_unrouted_response(str(error))
        finally:
            self._context = {**self._context, "event": "step"}
        if response.get("failure_code", "paused") != "paused":
            self._failures.report(response["reason"] + "; all tools stay available" * response["keep_all_tools"])
        # The terminal is also the user's chat, so a step that changes nothing is not logged.
        if not self._is_review and (self._event != "step" or response["opened"] or "reply" in params):
            for line in response.get("score_log", ()):
                print_line(f"jetd: {line}")
        self._state.open = response["open"]
        if response.get("failure_code") != "daemon_unavailable" or response["barred"]:
            self._barred = response["barred"]
        return response

    def _create_unrouted_response(self, reason: str) -> Json:
        """Return what the bridge responds when the daemon is unavailable, for when the bridge itself fails."""
        delivery = {"declared_tools": self._context["declared_tools"], "messages": []}
        return {
            "failure_code": "daemon_unavailable",
            "reason": reason,
            "keep_all_tools": True,
            "finish_early": False,
            "max_steps": 0,
            "open": self._state.open,
            "opened": [],
            "barred": [],
            "delivery": {**delivery, "planning": False, "keep_skill_list": True},
        }

    def save_state(self, session_id: str) -> None:
        """Store the state under `session_id`, which a compaction can change in the middle of a turn."""
        if not self._is_review:
            self._state.save(self._derived_key or session_id)

    def handle_model_response(self, text: str, tool_names: list[str], skill_names: list[str]) -> bool:
        """Record the model's text and calls. Return True if it is a plan, which must not end the turn."""
        known = {*(f"tool:{name}" for name in self._state.declared), *self._state.delivered_ids}
        self._called = [id_ for name in tool_names if (id_ := f"tool:{name}") not in known]
        self._called += [f"skill:{name}" for name in skill_names]
        was_planning, self._is_planning = self._is_planning, False
        self._progress, self._is_first_step = text, False
        if tool_names or not was_planning:
            return False
        try:
            response = self._route(task=self._task, reply=text)
        except TurnAborted:
            # The next step meets the same failure, and can report it.
            return True
        self._continuation = _join_messages(response) or self._continuation
        return not response["finish_early"]

    def search_capabilities(self, query: str) -> str:
        """Return the result of the search tool. An empty `query` is the call that continues a turn after a plan."""
        if not query.strip():
            return self._continuation
        self._has_searched = True
        return _join_messages(self._route(task=query, search=True)) or get_message("nothing_hidden")


def _join_messages(response: Json) -> str:
    return "\n\n".join(message["text"] for message in response["delivery"]["messages"])
