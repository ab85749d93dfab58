"""Handle one hook event of any host. The daemon decides what is sent; this module reports what the history holds."""

import contextlib
import time
from functools import cached_property
from pathlib import Path
from typing import Any

from jetd.client import Client, DaemonUnavailable
from jetd.hooks.failures import track_availability
from jetd.hooks.protocol import Event, HookProtocol, Outcome
from jetd.hooks.results import ResultProcessor
from jetd.hooks.session_state import SessionState
from jetd.hosts import load_cost_model
from jetd.install.state import InstallState, apply_deferred_trim, read_install_state
from jetd.mcp.cache import load_cached_pool, take_change_notice
from jetd.skills.context import get_install_record_path
from jetd.v1 import jetd_pb2 as pb

# With the daemon's start, this stays under the hook's timeout for a prompt.
_ROUTE_TIMEOUT_SECONDS = 2
_MAX_PENDING_NOTICES = 5


class EventHandler:
    """Call `handle_event`, and then `save_state` if the host will receive the reply."""

    def __init__(self, client: Client, protocol: HookProtocol, event: Event, deadline: float) -> None:
        self._client, self._protocol, self._event, self._deadline = client, protocol, event, deadline
        self._host = protocol.host
        self._session = f"{event.session}/{event.agent}" if event.session and event.agent else event.session

    @cached_property
    def _state(self) -> SessionState:
        return SessionState(self._host, self._session)

    @cached_property
    def _install_state(self) -> InstallState:
        if get_install_record_path(self._host).exists():
            return read_install_state(self._host)
        # A hook without a record was installed by hand, or has outlived jetd's state directory.
        return InstallState(is_trimmed=load_cost_model(self._host).can_trim, has_server=True)

    def handle_event(self) -> Outcome:
        outcome = {
            "start": self._start_daemon,
            "clear": self._forget_history,
            "compaction": self._handle_compaction,
            "prompt": self._route_prompt,
            "delegation": self._route_delegation,
            "skill": self._record_loaded_skills,
            "result": self._process_result,
        }[self._event.kind]() or Outcome()
        if outcome.notice and not self._protocol.can_notify(self._event):
            self._state.notices = [*self._state.notices, outcome.notice][-_MAX_PENDING_NOTICES:]
            return outcome._replace(notice="")
        return outcome

    def save_state(self) -> None:
        if "_state" in vars(self):
            self._state.save()

    def _start_daemon(self) -> None:
        """Start the daemon without waiting for it, so that it loads its models while the user types."""
        with contextlib.suppress(DaemonUnavailable):
            self._client.connection.launcher.ensure_listening(deadline=0)

    def _forget_history(self) -> None:
        # Otherwise the next prompt would count the skills that were read before this point.
        self._read_transcript()
        self._state.record_compaction()

    def _handle_compaction(self) -> Outcome | None:
        self._forget_history()
        # Only this event comes after the compaction and takes context. The turn may go on long before the next prompt.
        if self._event.name == "SessionStart" and self._state.open:
            return self._route_conversation("")
        return None

    def _record_loaded_skills(self) -> None:
        self._state.record_loaded_skills(self._event.loaded_skills)

    def _read_transcript(self) -> None:
        # A subagent's events name its parent's transcript.
        if not self._event.agent:
            self._state.read_transcript(self._event.transcript, self._protocol)

    def _route_prompt(self) -> Outcome:
        self._read_transcript()
        self._record_loaded_skills()
        outcome = self._route_conversation(self._event.prompt)
        notices, self._state.notices = [*self._state.notices, outcome.notice, take_change_notice(self._host)], []
        return outcome._replace(notice=" ".join(filter(None, notices)))

    def _route_conversation(self, task: str) -> Outcome:
        state = self._state
        if state.lists_skills is None:
            state.lists_skills = not self._install_state.is_trimmed
            # The trim takes effect in the next conversation.
            apply_deferred_trim(self._host)
        context = {
            "event": "compaction" if state.is_compacted else "prompt",
            "delivered": state.delivered,
            "lists_skills": bool(state.lists_skills),
        }
        response = self._route(task, context, session=self._session, open=state.open, called=state.called)
        if response.failure_code not in ("daemon_unavailable", "paused"):
            state.open, state.called, state.is_compacted = list(response.open), [], False
        state.delivered += [id_ for message in response.delivery.messages for id_ in message.ids]
        return self._create_outcome(response)

    def _route_delegation(self) -> Outcome:
        """Route a subagent's prompt. Its history is empty, and its prompt may quote private results."""
        context = {"event": "prompt", "lists_skills": not self._install_state.is_trimmed}
        return self._create_outcome(self._route(self._event.prompt, context, private=True))

    def _route(self, task: str, context: dict[str, Any], **options: Any) -> pb.RouteResponse:
        return self._client.route(
            task,
            host=self._host,
            cwd=self._event.cwd,
            context={
                **context,
                "max_bytes": self._protocol.max_context_bytes,
                "auto_approves": self._protocol.auto_approves(self._event),
            },
            pool=load_cached_pool(self._host, self._event.cwd),
            skill_dirs=self._get_moved_skill_directories(),
            discover_skills=True,
            # An editor has no planning step.
            strategy="route-first",
            timeout=min(_ROUTE_TIMEOUT_SECONDS, max(self._deadline - time.monotonic(), 0.1)),
            **options,
        )

    def _get_moved_skill_directories(self) -> list[str]:
        """Return the skill directory under the host's own variable, which the daemon may have another value of."""
        environment = self._event.environment
        home = Path(environment.get(self._protocol.home_variable, ""))
        if not home.is_absolute():
            return []
        # A project can set the variable, and its skills would then count as the user's.
        project = Path(self._event.cwd).resolve()
        contains_home = Path(environment.get("HOME", "/")).resolve().is_relative_to(project)
        return [] if home.resolve().is_relative_to(project) and not contains_home else [str(home / "skills")]

    def _create_outcome(self, response: pb.RouteResponse) -> Outcome:
        warning = track_availability(self._host, response.failure_code, response.reason)
        text = "\n\n".join(message.text for message in response.delivery.messages)
        return Outcome(text, warning or response.delivery.notice)

    def _process_result(self) -> Outcome:
        has_read_result = self._install_state.has_server
        return ResultProcessor(
            self._client, self._protocol, self._event, self._deadline, has_read_result
        ).process_result()
