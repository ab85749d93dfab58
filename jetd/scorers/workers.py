"""The threads that keep model work off the event loop, and Route ahead of everything else."""

import asyncio
import math
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

_AVAILABLE_CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
# More threads than this gain little on models so small, and each keeps buffers of its own.
CORES = min(_AVAILABLE_CORES, 4)
# After this long a thread goes back to the shared queue, so that other calls get their turn.
_TURN_S = 0.03


def _lower_priority() -> None:
    # Only Linux gives each thread a nice value of its own.
    if sys.platform == "linux":
        thread = threading.get_native_id()
        os.setpriority(os.PRIO_PROCESS, thread, os.getpriority(os.PRIO_PROCESS, thread) + 5)


# The spare thread keeps a core busy while another waits for the GIL.
_urgent = ThreadPoolExecutor(CORES + 1, "urgent")
_bulk = ThreadPoolExecutor(CORES, "bulk", _lower_priority)


async def run_urgent[*Arguments, Result](work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """For the few milliseconds that a Route call waits on."""
    return await asyncio.get_running_loop().run_in_executor(_urgent, work, *arguments)


async def run_bulk[*Arguments, Result](work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """For indexing, Filter and Screen.

    The queue is shared, so submit pieces of tens of milliseconds, at most CORES of them at a time.
    """
    return await asyncio.get_running_loop().run_in_executor(_bulk, work, *arguments)


def split_deadline(deadline: float, share: float) -> float:
    """The deadline of a step that may use this share of the time left."""
    now = time.monotonic()
    return now + (deadline - now) * share


async def map_until_deadline[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], deadline: float = math.inf, threads: int = CORES
) -> list[Result]:
    """The results in order, for as many of the first items as could start before the deadline."""
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}

    def take_turn() -> None:
        end = min(time.monotonic() + _TURN_S, deadline)
        while time.monotonic() < end:
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            results[index] = work(item)

    async def keep_working() -> None:
        while waiting and time.monotonic() < deadline:
            await run_bulk(take_turn)

    await asyncio.gather(*(keep_working() for _ in range(min(threads, len(items)))))
    return [results[index] for index in range(len(results))]
