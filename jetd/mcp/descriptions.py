"""Screen each tool definition and each server's instructions once, and detect changes to them."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any, Unpack

from jetd.client import AsyncClient
from jetd.client.options import ScreenOptions
from jetd.errors import BadInput
from jetd.mcp.cache import save_catalogue
from jetd.mcp.catalogue import Catalogue, Description
from jetd.mcp.config import ServerConfig
from jetd.mcp.upstream import Upstream
from jetd.screen.wording import FIELD

_MODEL_TIMEOUT_SECONDS = 15


class DescriptionScreener:
    def __init__(self, client: AsyncClient, cwd: str) -> None:
        self._client, self._cwd = client, cwd
        # A cached verdict that withheld text is checked once per process, so that `jetd allow` takes effect.
        self._rechecked_digests: set[str] = set()

    def is_screened(self, catalogue: Catalogue, description: Description) -> bool:
        digest = description.digest
        return digest in catalogue.screened and (not catalogue.screened[digest] or digest in self._rechecked_digests)

    async def screen_catalogue(self, upstream: Upstream) -> None:
        """Screen and cache every description, because the prompt hook offers only screened tools."""
        catalogue = upstream.catalogue
        pending = [item for item in catalogue.list_descriptions() if not self.is_screened(catalogue, item)]
        screened_count = 0
        try:
            for description in pending:
                # A description that Screen refuses stays unscreened.
                with contextlib.suppress(BadInput):
                    await self.screen_description(
                        upstream.config, catalogue, description, wait_for_models=True, timeout=_MODEL_TIMEOUT_SECONDS
                    )
                    if not self.is_screened(catalogue, description):
                        # The detector is unavailable. The next search tries again.
                        break
                    screened_count += 1
        finally:
            if screened_count:
                save_catalogue(upstream.config, upstream.catalogue)

    async def screen_description(
        self, config: ServerConfig, catalogue: Catalogue, description: Description, **options: Unpack[ScreenOptions]
    ) -> dict[str, Any]:
        """Return the content that the agent may read. Only a verdict of the detector is stored in `catalogue`."""
        if not self.is_screened(catalogue, description):
            source = config.qualify_name(description.content.get("name", "instructions"))
            scope: ScreenOptions = {"private": True, "source": f"description of {source}", "cwd": self._cwd}
            response = await self._client.screen(json=description.content, **options | scope)
            content: dict[str, Any] = json.loads(response.json)
            if response.status != "ok" or response.unread:
                # `content` has passed only the patterns, and its FIELD says so.
                return catalogue.get_screened_content(description) or content
            content.pop(FIELD, None)
            catalogue.screened[description.digest] = content if response.withheld else None
            self._rechecked_digests.add(description.digest)
        return catalogue.get_screened_content(description) or {}


def find_changes(config: ServerConfig, previous: Catalogue, current: Catalogue) -> Iterator[str]:
    """Yield the qualified name of each tool whose definition changed, and of changed instructions."""
    for name, tool in current.tools.items():
        if previous.tools.get(name, tool) != tool:
            yield config.qualify_name(name)
    if current.instructions and current.instructions != previous.instructions:
        yield f"{config.name} (instructions)"
