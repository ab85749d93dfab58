"""The one pooled HTTP client: deadlines, retries, and what each status means."""

import asyncio
import contextlib
import email.utils
import re
import time
from collections.abc import Callable, Mapping

import httpx
import tenacity

from jetd import __version__
from jetd.scorers.remote.endpoint import Endpoint
from jetd.scorers.remote.failure import ProviderFailure
from jetd.scorers.remote.protocols.base import ProviderProtocol

_ATTEMPTS = 3
_MAX_REPLY_BYTES = 2**20
_LONGEST_RETRY_AFTER_SECONDS = 300
# Enough for 480 full-length Chinese passages at once, and a Route call beside them.
_LIMITS = httpx.Limits(max_connections=64, max_keepalive_connections=24, keepalive_expiry=60)
_TOO_LARGE = re.compile(rb"max_tokens_exceeded|context[ _](?:length|size|window)|too many tokens", re.IGNORECASE)
_CODES = {402: "credits_exhausted", 429: "rate_limited", 529: "overloaded"}
_BACKOFF = tenacity.wait_exponential(multiplier=0.1) + tenacity.wait_random(0, 0.05)


class Transport:
    def __init__(self, stub: httpx.AsyncBaseTransport | None = None) -> None:
        """Load the certificates, which takes tens of milliseconds."""
        try:
            # Plain HTTP goes straight to its host: a proxy named in the environment could read the key. So does
            # loopback, which a proxy would take for its own.
            direct = stub or httpx.AsyncHTTPTransport(limits=_LIMITS)
            self._client = httpx.AsyncClient(
                # An uncompressed reply cannot be larger than it looks.
                headers={"user-agent": f"jetd/{__version__}", "accept-encoding": "identity"},
                follow_redirects=False,
                timeout=None,
                limits=_LIMITS,
                transport=stub,
                mounts=dict.fromkeys(("http://", "all://localhost", "all://127.0.0.1", "all://[::1]"), direct),
            )
        except ImportError, OSError, ValueError, httpx.InvalidURL:
            raise ProviderFailure("network", "the daemon's proxy or certificate variables are unusable") from None

    async def post(self, protocol: ProviderProtocol, body: bytes, deadline: float) -> bytes:
        """Return the body of a successful reply, or raise ProviderFailure, by the deadline."""
        seconds = deadline - time.monotonic()
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, ProviderFailure) and error.is_retryable),
            wait=_compute_delay,
            stop=tenacity.stop_after_attempt(_ATTEMPTS) | tenacity.stop_before_delay(seconds),
            reraise=True,
        )
        try:
            async with asyncio.timeout(seconds):
                return await retrying(self._post_once, protocol, body)
        except TimeoutError:
            raise ProviderFailure("timeout") from None

    async def _post_once(self, protocol: ProviderProtocol, body: bytes) -> bytes:
        content = bytearray()
        try:
            async with self._client.stream(
                "POST", protocol.url, content=body, headers=protocol.build_headers()
            ) as reply:
                async for piece in reply.aiter_raw():
                    content += piece
                    if len(content) > _MAX_REPLY_BYTES:
                        raise ProviderFailure("response_too_large")
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            description = f"the connection to the provider failed ({type(error).__name__})"
            raise ProviderFailure("network", description, is_retryable=True) from None
        if not reply.is_success:
            raise _create_failure(protocol.endpoint, reply, bytes(content))
        return bytes(content)

    async def close(self) -> None:
        await self._client.aclose()


def _compute_delay(attempt: tenacity.RetryCallState) -> float:
    error = attempt.outcome.exception() if attempt.outcome else None
    return max(_BACKOFF(attempt), error.retry_after if isinstance(error, ProviderFailure) else 0)


def _create_failure(endpoint: Endpoint, reply: httpx.Response, content: bytes) -> ProviderFailure:
    status = reply.status_code
    if status == 413 or (status in (400, 422) and _TOO_LARGE.search(content)):
        return ProviderFailure("state_too_large")
    if status in (401, 403):
        if endpoint.key_to_send:
            return ProviderFailure("auth_failed")
        return ProviderFailure("insecure_url" if endpoint.api_key else "no_key")
    code = _CODES.get(status)
    description = "the provider redirects, which is never followed" if 300 <= status < 400 else "the request failed"
    return ProviderFailure(
        code or f"http_{status}",
        "" if code else description,
        is_retryable=status in (408, 429) or status >= 500,
        retry_after=parse_retry_after(reply.headers),
        reply=content,
    )


def parse_retry_after(headers: Mapping[str, str]) -> float:
    """Return seconds; 0 if the provider names no time."""
    readers: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for read in readers:
        with contextlib.suppress(KeyError, ValueError, OverflowError):
            if (seconds := read()) >= 0:
                return min(seconds, _LONGEST_RETRY_AFTER_SECONDS)
    return 0
