"""Typed clients of the daemon. They start it on demand, and still answer when it is dead or frozen."""

from typing import TYPE_CHECKING, Any

from jetd.client.blocking import Client
from jetd.client.pools import PreparedPool
from jetd.errors import BadInput, DaemonUnavailable, JetdError, ScoringFailed
from jetd.messages import to_json

if TYPE_CHECKING:
    from jetd.client.asynchronous import AsyncClient

__all__ = [
    "AsyncClient",
    "BadInput",
    "Client",
    "DaemonUnavailable",
    "JetdError",
    "PreparedPool",
    "ScoringFailed",
    "to_json",
]


def __getattr__(name: str) -> Any:
    # Hooks start a process on every prompt and have no use for a thread pool.
    if name == "AsyncClient":
        from jetd.client.asynchronous import AsyncClient

        return AsyncClient
    raise AttributeError(name)
