"""Running a blocking call on a kept thread, so that its caller can stop waiting.

gRPC's own futures start a thread for each call, which doubles its cost. A ThreadPoolExecutor would keep the process
from exiting while a call is stuck, as a large one to a frozen daemon is even after its deadline.
"""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue

Outcome = SimpleQueue[bytes | Exception]
_Inbox = SimpleQueue[tuple[Callable[[], bytes], Outcome]]

_idle: list[_Inbox] = []
os.register_at_fork(after_in_child=_idle.clear)


def start(call: Callable[[], bytes]) -> Outcome:
    """The queue receives what the call returns or raises."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = _Inbox()
        threading.Thread(target=_serve, args=(inbox,), name="jetd-call", daemon=True).start()
    outcome = Outcome()
    inbox.put((call, outcome))
    return outcome


def _serve(inbox: _Inbox) -> None:
    while True:
        call, outcome = inbox.get()
        result: bytes | Exception
        try:
            result = call()
        except Exception as error:
            result = error
        _idle.append(inbox)
        outcome.put(result)
        # An idle thread must not keep a large request, or its channel, alive.
        del call, outcome, result
