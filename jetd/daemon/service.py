"""The methods of jetd.v1.JetdService."""

import asyncio
import logging
import os
import time
import traceback
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import grpc
from packaging.version import InvalidVersion, Version

from jetd import __version__, paths
from jetd.cache import LRUCache
from jetd.client.connection import STATUS_CODES, VERSION_HEADER
from jetd.daemon.choices import ChoicesFile
from jetd.daemon.explanations import ExplanationLog
from jetd.daemon.filtering import filter_passages
from jetd.daemon.logs import log_decision
from jetd.daemon.pauses import PausedProjects
from jetd.daemon.providers import ProviderCache
from jetd.daemon.pruning import PruneHandler, create_paused_response, estimate_omitted_tokens
from jetd.daemon.review import WithheldTextLog
from jetd.daemon.routing import RouteHandler, check_request
from jetd.daemon.screening import screen_content
from jetd.daemon.usage import UsageCounters
from jetd.errors import JetdError
from jetd.heap import release_freed_memory
from jetd.route.pool import estimate_tokens
from jetd.scorers.onboard.scorer import OnboardScorer
from jetd.screen.response import LOCAL_ONLY
from jetd.settings.reload import LiveSettings
from jetd.v1 import jetd_pb2 as pb
from jetd.v1.jetd_pb2_grpc import JetdServiceServicer

Context = grpc.aio.ServicerContext[Any, Any]

# Leaves time for the response to travel back before the caller's own deadline.
_RETURN_TRIP_SECONDS = 0.05
_IDLE_AFTER_SECONDS = 1
# ReadResult returns what an earlier call had no time for, so a short `filter_timeout_ms` must not stall it too.
_MIN_READ_TIMEOUT_MS = 10_000
_NOTIFIED_CONVERSATIONS = 1000

log = logging.getLogger(__name__)


def _is_newer(version: str) -> bool:
    try:
        return Version(version) > Version(__version__)
    except InvalidVersion:
        return False


def _rpc[Request, Response](
    method: Callable[[Service, Request, Context], Awaitable[Response]],
) -> Callable[[Service, Request, Context], Coroutine[Any, Any, Response]]:
    """Shut down for a newer client, and turn errors into status codes."""

    async def guarded(self: Service, request: Request, context: Context) -> Response:
        for key, version in context.invocation_metadata() or ():
            if key == VERSION_HEADER and version != __version__ and _is_newer(str(version)):
                self.shut_down_for_upgrade()
                await context.abort(grpc.StatusCode.UNAVAILABLE, "shutting down for a newer jetd")
        try:
            return await method(self, request, context)
        except JetdError as error:
            code = STATUS_CODES.get(type(error), grpc.StatusCode.FAILED_PRECONDITION)
            await context.abort(code, str(error))
        except Exception as error:
            # The error's own message might quote the request.
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("%s failed with %s\n%s", method.__name__, type(error).__name__, frames)
            await context.abort(grpc.StatusCode.INTERNAL, f"{type(error).__name__}; see daemon.log")
        finally:
            self.schedule_memory_release()

    return guarded


def _compute_deadline(timeout_ms: int, context: Context) -> float:
    seconds = timeout_ms / 1000
    if (remaining := context.time_remaining()) is not None:
        seconds = min(seconds, remaining - _RETURN_TRIP_SECONDS)
    return time.monotonic() + seconds


