"""`jetd bridge HOST`: the Python client for a plugin in another process, as JSON Lines on standard input and output.

A request is `{id, method, params, slot?, pool?}`; a `route` with no pool uses the last one sent to its slot.
A response is `{id, result}` or `{id, error, kind}`. Calls run concurrently. An empty line is a heartbeat.
Installed plugins of earlier releases use this protocol too, so it only ever gains methods and fields.
"""

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from jetd.client import BadInput, Client, JetdError, PreparedPool, to_json
from jetd.client.blocking import DAEMON_UNAVAILABLE
from jetd.client.launcher import HOST_START_SECONDS
from jetd.client.score_log import format_decision, format_explanation
from jetd.route.rows import get_capability_id
from jetd.v1 import jetd_pb2 as pb

_HEARTBEAT_SECONDS = 1
_CONCURRENT_CALLS = 16
# A step that is not routed declares every tool until the next compaction or resume, so the steps that choose the tools
# wait this long for the daemon to start, and then for its models.
_COLD_START_SECONDS = 8


class _BridgeServer:
    def __init__(self, host: str, read_never_open: Callable[[], Sequence[str]]) -> None:
        self._host, self._read_never_open = host, read_never_open
        self._client = Client(host=host, start_timeout=HOST_START_SECONDS)
        self._executor = ThreadPoolExecutor(_CONCURRENT_CALLS)
        self._write_lock = threading.Lock()
        # A rejected pool is stored as its error, which every route on that slot then reports.
        self._pools: dict[int, PreparedPool | JetdError] = {}
        self._methods: dict[str, Callable[..., dict[str, Any]]] = {
            "route": self._route_step,
            "filter": lambda **params: to_json(self._client.filter(**params)),
            "screen": lambda **params: to_json(self._client.screen(**params)),
            "prune": self._prune_result,
            "read_result": lambda **params: to_json(self._client.read_result(**params)),
            "status": lambda: to_json(self._client.status()),
            "why": self._explain_routing,
        }

    def serve_requests(self) -> None:
        self._executor.submit(self._client.warm_up)
        for request in map(json.loads, sys.stdin.buffer):
            slot = request.get("slot", 0)
            if "pool" in request:
                try:
                    self._pools[slot] = PreparedPool(request["pool"])
                except JetdError as error:
                    self._pools[slot] = error
            threading.Thread(target=self._respond, args=(request, self._pools.get(slot)), daemon=True).start()

    def _respond(self, request: dict[str, Any], pool: PreparedPool | JetdError | None) -> None:
        future = self._executor.submit(self._call_method, request["method"], request.get("params", {}), pool)
        while wait([future], _HEARTBEAT_SECONDS).not_done:
            self._write_line("")
        error = future.exception()
        fields = {"error": str(error), "kind": type(error).__name__} if error else {"result": future.result()}
        self._write_line(json.dumps({"id": request["id"], **fields}))

    def _call_method(self, method: str, params: dict[str, Any], pool: PreparedPool | JetdError | None) -> Any:
        if method not in self._methods:
            raise BadInput(f"unknown method {method!r}; expected one of {', '.join(self._methods)}")
        if method == "route":
            if not isinstance(pool, PreparedPool):
                raise BadInput(f"the slot has no valid pool: {pool or 'none was sent'}")
            params = {**params, "pool": pool}
        return self._methods[method](**params)

    def _route_step(self, **params: Any) -> dict[str, Any]:
        """Return Route's response. While `log_scores` is on, `score_log` holds the lines to print."""
        if params.get("context", {}).get("event", "step") != "step" or "reply" in params:
            params["max_wait_ms"] = 1000 * _COLD_START_SECONDS
            # The call itself reports a failure.
            with contextlib.suppress(JetdError, OSError):
                self._client.connection.launcher.ensure_listening(time.monotonic() + _COLD_START_SECONDS)
        response = self._client.route(**params)
        if response.failure_code == DAEMON_UNAVAILABLE:
            response.barred.extend(self._find_barred_ids(params["pool"], params.get("skill_listing", {})))
        is_logged = response.log_scores and response.scorer != "none"
        return {**to_json(response), "score_log": format_decision(response) if is_logged else []}

    def _find_barred_ids(self, pool: PreparedPool, skill_listing: dict[str, Any]) -> list[str]:
        if not (never_open := self._read_never_open()):
            return []
        # These import numpy.
        from jetd.route.policy import Policy
        from jetd.route.pool import Capability, Pool

        rows = [
            *pool.capabilities,
            *(pb.Capability(kind="skill", name=name) for name in skill_listing.get("names", ())),
        ]
        capabilities = (Capability(get_capability_id(row), row.kind or "tool", row.name, "") for row in rows)
        return list(Policy(Pool(list(capabilities)), never_open=never_open).barred)

    def _prune_result(self, **params: Any) -> dict[str, Any]:
        """Return Prune's response, without the content unless it changed."""
        response = self._client.prune(**params)
        if not response.changed:
            response.ClearField("content")
        return to_json(response)

    def _explain_routing(self) -> dict[str, Any]:
        return {"lines": format_explanation(self._client.call(pb.WhyRequest(host=self._host), pb.WhyResponse))}

    def _write_line(self, line: str) -> None:
        with self._write_lock:
            print(line, flush=True)


def serve_host(host: str, read_never_open: Callable[[], Sequence[str]]) -> None:
    """Serve until standard input closes. `read_never_open` reads that setting from its file, during an outage."""
    _BridgeServer(host, read_never_open).serve_requests()
    # The host has exited, so no caller waits for the calls that are still running.
    os._exit(0)
