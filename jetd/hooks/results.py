"""Screen and prune one tool result, as far as its host lets a hook replace it."""

import contextlib
import json
import time
from pathlib import Path
from typing import Any

from jetd.client import Client, DaemonUnavailable
from jetd.client.results import ScreenedResult
from jetd.files import write_atomically
from jetd.hooks.failures import track_availability, withhold_result
from jetd.hooks.protocol import Event, HookProtocol, Outcome, convert_to_text
from jetd.limits import MAX_MESSAGE_BYTES, MAX_TEXT_CHARS
from jetd.screen import wording
from jetd.v1 import jetd_pb2 as pb

# Each call gets this share of the remaining time. The rest is for a second call, the patterns and the reply.
_CALL_TIME_RATIO = 0.6
_STATUS_TIMEOUT_SECONDS = 0.5
_MAX_SAVED_FILE_BYTES = MAX_MESSAGE_BYTES // 4
# Prune may join the blocks of a longer list, which are often too short to be pruned one by one.
_MAX_KEPT_BLOCKS = 16
# Room under the host's limit for the notes that are added to a pruned result.
_RESERVED_CHARS = 600


class ResultProcessor:
    def __init__(
        self, client: Client, protocol: HookProtocol, event: Event, deadline: float, has_read_result: bool
    ) -> None:
        self._has_read_result = has_read_result
        self._client, self._protocol, self._event, self._deadline = client, protocol, event, deadline
        self._outage_warning = ""

    def process_result(self) -> Outcome:
        protocol, event = self._protocol, self._event
        if event.is_unreadable:
            return withhold_result(protocol, event)
        if not event.result:
            return Outcome()
        if file := protocol.find_saved_result(event):
            outcome = self._process_saved_result(file)
        else:
            outcome = (
                self._prune_result() if self._has_read_result and protocol.can_prune(event) else self._screen_result()
            )
        return outcome._replace(notice=_join_sentences(outcome.notice, self._outage_warning))

    def _prune_result(self) -> Outcome:
        result = self._event.result
        # In a list, a string gets its note beside it, like every other result.
        is_text = isinstance(result, str)
        blocks = result.get("content") if isinstance(result, dict) else result
        keep_shape = not isinstance(blocks, list) or len(blocks) <= _MAX_KEPT_BLOCKS
        response = self._call_prune(json=[result] if is_text else result, keep_shape=keep_shape)
        if response.action == "truncated" or (response.omitted and self._is_pruning_off()):
            # Prune kept the host's limit. With no model or by the user's choice, the host applies that limit itself.
            return self._screen_result()
        replacement = None
        if response.changed:
            replacement = json.loads(response.json)[0] if is_text else json.loads(response.json)
        outcome = Outcome(response.agent_note, response.user_notice, replacement)
        # Prune refuses a result past its limits, and the client then only screens it.
        is_refused = response.status != "ok" and not (response.failure_code or response.paused)
        return self._limit_result(outcome) if is_refused and self._exceeds_limit(outcome) else outcome

    def _screen_result(self) -> Outcome:
        protocol, event = self._protocol, self._event
        screened = self._call_screen(event.result)
        if not protocol.can_replace(event):
            if not screened.withheld_count:
                return Outcome(screened.note, screened.notice)
            notice = f"jetd: a result of {event.tool!a} tries to steer the agent, and no hook can remove it."
            return Outcome(wording.FLAGGED_NOTE, notice)
        outcome = Outcome(screened.note, screened.notice, screened.value if screened.changed else None)
        # A host does not cut an error message, as it does a result.
        is_too_long = screened.changed and protocol.replaces_with_error and self._exceeds_limit(outcome)
        return self._limit_result(outcome) if is_too_long or _has_unread_text(screened) else outcome

    def _get_result_text(self, outcome: Outcome) -> str:
        return convert_to_text(self._event.result if outcome.result is None else outcome.result)

    def _exceeds_limit(self, outcome: Outcome) -> bool:
        text, protocol = self._get_result_text(outcome), self._protocol
        if protocol.max_result_bytes:
            return len(text.encode(errors="replace")) > protocol.max_result_bytes - _RESERVED_CHARS
        return len(text) > protocol.max_result_chars - _RESERVED_CHARS

    def _limit_result(self, outcome: Outcome, text: str | None = None) -> Outcome:
        """Replace the result with as much of its `text` as the detector can read and the host's limit allows."""
        text = self._get_result_text(outcome) if text is None else text
        response = self._call_prune(text=text[:MAX_TEXT_CHARS])
        if not response.changed:
            return outcome
        note = _join_sentences(
            wording.WITHHELD_NOTE if wording.count_markers(response.text) else "",
            wording.OVERSIZED_NOTE if len(text) > MAX_TEXT_CHARS else "",
            response.agent_note,
        )
        replacement = self._protocol.create_text_result(self._event, response.text)
        return Outcome(note, outcome.notice or response.user_notice, replacement)

    def _process_saved_result(self, file: Path) -> Outcome:
        """Screen the host's file in place, and replace the host's pointer to it with the relevant parts."""
        protocol, event = self._protocol, self._event
        try:
            if file.stat().st_size > _MAX_SAVED_FILE_BYTES:
                return withhold_result(protocol, event)
            original = file.read_bytes().decode(errors="replace")
            screened = self._call_screen([event.result, original])
            pointer, text = screened.value
            if text != original:
                write_atomically(file, text)
        except OSError:
            return withhold_result(protocol, event)
        outcome = Outcome(screened.note, screened.notice, pointer if pointer != event.result else None)
        if screened.trusted or screened.paused or screened.failure_code:
            return outcome
        if _has_unread_text(screened):
            # The agent is not told of a file that the detector has not read whole.
            return self._limit_result(outcome, text)
        # Paging would cost more requests than the host's own way of reading the file.
        if (
            not self._has_read_result
            or self._is_pruning_off()
            or (response := self._call_prune(text=text[:MAX_TEXT_CHARS])).action != "pruned"
        ):
            return outcome
        return outcome._replace(result=f"{response.text}\n\nThe full result was saved to {file}")

    def _is_pruning_off(self) -> bool:
        with contextlib.suppress(DaemonUnavailable):
            status = self._client.call(pb.StatusRequest(), pb.StatusResponse, _STATUS_TIMEOUT_SECONDS)
            return status.settings["prune_max_chars"].value == "0"
        return False

    def _call_screen(self, value: Any) -> ScreenedResult:
        screened = self._client.screen_result(value, **self._build_call_options())
        self._track_availability(screened.failure_code, screened.reason)
        return screened

    def _call_prune(self, **content: Any) -> pb.PruneResponse:
        response = self._client.prune(
            session=self._event.session,
            no_read_result=not self._has_read_result,
            host_max_chars=max(self._protocol.max_result_chars - _RESERVED_CHARS, 0),
            host_max_bytes=max(self._protocol.max_result_bytes - _RESERVED_CHARS, 0),
            **content,
            **self._build_call_options(),
        )
        self._track_availability(response.failure_code, response.reason)
        return response

    def _build_call_options(self) -> dict[str, Any]:
        protocol, event = self._protocol, self._event
        return {
            "host": protocol.host,
            "cwd": event.cwd,
            "source": event.tool,
            "tool": event.tool or "unknown",
            "server": protocol.get_server(event),
            "arguments": event.arguments,
            "tool_output": event.tool not in protocol.web_tools,
            "timeout": max(self._deadline - time.monotonic(), 0.2) * _CALL_TIME_RATIO,
        }

    def _track_availability(self, failure_code: str, reason: str) -> None:
        self._outage_warning = track_availability(self._protocol.host, failure_code, reason) or self._outage_warning


def _has_unread_text(screened: ScreenedResult) -> bool:
    """Return whether the detector ran, but did not read all of an untrusted result."""
    return screened.unchecked and not (screened.failure_code or screened.trusted)


def _join_sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
