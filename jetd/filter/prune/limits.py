"""The size limits of one output."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class SizeLimit:
    max_chars: float = math.inf
    max_bytes: float = math.inf

    def restrict(self, max_chars: float = 0, max_bytes: float = 0) -> SizeLimit:
        """Return the stricter of each limit. An argument of 0 means no limit."""
        return SizeLimit(min(self.max_chars, max_chars or math.inf), min(self.max_bytes, max_bytes or math.inf))

    def get_fill_ratio(self, text: str) -> float:
        """Return the size of `text` over the limit, which is at most 1 if it fits."""
        byte_count = len(text.encode()) if math.isfinite(self.max_bytes) else 0
        return max(len(text) / self.max_chars, byte_count / self.max_bytes)

    def estimate_chars(self, text: str) -> float:
        """Return how many characters like those of `text` fit."""
        sample = text[:: len(text) // 1000 + 1] or " "
        return min(self.max_chars, self.max_bytes * len(sample) / len(sample.encode()))
