"""Start servers once, outside any host, to learn their tools and to fill the catalogue cache."""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from jetd.client import AsyncClient
from jetd.errors import JetdError
from jetd.mcp.cache import record_changes, save_catalogue
from jetd.mcp.catalogue import Catalogue
from jetd.mcp.config import ServerConfig, create_server_config
from jetd.mcp.descriptions import DescriptionScreener, find_changes
from jetd.mcp.relay import HostRelay
from jetd.mcp.upstream import Upstream
from jetd.mcp.validation import install_tolerant_parser
from jetd.messages import dump_json
from jetd.route.pool import estimate_tokens

_SCREENING_TIMEOUT_SECONDS = 15


class ProbeResult(NamedTuple):
    # The tools that the entry's own filters include.
    tool_names: list[str]
    # The estimated size of their definitions and the server's instructions.
    tokens: int
    failure: str | None
    # See transports.Failure.
    failure_code: str | None


@dataclass
class _Prober:
    host: str
    cwd: Path
    relay: HostRelay = field(default_factory=HostRelay)
    upstreams: list[Upstream] = field(default_factory=list)

    def handle_catalogue_change(self, upstream: Upstream, previous: Catalogue | None) -> None:
        if previous and (changes := list(find_changes(upstream.config, previous, upstream.catalogue))):
            record_changes(self.host, changes)
        save_catalogue(upstream.config, upstream.catalogue)

    async def screen_descriptions(self) -> None:
        """Let the first prompt bring schemas, if a daemon is running. Otherwise the gateway screens them later."""
        async with AsyncClient(host=self.host, autostart=False) as client:
            screener = DescriptionScreener(client, str(self.cwd))
            with contextlib.suppress(JetdError, TimeoutError):
                await client.status()
                async with asyncio.timeout(_SCREENING_TIMEOUT_SECONDS):
                    for upstream in self.upstreams:
                        await screener.screen_catalogue(upstream)

    async def probe_server(self, config: ServerConfig, timeout: float) -> ProbeResult:
        upstream = Upstream(config, self, is_quiet=True)
        self.upstreams.append(upstream)
        await upstream.refresh_tools(timeout)
        await upstream.wait_for_items(timeout)
        failure, catalogue = upstream.failure, upstream.catalogue
        upstream.task.cancel()
        await asyncio.wait([upstream.task])
        if failure:
            return ProbeResult([], 0, failure.reason, failure.code)
        tools = [tool for tool in catalogue.tools.values() if config.entry and config.entry.includes_tool(tool.name)]
        texts = [config.name + dump_json({**tool.content, "annotations": None}) for tool in tools]
        texts += [dump_json(catalogue.instructions.content)] if catalogue.instructions else []
        return ProbeResult([tool.name for tool in tools], sum(map(estimate_tokens, texts)), None, None)


def probe_servers(
    entries: Mapping[str, Any], host: str, directory: Path, timeout: float = 20
) -> dict[str, ProbeResult]:
    """Connect concurrently to each entry of a servers file in `directory`, and stop every server again."""
    configs = [create_server_config(name, fields, host, Path(directory)) for name, fields in entries.items()]

    async def probe_all() -> list[ProbeResult]:
        prober = _Prober(host, Path.cwd())
        prober.relay.connected.set()
        results = await asyncio.gather(*(prober.probe_server(config, timeout) for config in configs))
        await prober.screen_descriptions()
        return results

    install_tolerant_parser()
    return dict(zip(entries, asyncio.run(probe_all()), strict=True))
