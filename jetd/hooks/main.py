"""`jetd hook HOST`: read one event from standard input, write at most one reply, and always exit 0.

A host starts this process for every prompt, so it only relays bytes. It imports the hook runtime, and gRPC with it,
only when the daemon does not reply.
"""

import os
import signal
import sys
import time

from jetd.hooks.relay import HookTimeout, relay_event
from jetd.limits import MAX_MESSAGE_BYTES

_INPUT_TIMEOUT_SECONDS = 2


def main(argv: list[str]) -> None:
    try:
        signal.signal(signal.SIGALRM, _raise_timeout)
        sys.stdout.buffer.write(_create_reply(argv[0] if argv else ""))
        sys.stdout.flush()
    finally:
        # Even for a bad argument: to a host, exit code 2 means "block the prompt".
        os._exit(0)


def _create_reply(host: str) -> bytes:
    payload = _read_payload() if host else b""
    started = time.monotonic()
    try:
        reply, is_unresponsive = relay_event(host, payload), False
    except TimeoutError:
        reply, is_unresponsive = None, True
    if reply is not None:
        return reply
    from jetd.hooks.fallback import create_reply_in_process

    return create_reply_in_process(host, payload, started, is_unresponsive=is_unresponsive)


def _read_payload() -> bytes:
    """Return standard input up to its end, or as much as arrived before it stalled or passed the size limit."""
    chunks, size = [], 0
    try:
        while size <= MAX_MESSAGE_BYTES:
            signal.alarm(_INPUT_TIMEOUT_SECONDS)
            if not (chunk := os.read(0, 2**20)):
                break
            chunks.append(chunk)
            size += len(chunk)
        signal.alarm(0)
    except HookTimeout:
        pass
    return b"".join(chunks)


def _raise_timeout(*_: object) -> None:
    raise HookTimeout("the hook timed out")
