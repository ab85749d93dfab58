"""The time, as the daemon's records give it."""

import time
from datetime import datetime
from functools import lru_cache


def now() -> str:
    return _format(int(time.time()))


@lru_cache(maxsize=1)
def _format(second: int) -> str:
    """Finding the time zone is slow, and each Route call asks three times."""
    return datetime.fromtimestamp(second).astimezone().isoformat()
