"""Counts per host, for `jetd stats`. They hold no prompt, passage or key."""

import asyncio
import logging
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from jetd import paths
from jetd.daemon.clock import now
from jetd.errors import JetdError
from jetd.files import read_state_file, write_state_file
from jetd.v1 import jetd_pb2 as pb

_NO_HOST = "direct"
_MAX_HOSTS = 64
_TIMED_CALLS = 500
_SAVE_AFTER_SECONDS = 10

log = logging.getLogger(__name__)


class _StoredUsage(NamedTuple):
    """Each field is by host."""

    last_calls: dict[str, str]
    counts: dict[str, dict[str, int]]
    milliseconds: dict[str, list[float]]


def _summarise(counts: Mapping[str, int], milliseconds: Iterable[float]) -> pb.HostStats:
    times = sorted(milliseconds)
    return pb.HostStats(p50_ms=times[len(times) // 2], p99_ms=times[len(times) * 99 // 100], **counts)


def _read(file: Path) -> _StoredUsage:
    record = read_state_file(file)
    stored = _StoredUsage(*(record.get(name, {}) for name in _StoredUsage._fields))
    try:
        # Whatever these messages take is safe to count on from.
        for host in pb.StatusResponse(last_calls=stored.last_calls).last_calls:
            _summarise(stored.counts[host], stored.milliseconds[host])
    except TypeError, ValueError, LookupError, AttributeError:
        raise JetdError(f"cannot read {file}: its counts are damaged") from None
    return stored


class UsageCounters:
    def __init__(self) -> None:
        self._file = paths.get_state_dir() / "usage.json"
        self.error: str | None = None
        try:
            stored = _read(self._file)
        except JetdError as error:
            stored, self.error = (
                _StoredUsage({}, {}, {}),
                f"{error}; counts are not saved until it is repaired or deleted",
            )
        self.last_calls = stored.last_calls
        self._counts = defaultdict[str, Counter[str]](Counter)
        self._milliseconds = defaultdict[str, deque[float]](lambda: deque(maxlen=_TIMED_CALLS))
        for host in self.last_calls:
            self._counts[host].update(stored.counts[host])
            self._milliseconds[host].extend(stored.milliseconds[host])
        self._pending_save: asyncio.TimerHandle | None = None

    def count(self, host: str, seconds: float, **counts: int) -> None:
        host = host or _NO_HOST
        if host not in self.last_calls and len(self.last_calls) >= _MAX_HOSTS:
            host = "other"
        self.last_calls[host] = now()
        self._counts[host].update(counts, calls=1)
        self._milliseconds[host].append(round(seconds * 1000, 2))
        if self._pending_save is None:
            self._pending_save = asyncio.get_running_loop().call_later(_SAVE_AFTER_SECONDS, self.save)

    def report(self) -> pb.StatsResponse:
        hosts = {host: _summarise(counts, self._milliseconds[host]) for host, counts in self._counts.items()}
        return pb.StatsResponse(hosts=hosts)

    def save(self) -> None:
        if self._pending_save is None or self.error:
            return
        self._pending_save.cancel()
        self._pending_save = None
        milliseconds = {host: list(times) for host, times in self._milliseconds.items()}
        record = {"last_calls": self.last_calls, "counts": self._counts, "milliseconds": milliseconds}
        try:
            write_state_file(self._file, record)
        except OSError as error:
            log.warning("cannot save the usage counts: %s", error)
