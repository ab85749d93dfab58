"""The synchronous client."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

from google.protobuf.message import Message

from jetd.cache import LRUCache
from jetd.client.connection import Connection
from jetd.client.launcher import DEFAULT_COMMAND
from jetd.client.options import FilterOptions, PruneOptions, ReadResultOptions, RouteOptions, ScreenOptions
from jetd.client.pools import PreparedPool, PreparedPoolCache
from jetd.errors import BadInput, DaemonUnavailable, JetdError, UnknownPool
from jetd.messages import dump_json, to_message
from jetd.route.rows import get_capability_id
from jetd.v1 import jetd_pb2 as pb

if TYPE_CHECKING:
    from jetd.client.results import ScreenedResult

_Response = TypeVar("_Response", bound=Message)

DAEMON_UNAVAILABLE = "daemon_unavailable"
_REMEMBERED_SESSIONS = 1000
_NO_JSON: Any = object()


class Client:
    """Safe to share between threads.

    `route`, `filter` and `screen` raise BadInput, and `route` raises ScoringFailed under `on_failure = stop`.
    Any other failure is an answer whose `status` and `reason` say what happened.
    """

    def __init__(
        self,
        *,
        host: str = "",
        wait_for_models: bool = False,
        autostart: bool = True,
        start_timeout: float = 10,
        command: Sequence[str] = DEFAULT_COMMAND,
        run_dir: Path | None = None,
    ) -> None:
        """`command` and `run_dir` say where jetd is, for a client that lives in another environment."""
        self._defaults: dict[str, Any] = {"host": host, "wait_for_models": wait_for_models}
        # Whoever waits for models would rather wait for a busy daemon too.
        health_check_timeout = 2.0 if wait_for_models else 0.9
        self.connection = Connection(run_dir, command, start_timeout if autostart else None, health_check_timeout)
        self._pools = PreparedPoolCache()
        self._open_sets: LRUCache[tuple[str, str], list[str]] = LRUCache(_REMEMBERED_SESSIONS)

    def route(self, task: str, **options: Unpack[RouteOptions]) -> pb.RouteResponse:
        """Open the tools and skills that a task needs."""
        request = to_message(pb.RouteRequest, {**self._defaults, **options, "task": task, "pool": None})
        if request.cwd:
            request.cwd = str(Path(request.cwd).absolute())
        if request.skill_dirs:
            # Path.expanduser would raise on the name of an unknown user.
            directories = map(os.path.expanduser, request.skill_dirs)
            request.skill_dirs[:] = [str(Path(directory).absolute()) for directory in directories]
        session = (request.host, request.session)
        if request.session or request.open:
            request.open[:] = dict.fromkeys([*(self._open_sets.get(session) or ()), *request.open])
        rows = options.get("pool")
        pool = None if rows is None else self._pools.prepare(rows)
        try:
            response = self._route_in(pool, request, options.get("timeout"))
        except DaemonUnavailable as error:
            response = _build_fallback_response(request, pool, str(error))
        if request.session:
            self._open_sets.put(session, list(response.open))
        return response

    def _route_in(self, pool: PreparedPool | None, request: pb.RouteRequest, timeout: float | None) -> pb.RouteResponse:
        if pool is None:
            return self.call(request, pb.RouteResponse, timeout)
        if not request.HasField("discover_skills"):
            # On the wire, an empty pool looks like no pool.
            request.discover_skills = bool(request.host)
        if pool.hash:
            request.pool_hash = pool.hash
            try:
                return self.call(request, pb.RouteResponse, timeout)
            except UnknownPool:
                request.pool_hash = ""
        request.pool.extend(pool.capabilities)
        response = self.call(request, pb.RouteResponse, timeout)
        pool.hash = response.pool_hash
        return response

    def filter(
        self,
        query: str,
        candidates: Sequence[Mapping[str, Any] | pb.Candidate],
        **options: Unpack[FilterOptions],
    ) -> pb.FilterResponse:
        """Keep the passages worth reading, and drop those that try to steer the agent."""
        fields = {**self._defaults, **options, "query": query, "candidates": candidates}
        request = to_message(pb.FilterRequest, fields)
        try:
            return self.call(request, pb.FilterResponse, options.get("timeout"))
        except DaemonUnavailable as error:
            from jetd.filter.pipeline import respond_locally

            response = respond_locally(request, str(error))
            response.failure_code = DAEMON_UNAVAILABLE
            return response

    def screen(
        self, text: str | None = None, *, json: Any = _NO_JSON, **options: Unpack[ScreenOptions]
    ) -> pb.ScreenResponse:
        """Cut text that tries to steer the agent out of a text, or out of any JSON value."""
        return self._send_screen(screen_request(text, json, **{**self._defaults, **options}), options.get("timeout"))

    def screen_result(self, result: Any, **options: Unpack[ScreenOptions]) -> ScreenedResult:
        """Screen a tool result of any size and depth in about `timeout` seconds. No content or outage raises."""
        from jetd.client.results import screen_result

        request = screen_request(json=[], **{**self._defaults, **options})
        return screen_result(self._send_screen, result, request, options.get("timeout"))

    def _send_screen(self, request: pb.ScreenRequest, timeout: float | None) -> pb.ScreenResponse:
        try:
            return self.call(request, pb.ScreenResponse, timeout)
        except DaemonUnavailable as error:
            from jetd.screen.response import respond_locally

            response = respond_locally(request, str(error))
            response.failure_code = DAEMON_UNAVAILABLE
            return response

    def prune(
        self, query: str = "", text: str | None = None, *, json: Any = _NO_JSON, **options: Unpack[PruneOptions]
    ) -> pb.PruneResponse:
        """Screen a text or a JSON value and, if it is large, keep the parts that `query` needs.

        With `tool`, no content raises BadInput: a result that Prune refuses is handled by `screen_result`.
        """
        fields = {**self._defaults, **options, "query": query}
        try:
            return self._send_prune(_build_request(pb.PruneRequest, text, json, fields), options.get("timeout"))
        except BadInput:
            if not options.get("tool") or (text is None and json is _NO_JSON):
                raise
        from jetd.client.oversized import screen_refused_result

        request = _build_request(pb.PruneRequest, "", _NO_JSON, fields)
        return screen_refused_result(
            self, request, json if text is None else text, text is None, options.get("timeout")
        )

    def _send_prune(self, request: pb.PruneRequest, timeout: float | None) -> pb.PruneResponse:
        try:
            return self.call(request, pb.PruneResponse, timeout)
        except DaemonUnavailable as error:
            from jetd.filter.prune.fallback import prune_locally

            response = prune_locally(request, str(error))
            response.failure_code = DAEMON_UNAVAILABLE
            return response

    def read_result(
        self, result_id: str, query: str | None = None, offset: int | None = None, **options: Unpack[ReadResultOptions]
    ) -> pb.ReadResultResponse:
        """Return more of a pruned result: the parts that match `query`, or the page at `offset`."""
        fields = {**self._defaults, **options, "result_id": result_id, "query": query, "offset": offset}
        try:
            return self.call(to_message(pb.ReadResultRequest, fields), pb.ReadResultResponse, options.get("timeout"))
        except DaemonUnavailable as error:
            from jetd.filter.prune.reading import report_lost_result

            return report_lost_result(DAEMON_UNAVAILABLE, str(error))

    def status(self) -> pb.StatusResponse:
        """Raises DaemonUnavailable."""
        return self.call(pb.StatusRequest(), pb.StatusResponse)

    def warm_up(self) -> None:
        """Start the daemon, so that its models load before the first call, which reports any failure."""
        with contextlib.suppress(JetdError):
            self.status()

    def call(self, request: Message, response_type: type[_Response], timeout: float | None = None) -> _Response:
        """Send any request of the service as it is. Raises DaemonUnavailable."""
        return self.connection.call(request.DESCRIPTOR.name.removesuffix("Request"), request, response_type, timeout)

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def screen_request(text: str | None = None, json: Any = _NO_JSON, **options: Any) -> pb.ScreenRequest:
    return _build_request(pb.ScreenRequest, text, json, options)


def _build_request[Request: Message](
    kind: type[Request], text: str | None, json: Any, options: Mapping[str, Any]
) -> Request:
    if text is not None and json is None:
        json = _NO_JSON
    if (text is None) == (json is _NO_JSON):
        raise BadInput("give either text or json")
    fields = {**options, **({"text": text} if json is _NO_JSON else {"json": dump_json(json)})}
    arguments = fields.pop("arguments", None)
    # Arguments that cannot be serialised identify no trusted source.
    with contextlib.suppress(BadInput):
        fields["arguments"] = arguments if isinstance(arguments, str | None) else dump_json(arguments)
    return to_message(kind, fields)


def _build_fallback_response(request: pb.RouteRequest, pool: PreparedPool | None, reason: str) -> pb.RouteResponse:
    tools = (get_capability_id(row) for row in (pool.capabilities if pool else ()) if row.kind != "skill")
    # With a context, keep_all_tools says enough, and the open set stays as it was for when the daemon is back.
    has_context = request.HasField("context")
    open_ids = list(dict.fromkeys([*request.open, *(() if has_context else tools)]))
    delivery = pb.Delivery(declared_tools=request.context.declared_tools, keep_skill_list=True)
    return pb.RouteResponse(
        failure_code=DAEMON_UNAVAILABLE,
        delivery=delivery if has_context else None,
        status="degraded",
        scorer="none",
        opened=open_ids[len(request.open) :],
        open=open_ids,
        keep_all_tools=True,
        reason=reason,
    )
