"""Loading one model in the background, so that no call has to wait for it."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from jetd.errors import JetdError
from jetd.heap import release_freed_memory
from jetd.v1 import jetd_pb2 as pb

_FIRST_RETRY_S = 2.0
_LONGEST_RETRY_S = 60.0

_log = logging.getLogger(__name__)


class Loader[Model]:
    """Safe to use from any thread."""

    def __init__(self, name: str, load: Callable[[], Model]) -> None:
        # `load` may replace this to report progress.
        self.state = pb.ModelState(name=name, state="unused")
        self._name = name
        self._load = load
        self._model: Model | None = None
        self._attempt: Future[None] | None = None
        self._retry_at = 0.0
        self._retry_delay = _FIRST_RETRY_S
        self._lock = threading.Lock()

    def get(self) -> Model | None:
        """Return the model if it is ready. If not, start loading it, or retry with backoff after a failure."""
        if self._model is None:
            self._begin_loading()
        return self._model

    async def wait(self) -> Model | None:
        """Return the model, or None once loading has failed."""
        if self._model is None:
            await asyncio.wrap_future(self._begin_loading())
        return self._model

    def load(self) -> Model:
        """Block until the model is ready and return it, or raise JetdError."""
        self._begin_loading().result()
        if self._model is None:
            raise JetdError(self.get_unavailable_reason())
        return self._model

    def get_unavailable_reason(self) -> str:
        """Return the `reason` of a response given without the model."""
        state = self.state
        if state.state == "failed":
            return f"the model {self._name} is unavailable: {state.error}"
        return f"the model {self._name} is still {'downloading' if state.state == 'downloading' else 'loading'}"

    def _begin_loading(self) -> Future[None]:
        with self._lock:
            if self._attempt is None or (self.state.state == "failed" and time.monotonic() >= self._retry_at):
                self.state = pb.ModelState(name=self._name, state="loading")
                self._attempt = Future()
                # A running future cannot be cancelled by a waiter that gives up.
                self._attempt.set_running_or_notify_cancel()
                threading.Thread(target=self._run_attempt, args=(self._attempt,), daemon=True).start()
            return self._attempt

    def _run_attempt(self, attempt: Future[None]) -> None:
        try:
            self._model = self._load()
            # Loading frees several times the model's size.
            release_freed_memory()
            self.state = pb.ModelState(name=self._name, state="ready")
        except Exception as error:
            _log.warning("%s did not load: %s", self._name, error)
            self._retry_at = time.monotonic() + self._retry_delay
            self._retry_delay = min(2 * self._retry_delay, _LONGEST_RETRY_S)
            self.state = pb.ModelState(name=self._name, state="failed", error=str(error))
        attempt.set_result(None)
