"""Offer the servers' resources, prompts and completions as the gateway's own."""

import asyncio
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from mcp import types

from jetd.errors import BadInput
from jetd.mcp.gateway import FIRST_LISTING_TIMEOUT_SECONDS, Gateway
from jetd.mcp.results import ResultFilter, apply_patterns
from jetd.mcp.upstream import Upstream

# A URI stays as its server wrote it, so that links in results work. One that two servers list gets this prefix.
_QUALIFIED_URI_PREFIX = "jetd://"
_URI_KEYS = {"resources": "uri", "resourceTemplates": "uriTemplate"}


class _Target(NamedTuple):
    upstream: Upstream
    # The prompt's name or the URI, as the server knows it.
    name: str


class ResourceProxy:
    """The methods raise JetdError."""

    def __init__(self, gateway: Gateway, results: ResultFilter) -> None:
        self._gateway, self._results = gateway, results

    def may_have_items(self, key: str) -> bool:
        """Return whether a server has, or is not yet known to lack, the items that `key` names."""
        upstreams = self._gateway.upstreams.values()
        return any(upstream.catalogue.items is None or key in upstream.catalogue.items for upstream in upstreams)

    async def _collect_items(self, key: str) -> list[tuple[Upstream, dict[str, Any]]]:
        self._gateway.reload_files()
        upstreams = list(self._gateway.upstreams.values())
        await asyncio.gather(*(upstream.wait_for_items(FIRST_LISTING_TIMEOUT_SECONDS) for upstream in upstreams))
        return [(upstream, item) for upstream in upstreams for item in (upstream.catalogue.items or {}).get(key, ())]

    async def list_prompts(self) -> list[dict[str, Any]]:
        prompts = await self._collect_items("prompts")
        return [prompt | {"name": upstream.config.qualify_name(prompt["name"])} for upstream, prompt in prompts]

    async def list_resources(self, key: str) -> list[dict[str, Any]]:
        """Return the "resources" or the "resourceTemplates" of every server."""
        items: dict[str, dict[str, Any]] = {}
        for upstream, item in await self._collect_items(key):
            uri = item[_URI_KEYS[key]]
            if uri in items:
                uri = f"{_QUALIFIED_URI_PREFIX}{quote(upstream.name, safe='')}/{uri}"
            items[uri] = item | {_URI_KEYS[key]: uri}
        return list(items.values())

    async def _resolve_prompt(self, name: str) -> _Target:
        targets = [
            _Target(upstream, prompt["name"])
            for upstream, prompt in await self._collect_items("prompts")
            if name in (prompt["name"], upstream.config.qualify_name(prompt["name"]))
        ]
        if len(targets) != 1:
            raise BadInput(f"{'several prompts are' if targets else 'no prompt is'} named {name!r}")
        return targets[0]

    async def _resolve_uri(self, uri: str) -> _Target:
        """Find the server that lists `uri`, linked to it, or has a template or a resource that starts like it."""
        server, _, rest = uri.removeprefix(_QUALIFIED_URI_PREFIX).partition("/")
        if uri.startswith(_QUALIFIED_URI_PREFIX) and unquote(server) in self._gateway.upstreams:
            return _Target(self._gateway.upstreams[unquote(server)], rest)
        resources, templates = [await self._collect_items(key) for key in _URI_KEYS]
        upstreams = self._gateway.upstreams.values()
        prefixes = [(upstream, item["uriTemplate"].partition("{")[0]) for upstream, item in templates]
        prefixes.sort(key=lambda pair: -len(pair[1]))
        scheme = f"{uri.partition(':')[0]}:"
        providers = [upstream for upstream in upstreams if "resources" in (upstream.catalogue.items or {})]
        candidates = [
            *(upstream for upstream, item in resources if item["uri"] == uri),
            *(upstream for upstream in upstreams if upstream.linked_uris.get(uri)),
            *(upstream for upstream, start in prefixes if uri.startswith(start)),
            *(upstream for upstream, item in resources if item["uri"].startswith(scheme)),
            *(providers if len(providers) == 1 else ()),
        ]
        if not candidates:
            raise BadInput(f"no server has the resource {uri!r}")
        return _Target(candidates[0], uri)

    async def get_prompt(self, name: str, arguments: dict[str, str] | None) -> dict[str, Any]:
        """The user chose the prompt and it is meant to instruct the agent, so only the patterns screen it."""
        upstream, name = await self._resolve_prompt(name)
        result = await upstream.send_request(lambda client: client.get_prompt(name, arguments))
        fields = result.model_dump(mode="json", by_alias=True, exclude_none=True, include={"description", "messages"})
        screened: dict[str, Any] = await asyncio.to_thread(apply_patterns, fields)
        return screened

    async def read_resource(self, uri: str) -> dict[str, Any]:
        upstream, server_uri = await self._resolve_uri(uri)
        result = await upstream.send_request(lambda client: client.read_resource(server_uri, cache_mode="bypass"))
        contents = result.model_dump(mode="json", by_alias=True, exclude_none=True)["contents"]
        blocks = [{"type": "resource", "resource": content} for content in contents]
        source = upstream.config.qualify_name("read_resource")
        pruned = await self._results.prune_result({"content": blocks}, source, {"uri": server_uri}, True, session="")
        # A text block is a note from screening.
        return {
            "contents": [block.get("resource") or {"uri": uri, "text": block["text"]} for block in pruned["content"]]
        }

    async def complete_argument(self, params: types.CompleteRequestParams) -> types.CompleteResult:
        reference: types.PromptReference | types.ResourceTemplateReference
        if isinstance(params.ref, types.PromptReference):
            upstream, name = await self._resolve_prompt(params.ref.name)
            reference = types.PromptReference(name=name)
        else:
            upstream, uri = await self._resolve_uri(params.ref.uri)
            reference = types.ResourceTemplateReference(uri=uri)
        argument, context = params.argument.model_dump(), params.context.arguments if params.context else None
        result = await upstream.send_request(lambda client: client.complete(reference, argument, context))
        return types.CompleteResult(completion=result.completion)
