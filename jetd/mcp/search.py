"""Render the result of find_capabilities. The daemon ranks; nothing here changes the order."""

from typing import Any

from jetd.hosts import load_cost_model
from jetd.mcp.approval import select_caller
from jetd.mcp.catalogue import compact_schema
from jetd.mcp.gateway import Gateway, GatewayTool
from jetd.mcp.routing import Router
from jetd.mcp.upstream import Upstream
from jetd.messages import dump_json
from jetd.screen.wording import FIELD
from jetd.v1 import jetd_pb2 as pb

_MAX_LISTED_SKILLS = 500
_MAX_LISTED_TOOLS = 20
_INSTRUCTIONS_SENT = "Sent earlier. Search for the server's name to read them again."


class Search:
    def __init__(self, gateway: Gateway, router: Router) -> None:
        self._gateway, self._router = gateway, router
        self._costs = load_cost_model(gateway.host)
        # The tools that the host was given, which this process cannot add to.
        self.listed_names: set[str] = set()
        # The server's name and the digest of its instructions.
        self._sent_instructions: set[tuple[str, str]] = set()
        self._reported_skips: set[str] = set()

    async def find_capabilities(self, query: str) -> str:
        await self._gateway.refresh_tools()
        tools = self._gateway.list_tools()
        response = await self._router.search_capabilities(query, self._gateway.get_pool(tools))
        found_tools = [tools[id_] for id_ in response.results if id_ in tools]
        found_skills = [response.skills[id_] for id_ in response.results if id_ in response.skills]
        changes, self._gateway.unreported_changes = self._gateway.unreported_changes, []
        listing = {
            "skills": list(map(self._describe_skill, found_skills)),
            "tools": [await self._describe_tool(tool) for tool in found_tools],
            "server_instructions": await self._collect_instructions(query, found_tools),
            "changed_descriptions": changes[:_MAX_LISTED_TOOLS],
            "skipped_tools": self._take_skipped_tools(),
            "unavailable_servers": await self._gateway.list_failures(),
            "servers_file_error": self._gateway.reload_error,
            "editor_settings_error": self._gateway.rules_error,
            "degraded": response.reason,
            # Keywords miss many skills, so without the daemon the agent gets the names to choose from.
            "other_skills": response.reason and _list_other_skills(response),
            "note": "More may exist: search again in other words."
            + f" Load a skill {self._costs.skill_loader}." * bool(found_skills),
        }
        return dump_json({key: value for key, value in listing.items() if value})

    def _describe_skill(self, skill: pb.Skill) -> dict[str, str]:
        path = {"path": skill.path} if self._costs.loads_by_path else {}
        return {"name": skill.name, "description": skill.description, **path} | (
            {"from": "project"} if skill.from_project else {}
        )

    async def _describe_tool(self, tool: GatewayTool) -> dict[str, Any]:
        config = tool.upstream.config
        content = await self._gateway.screen_description(tool.upstream, tool.definition)
        caller = select_caller(config, tool.definition, tool.approval)
        if tool.approval == "allow" and caller not in self.listed_names:
            caller = select_caller(config, tool.definition, "default")
        return {
            "name": config.qualify_name(content["name"]),
            "description": content["description"],
            "input_schema": compact_schema(content["inputSchema"]),
            "call_with": caller,
            **({FIELD: content[FIELD]} if FIELD in content else {}),
        }

    async def _collect_instructions(self, query: str, tools: list[GatewayTool]) -> dict[str, str]:
        """Return each server's instructions with the first of its tools, and again when `query` is its name."""
        upstreams: dict[str, Upstream] = {tool.upstream.name: tool.upstream for tool in tools}
        texts = {}
        for name, upstream in upstreams.items():
            if not (instructions := upstream.catalogue.instructions):
                continue
            if (name, instructions.digest) in self._sent_instructions and query.strip().lower() != name.lower():
                texts[name] = _INSTRUCTIONS_SENT
            else:
                texts[name] = (await self._gateway.screen_description(upstream, instructions))["instructions"]
                self._sent_instructions.add((name, instructions.digest))
        return texts

    def _take_skipped_tools(self) -> list[dict[str, str]]:
        """Return the invalid tools that no search has reported yet."""
        skipped = {
            upstream.config.qualify_name(name): reason
            for upstream in self._gateway.upstreams.values()
            for name, reason in upstream.catalogue.skipped_tools.items()
        }
        names = [name for name in skipped if name not in self._reported_skips][:_MAX_LISTED_TOOLS]
        self._reported_skips.update(names)
        return [{"name": name, "reason": skipped[name]} for name in names]


def _list_other_skills(response: pb.RouteResponse) -> list[str]:
    excluded = {*response.results, *response.barred}
    return sorted(skill.name for id_, skill in response.skills.items() if id_ not in excluded)[:_MAX_LISTED_SKILLS]
