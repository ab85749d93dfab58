"""Handle an event in the hook's own process, when the daemon is down, unresponsive or of another version.

The client then starts, replaces or upgrades the daemon, or responds without it.
"""

import contextlib
import signal
import sys
import time

from jetd.errors import BadInput
from jetd.hooks.failures import create_failure_outcome
from jetd.hooks.protocol import Event, HookProtocol, Outcome
from jetd.hooks.relay import HookTimeout, get_environment
from jetd.hooks.replies import encode_reply, read_event
from jetd.hosts import list_hosts, load_hook_protocol

# What is left when the daemon has used up the timeout. A host that stops waiting uses the raw result.
_MIN_TIMEOUT_SECONDS = 0.3
_REPLY_SECONDS = 2


def create_reply_in_process(host: str, payload: bytes, started: float, *, is_unresponsive: bool) -> bytes:
    """Return the reply to `payload`. `started` is the monotonic time at which the event's timeout began."""
    if (protocol := load_hook_protocol(host)) is None:
        _print_error(f"hook needs a host: {', '.join(filter(load_hook_protocol, list_hosts()))}")
        return b""
    try:
        event = read_event(protocol, payload, get_environment())
    except BadInput as error:
        _print_error(str(error))
        return b""
    if event is None:
        return b""
    deadline = max(started + event.timeout, time.monotonic() + _MIN_TIMEOUT_SECONDS)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), _MIN_TIMEOUT_SECONDS))
        outcome = _handle_event(protocol, event, deadline, is_unresponsive)
    except (Exception, HookTimeout) as error:
        signal.alarm(_REPLY_SECONDS)
        outcome = create_failure_outcome(protocol, event, error)
    signal.alarm(0)
    return encode_reply(protocol, event, outcome)


def _handle_event(protocol: HookProtocol, event: Event, deadline: float, is_unresponsive: bool) -> Outcome:
    # Imported here, so that a failure to load gRPC is reported like any other.
    from jetd.client import Client
    from jetd.client.launcher import HOST_START_SECONDS
    from jetd.hooks.events import EventHandler

    client = Client(start_timeout=HOST_START_SECONDS)
    if is_unresponsive:
        # Otherwise the client would wait for the daemon a second time.
        with contextlib.suppress(OSError):
            client.connection.launcher.frozen_marker.touch(exist_ok=False)
    handler = EventHandler(client, protocol, event, deadline)
    outcome = handler.handle_event()
    handler.save_state()
    return outcome


def _print_error(message: str) -> None:
    print(f"jetd: {message}", file=sys.stderr, flush=True)
