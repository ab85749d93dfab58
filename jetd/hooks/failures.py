"""Outcomes for events that could not be handled, and the warning that the user gets once per outage."""

import contextlib
from pathlib import Path

from jetd import paths
from jetd.errors import BadInput, JetdError
from jetd.hooks.protocol import Event, HookProtocol, Outcome
from jetd.hooks.relay import HookTimeout
from jetd.screen import wording

_CONSEQUENCES = "For now, the agent has to ask for skills itself, and results are marked as unscreened."


def create_failure_outcome(protocol: HookProtocol, event: Event, error: BaseException) -> Outcome:
    """Return the outcome when not even the client's fallback has responded."""
    if event.kind == "result" and isinstance(error, HookTimeout | MemoryError | RecursionError | BadInput):
        # The content may have caused the failure, which must not be a way past the screen.
        return withhold_result(protocol, event)
    if isinstance(error, BadInput):
        return Outcome(notice=f"jetd did not route this prompt: {error}.")
    # Only jetd's own messages are sure to quote nothing of the prompt.
    reason = (
        str(error) if isinstance(error, JetdError | HookTimeout) else f"the hook failed with {type(error).__name__}"
    )
    return Outcome(wording.UNCHECKED_NOTE if event.kind == "result" else "", report_outage(protocol.host, reason))


def withhold_result(protocol: HookProtocol, event: Event) -> Outcome:
    """Return the outcome for a result that cannot be read at all."""
    notice = f"jetd could not check a result of {event.tool!a}"
    if not protocol.can_replace(event):
        return Outcome(wording.UNCHECKED_NOTE, f"{notice}.")
    replacement = protocol.create_text_result(event, wording.OVERSIZED_MARKER)
    return Outcome(wording.OVERSIZED_NOTE, f"{notice}, and withheld it.", replacement)


def report_outage(host: str, reason: str) -> str:
    """Return a warning, or an empty string if the user of `host` has had one since the daemon last responded."""
    marker = _get_outage_marker(host)
    try:
        marker.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        marker.touch(exist_ok=False)
    except OSError:
        # On a disk that cannot hold the marker, no warning is better than one at every prompt.
        return ""
    return f"jetd: {reason}. {_CONSEQUENCES} Try `jetd doctor`."


def track_availability(host: str, failure_code: str, reason: str) -> str:
    """Return the warning for a response's `failure_code`. A loading model or a failing provider is no outage."""
    if failure_code == "daemon_unavailable":
        return report_outage(host, reason)
    with contextlib.suppress(OSError):
        _get_outage_marker(host).unlink()
    return ""


def _get_outage_marker(host: str) -> Path:
    return paths.get_state_dir() / "hosts" / f"{host}.outage"