class Service(JetdServiceServicer):
    def __init__(self, shut_down_for_upgrade: Callable[[], None]) -> None:
        self.shut_down_for_upgrade = shut_down_for_upgrade
        self._started = time.monotonic()
        self._settings = LiveSettings()
        self._onboard = OnboardScorer(paths.get_cache_dir(), self._settings.current.model_dir)
        self._onboard.start()
        self._providers = ProviderCache()
        self._routing = RouteHandler(self._onboard)
        self._choices = ChoicesFile()
        self._pauses = PausedProjects(self._choices)
        self._review = WithheldTextLog(self._choices)
        self._pruning = PruneHandler(self._onboard, self._review)
        self._usage = UsageCounters()
        self._explanations = ExplanationLog(self._routing.conversations)
        self._reported_errors: LRUCache[tuple[str, str], str] = LRUCache(_NOTIFIED_CONVERSATIONS)
        self._memory_release: asyncio.TimerHandle | None = None

    def schedule_memory_release(self) -> None:
        if self._memory_release:
            self._memory_release.cancel()
        self._memory_release = asyncio.get_running_loop().call_later(_IDLE_AFTER_SECONDS, release_freed_memory)

    async def close(self) -> None:
        self._usage.save()
        self._settings.close()
        self._routing.close()
        self._pruning.close()
        self._onboard.close()
        await self._providers.close()

    @_rpc
    async def Route(self, request: pb.RouteRequest, context: Context) -> pb.RouteResponse:
        started, settings = time.monotonic(), self._settings.current
        check_request(request)
        if request.dry_run:
            request.ClearField("session")
            deadline = _compute_deadline(settings.route_timeout_ms, context)
            return (await self._routing.route(request, settings, None, deadline)).response
        # What the agent asks for itself still works in a pause: its host may list no skills of its own.
        is_asked_for = request.search or bool(request.called and not request.HasField("context"))
        if request.host and not is_asked_for and self._pauses.is_paused(request.cwd):
            self._usage.count(request.host, time.monotonic() - started)
            return await self._routing.respond_paused(request, settings)
        provider = None if request.private else self._providers.get_scorer(settings)
        deadline = _compute_deadline(settings.route_timeout_ms, context)
        decision = await self._routing.route(request, settings, provider, deadline)
        response = decision.response
        self._explanations.record(request, decision)
        self._pruning.record_session(request)
        self._add_notices(request, response)
        self._usage.count(
            request.host,
            time.monotonic() - started,
            degraded=int(response.status != "ok"),
            tokens_kept_out=0 if response.keep_all_tools or is_asked_for else response.tokens_saved,
            opened=len(response.opened),
            misses=int(request.search) + list(decision.causes.values()).count("called"),
        )
        if settings.log_scores:
            # Once the response is on its way.
            asyncio.get_running_loop().call_soon(log_decision, request.host, decision)
        return response

    def _add_notices(self, request: pb.RouteRequest, response: pb.RouteResponse) -> None:
        """Tell the user in the host, once in each conversation, that the settings file is not in force."""
        error, key = self._settings.error, (request.host, request.session)
        if error and response.HasField("delivery") and not request.search and self._reported_errors.get(key) != error:
            self._reported_errors.put(key, error)
            response.delivery.notice = f"jetd: {error} {response.delivery.notice}".strip()

    @_rpc
    async def Filter(self, request: pb.FilterRequest, context: Context) -> pb.FilterResponse:
        started, settings = time.monotonic(), self._settings.current
        provider = None if request.private else self._providers.get_scorer(settings)
        deadline = _compute_deadline(settings.filter_timeout_ms, context)
        response = await filter_passages(request, self._onboard, provider, deadline, self._review)
        selected = set(response.selected_ids)
        self._usage.count(
            request.host,
            time.monotonic() - started,
            degraded=int(response.screening == LOCAL_ONLY),
            tokens_kept_out=sum(
                estimate_tokens(passage.text) for passage in request.candidates if passage.id not in selected
            ),
            withheld=len(response.dropped_injection_ids),
        )
        return response

    @_rpc
    async def Screen(self, request: pb.ScreenRequest, context: Context) -> pb.ScreenResponse:
        started, settings = time.monotonic(), self._settings.current
        if request.host and self._pauses.is_paused(request.cwd):
            response = pb.ScreenResponse(status="fail_open", screening="none", reason="jetd is paused", paused=True)
            if content := request.WhichOneof("content"):
                setattr(response, content, getattr(request, content))
        else:
            is_private = request.private or (request.tool_output and not settings.share_tool_output)
            provider = None if is_private else self._providers.get_scorer(settings)
            deadline = _compute_deadline(settings.filter_timeout_ms, context)
            response = await screen_content(
                request, self._onboard, provider, deadline, self._review, settings.trusted_sources
            )
        self._usage.count(
            request.host,
            time.monotonic() - started,
            degraded=int(response.screening == LOCAL_ONLY),
            withheld=len(response.withheld),
        )
        return response

    @_rpc
    async def Prune(self, request: pb.PruneRequest, context: Context) -> pb.PruneResponse:
        started, settings = time.monotonic(), self._settings.current
        if request.host and self._pauses.is_paused(request.cwd):
            response = create_paused_response(request)
        else:
            task = self._routing.get_task(request.host, self._pruning.get_session(request)).text
            provider, deadline = (
                self._providers.get_scorer(settings),
                _compute_deadline(settings.filter_timeout_ms, context),
            )
            response = await self._pruning.prune_content(request, task, settings, provider, deadline)
        self._usage.count(
            request.host,
            time.monotonic() - started,
            degraded=int(response.screening == LOCAL_ONLY),
            tokens_kept_out=estimate_omitted_tokens(request, response),
            withheld=len(response.withheld),
        )
        return response

    @_rpc
    async def ReadResult(self, request: pb.ReadResultRequest, context: Context) -> pb.ReadResultResponse:
        started, settings = time.monotonic(), self._settings.current
        deadline = _compute_deadline(max(settings.filter_timeout_ms, _MIN_READ_TIMEOUT_MS), context)
        response = await self._pruning.read_result(request, settings, self._providers.get_scorer(settings), deadline)
        self._usage.count(request.host, time.monotonic() - started, degraded=int(response.status != "ok"), misses=1)
        return response

    @_rpc
    async def Status(self, request: pb.StatusRequest, context: Context) -> pb.StatusResponse:
        warnings = [
            *self._settings.warnings,
            *self._routing.pools.skills.list_warnings(),
            self._choices.error,
            self._usage.error,
        ]
        return pb.StatusResponse(
            pid=os.getpid(),
            version=__version__,
            socket=str(paths.get_socket_file()),
            uptime_s=round(time.monotonic() - self._started, 1),
            provider=self._settings.current.provider,
            models=self._onboard.get_model_states(),
            settings=self._settings.describe(),
            settings_error=self._settings.error,
            last_calls=self._usage.last_calls,
            paused=sorted(self._pauses.paused),
            warnings=filter(None, warnings),
        )

    @_rpc
    async def Stats(self, request: pb.StatsRequest, context: Context) -> pb.StatsResponse:
        return self._usage.report()

    @_rpc
    async def Why(self, request: pb.WhyRequest, context: Context) -> pb.WhyResponse:
        return self._explanations.explain(request)

    @_rpc
    async def Withheld(self, request: pb.WithheldRequest, context: Context) -> pb.WithheldResponse:
        return pb.WithheldResponse(texts=self._review.list_texts())

    @_rpc
    async def Allow(self, request: pb.AllowRequest, context: Context) -> pb.AllowResponse:
        (self._review.allowlist.remove_text if request.revoke else self._review.allow_text)(request.id)
        return pb.AllowResponse()

    @_rpc
    async def Pause(self, request: pb.PauseRequest, context: Context) -> pb.PauseResponse:
        (self._pauses.resume_project if request.resume else self._pauses.pause_project)(request.project)
        return pb.PauseResponse(paused=sorted(self._pauses.paused))
