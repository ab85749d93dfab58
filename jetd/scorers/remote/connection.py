"""Import and build the HTTP client lazily, on the first request to a provider."""

import asyncio
from typing import TYPE_CHECKING

from jetd.scorers.remote.protocols.base import ProviderProtocol

if TYPE_CHECKING:
    from jetd.scorers.remote.transport import Transport


def _create_transport() -> Transport:
    from jetd.scorers.remote.transport import Transport

    return Transport()


class Connection:
    def __init__(self) -> None:
        self._transport: asyncio.Task[Transport] | None = None

    async def post(self, protocol: ProviderProtocol, body: bytes, deadline: float) -> bytes:
        if self._transport is None:
            # In a thread, so that no call waits past its deadline for an import.
            self._transport = asyncio.create_task(asyncio.to_thread(_create_transport))
        transport = await asyncio.shield(self._transport)
        return await transport.post(protocol, body, deadline)

    async def close(self) -> None:
        if self._transport and self._transport.done() and not self._transport.exception():
            await self._transport.result().close()
