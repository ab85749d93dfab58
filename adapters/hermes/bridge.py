"""The client of `jetd bridge`, a child process that starts the daemon and responds in its place during an outage."""

import contextlib
import itertools
import json
import subprocess
import threading
import time
from concurrent.futures import Future, wait
from typing import Any

from .request import Json

# The bridge writes a heartbeat every second while a call is pending.
_HEARTBEAT_TIMEOUT = 5
_START_TIMEOUT = 20
_POOL_SLOT_COUNT = 8


class BridgeError(Exception):
    """A failed call. `kind` is the name of jetd's exception class, or empty if the bridge itself failed."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


class _BridgeProcess:
    def __init__(self, command: list[str]) -> None:
        # In its own session, so that Ctrl-C in Hermes does not reach it. It exits when its standard input closes.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
        )
        self._pending: dict[int, Future[Json]] = {}
        self._request_ids = itertools.count()
        self._pool_slots: dict[int, str] = {}
        self._next_slots = itertools.cycle(range(_POOL_SLOT_COUNT))
        self._write_lock = threading.Lock()
        self._deadline = time.monotonic() + _START_TIMEOUT
        self._reader = threading.Thread(target=self._read_responses, name="jetd-bridge", daemon=True)
        self._reader.start()

    @property
    def is_running(self) -> bool:
        return self._reader.is_alive()

    def call(self, request: Json, pool: list[Json] | None) -> Json:
        request_id = next(self._request_ids)
        future = self._pending[request_id] = Future()
        self._deadline = max(self._deadline, time.monotonic() + _HEARTBEAT_TIMEOUT)
        # In a thread, because writing a large request to a stopped process blocks.
        threading.Thread(target=self._write_request, args=({**request, "id": request_id}, pool), daemon=True).start()
        while wait([future], 0.1).not_done:
            if not self.is_running and not future.done():
                raise BridgeError(f"jetd did not respond (exit status {self._process.returncode})")
            if time.monotonic() > self._deadline:
                self._process.kill()
                raise BridgeError("jetd did not respond in time")
        return future.result()

    def _write_request(self, request: Json, pool: list[Json] | None) -> None:
        assert self._process.stdin
        try:
            with self._write_lock:
                line = json.dumps(request if pool is None else request | self._assign_slot(pool))
                self._process.stdin.write(f"{line}\n".encode())
                self._process.stdin.flush()
        except (OSError, TypeError, ValueError, RecursionError) as error:
            self._pending.pop(request["id"]).set_result({"error": f"the request was not sent: {error}", "kind": ""})

    def _assign_slot(self, pool: list[Json]) -> Json:
        """Return the request's pool fields. A pool can be megabytes long, so the bridge caches the latest few."""
        serialized = json.dumps(pool)
        for slot, cached in self._pool_slots.items():
            if cached == serialized:
                return {"slot": slot}
        self._pool_slots[slot := next(self._next_slots)] = serialized
        return {"slot": slot, "pool": pool}

    def _read_responses(self) -> None:
        for line in self._process.stdout or ():
            self._deadline = time.monotonic() + _HEARTBEAT_TIMEOUT
            if line.startswith(b"{"):
                response = json.loads(line)
                self._pending.pop(response["id"]).set_result(response)
        self._process.wait()


class Bridge:
    """Thread-safe. A process that has exited is replaced on the next call."""

    def __init__(self, command: list[str]) -> None:
        self._command = [*command, "bridge", "hermes"]
        self._process: _BridgeProcess | None = None
        self._lock = threading.Lock()
        # Starting now lets the models load before the first call, which reports any failure.
        with contextlib.suppress(BridgeError):
            self._get_process()

    def _get_process(self) -> _BridgeProcess:
        with self._lock:
            if self._process is None or not self._process.is_running:
                try:
                    self._process = _BridgeProcess(self._command)
                except OSError as error:
                    raise BridgeError(f"jetd cannot start: {error}") from error
            return self._process

    def call(self, method: str, pool: list[Json] | None = None, **params: Any) -> Json:
        """Return the result of `method`. Raises BridgeError."""
        response = self._get_process().call({"method": method, "params": params}, pool)
        if "error" in response:
            raise BridgeError(response["error"], response["kind"])
        result: Json = response["result"]
        return result
