"""The Prune and ReadResult calls: run the blocking logic in a thread, with the scorers on the event loop."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from jetd.cache import LRUCache
from jetd.daemon.review import WithheldTextLog
from jetd.daemon.screening import screen_content
from jetd.filter.prune.pruning import PruneContext, prune_content
from jetd.filter.prune.reading import read_result
from jetd.filter.prune.reduction import Backend
from jetd.filter.prune.selection import Ranking
from jetd.filter.prune.store import ResultStore
from jetd.route.pool import estimate_tokens
from jetd.scorers.onboard.scorer import OnboardScorer
from jetd.scorers.protocol import Scorer
from jetd.scorers.workers import split_deadline
from jetd.settings.reload import Settings
from jetd.v1 import jetd_pb2 as pb

# These threads mostly wait for the scorers, so they must not be the scorers' own.
_CONCURRENT_CALLS = 8
_REMEMBERED_DIRECTORIES = 256
# Each step leaves part of the remaining time for the next one.
_RANKING_TIME_RATIO = 0.5
_SCREENING_TIME_RATIO = 0.75


def create_paused_response(request: pb.PruneRequest) -> pb.PruneResponse:
    response = pb.PruneResponse(
        status="fail_open", screening="none", reason="jetd is paused", paused=True, action="screened"
    )
    if content := request.WhichOneof("content"):
        setattr(response, content, getattr(request, content))
    return response


def estimate_omitted_tokens(request: pb.PruneRequest, response: pb.PruneResponse) -> int:
    """Estimate the saving against the stock host, which would have cut the result at its own limit."""
    if not response.omitted:
        return 0
    stock = (request.text or request.json)[: request.host_max_chars or request.host_max_bytes or None]
    return max(estimate_tokens(stock) - estimate_tokens(response.text or response.json), 0)


class PruneHandler:
    def __init__(self, onboard: OnboardScorer, review: WithheldTextLog) -> None:
        self._onboard, self._review = onboard, review
        self._store = ResultStore()
        # The session that was routed last, by host and working directory.
        self._latest_sessions: LRUCache[tuple[str, str], str] = LRUCache(_REMEMBERED_DIRECTORIES)
        self._threads = ThreadPoolExecutor(_CONCURRENT_CALLS, "prune")

    def record_session(self, request: pb.RouteRequest) -> None:
        if request.session and request.cwd and request.task and not request.search:
            self._latest_sessions.put((request.host, request.cwd), request.session)

    def get_session(self, request: pb.PruneRequest) -> str:
        """Return the request's session. An MCP server is not told it, so it defaults to the directory's latest."""
        return request.session or self._latest_sessions.get((request.host, request.cwd)) or ""

    async def prune_content(
        self, request: pb.PruneRequest, task: str, settings: Settings, provider: Scorer | None, deadline: float
    ) -> pb.PruneResponse:
        backend = await self._create_backend(request.wait_for_models, settings, provider, deadline)
        context = PruneContext(backend, self._store, settings.prune_max_chars, settings.trusted_sources, task)
        return await self._run_in_thread(lambda: prune_content(request, context))

    async def read_result(
        self, request: pb.ReadResultRequest, settings: Settings, provider: Scorer | None, deadline: float
    ) -> pb.ReadResultResponse:
        backend = await self._create_backend(request.wait_for_models, settings, provider, deadline)
        return await self._run_in_thread(lambda: read_result(request, self._store, backend))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _run_in_thread[T](self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    async def _create_backend(
        self, wait_for_models: bool, settings: Settings, provider: Scorer | None, deadline: float
    ) -> Backend:
        """Ranking is always onboard, so neither the query nor the task leaves the machine."""
        loop, onboard = asyncio.get_running_loop(), self._onboard

        async def extend_deadline(waiting: Coroutine[Any, Any, None]) -> None:
            nonlocal deadline
            started = time.monotonic()
            await waiting
            deadline += time.monotonic() - started

        async def screen(request: pb.ScreenRequest) -> pb.ScreenResponse:
            is_private = request.private or (request.tool_output and not settings.share_tool_output)
            step_deadline = split_deadline(deadline, _SCREENING_TIME_RATIO)
            scorer = None if is_private else provider
            return await screen_content(request, onboard, scorer, step_deadline, self._review, settings.trusted_sources)

        async def rank(query: str, texts: list[str]) -> Ranking | None:
            if wait_for_models:
                await extend_deadline(onboard.wait_for_filter(query, texts[:1]))
            return await onboard.rank_texts(query, texts, split_deadline(deadline, _RANKING_TIME_RATIO))

        if wait_for_models:
            await extend_deadline(onboard.wait_for_screen())
        return Backend(
            lambda request: asyncio.run_coroutine_threadsafe(screen(request), loop).result(),
            lambda query, texts: asyncio.run_coroutine_threadsafe(rank(query, texts), loop).result(),
            has_detector=onboard.is_detector_ready(),
        )
