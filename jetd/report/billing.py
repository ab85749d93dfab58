"""Price requests in uncached input tokens, as they were and as they would have been at another size."""

from jetd.report.events import Request
from jetd.route.costs import CACHE_READ_PRICE, CACHE_WRITE_PRICE

# A request that reads this share of the previous one from the cache found that prefix there.
_HIT_SHARE = 0.5
_FIRST_HIT_SHARE = 0.9
# The shortest prefix that providers cache.
_MIN_CACHED_TOKENS = 1024


def compute_input_cost(request: Request) -> float:
    """Price every token that is not read from the cache as a write, because most providers report no writes."""
    return CACHE_READ_PRICE * request.cache_read + CACHE_WRITE_PRICE * (request.uncached + request.cache_write)


class CarriedTokens:
    """Price a number of tokens that each request of one history carries: written once, then read while cached."""

    def __init__(self) -> None:
        self.tokens = 0.0
        self._cached_tokens = 0.0

    def clear(self) -> None:
        self.tokens = 0
        self.evict()

    def evict(self) -> None:
        self._cached_tokens = 0

    def charge_request(self, *, is_hit: bool, is_first: bool = False) -> float:
        """Return the tokens' cost in the next request. A first request can hit what another session wrote."""
        cached = (self.tokens if is_first else min(self._cached_tokens, self.tokens)) if is_hit else 0
        self._cached_tokens = self.tokens
        return CACHE_READ_PRICE * cached + CACHE_WRITE_PRICE * (self.tokens - cached)


def is_cache_hit(request: Request, previous_input: int) -> bool:
    if previous_input:
        return request.cache_read > _HIT_SHARE * min(previous_input, request.input)
    return request.cache_read > _FIRST_HIT_SHARE * request.input


def is_prefix_hit(request: Request) -> bool:
    """Return whether the tools and the system prompt were cached, as they stay through a compaction."""
    return request.cache_read >= _MIN_CACHED_TOKENS
