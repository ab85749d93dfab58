# /// script
# requires-python = ">=3.14"
# dependencies = ["fastmcp==4.2.12"]
# ///
"""Read {"tools", "queries"} from standard input, and print the names that FastMCP's BM25 search returns for each."""

import asyncio
import json
import sys

from fastmcp import Client, FastMCP
from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools import Tool


async def search_tools(tools: list[dict], queries: list[str]) -> list[list[str]]:
    server = FastMCP("peer", transforms=[BM25SearchTransform(max_results=5)])
    for tool in tools:
        server.add_tool(Tool(name=tool["name"], description=tool["description"], parameters=tool["inputSchema"]))
    async with Client(server) as client:
        results = [await client.call_tool("search_tools", {"query": query}) for query in queries]
    return [[tool["name"] for tool in (result.structured_content or {}).get("result", [])] for result in results]


print(json.dumps(asyncio.run(search_tools(**json.load(sys.stdin)))))
