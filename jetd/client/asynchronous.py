"""The asyncio client."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from typing import Any, Concatenate, Self

from jetd.client.blocking import Client

_CONCURRENT_CALLS = 64


def _awaitable[**Parameters, Result](
    method: Callable[Concatenate[Client, Parameters], Result],
) -> Callable[Concatenate[AsyncClient, Parameters], Coroutine[Any, Any, Result]]:
    @wraps(method)
    async def call(self: AsyncClient, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        work = partial(method, self._client, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    return call


class AsyncClient:
    """Client's options and methods, for asyncio.

    Calls run in threads: starting the daemon and screening without it would block the loop.
    """

    def __init__(self, **options: Any) -> None:
        self._client = Client(**options)
        self._threads = ThreadPoolExecutor(_CONCURRENT_CALLS, "jetd-client")

    route = _awaitable(Client.route)
    filter = _awaitable(Client.filter)
    screen = _awaitable(Client.screen)
    screen_result = _awaitable(Client.screen_result)
    prune = _awaitable(Client.prune)
    read_result = _awaitable(Client.read_result)
    status = _awaitable(Client.status)
    warm_up = _awaitable(Client.warm_up)

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)
        self._client.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
