"""Keeps a dead provider from costing every call its whole deadline."""

import math
import time

from jetd.scorers.remote.failure import ProviderFailure

_FAILED_CALLS_TO_OPEN = 3
_FIRST_COOLDOWN_SECONDS = 5
_LONGEST_COOLDOWN_SECONDS = 30
_TRIAL_TIMEOUT_SECONDS = 0.5


class CircuitBreaker:
    def __init__(self) -> None:
        self._failed_calls = 0
        self._last_code = ""
        self._open_until = 0.0

    def admit(self) -> float:
        """Return the longest that the caller should wait, in seconds. Raise ProviderFailure while open."""
        now = time.monotonic()
        if now < self._open_until:
            seconds = math.ceil(self._open_until - now)
            raise ProviderFailure(
                "breaker_open", f"after {self._last_code}, the provider is left alone for {seconds} s"
            )
        if self._failed_calls < _FAILED_CALLS_TO_OPEN:
            return math.inf
        # One call tries again. If the provider may still hang, its request goes on without the caller.
        self._open_until = now + self._cooldown
        return _TRIAL_TIMEOUT_SECONDS if self._last_code == "timeout" else math.inf

    def record_success(self) -> None:
        self._failed_calls, self._open_until = 0, 0.0

    def record_failure(self, failure: ProviderFailure) -> None:
        self._failed_calls += 1
        self._last_code = failure.code
        self._open_until = max(self._open_until, time.monotonic() + max(self._cooldown, failure.retry_after))

    @property
    def _cooldown(self) -> float:
        if self._failed_calls < _FAILED_CALLS_TO_OPEN:
            return 0
        return min(
            _FIRST_COOLDOWN_SECONDS * (1 + self._failed_calls - _FAILED_CALLS_TO_OPEN), _LONGEST_COOLDOWN_SECONDS
        )
