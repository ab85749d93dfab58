"""Measure the gateway over ten real MCP servers: search recall beside FastMCP, call overhead, and startup.

    uv run python -m scripts.bench.gateway [--data DIR] [search] [timing]

With --data, the search also runs over the Azure MCP server's catalogue and its developers' prompts.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple, Self

import psutil

from jetd.mcp.cache import load_cached_pool
from scripts.harness import run_peer, summary, time_each
from scripts.suites.jsonl import read_jsonl
from tests.support.environment import BIN, IsolatedEnvironment, create_isolated_environment, wait_until
from tests.support.gateway import write_servers_file
from tests.support.real_servers import REAL_SERVERS, install_real_server
from tests.support.scripted_server import write_server

HOST = "zed"
RESULT_COUNT = 5
CALL_COUNT = 300
START_COUNT = 7
AZURE_QUERY_COUNT = 150


class Search(NamedTuple):
    query: str
    # Any one of these counts as found.
    expected_ids: set[str]


class StdioConnection:
    """A minimal MCP client, so that the timings hold no client overhead."""

    def __init__(self, command: list[str], home: IsolatedEnvironment) -> None:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, env=home.environment, cwd=home.user, text=True, **pipes)
        self._request_count = 0
        client = {"name": "benchmark", "version": "1"}
        self.send_request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self._write_message(method="notifications/initialized")
        self.send_request("tools/list")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def _write_message(self, **fields: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **fields}), file=self.process.stdin, flush=True)

    def send_request(self, method: str, **params: Any) -> Any:
        self._request_count += 1
        self._write_message(id=self._request_count, method=method, params=params)
        messages = map(json.loads, self.process.stdout or ())
        return next(message for message in messages if message.get("id") == self._request_count)["result"]

    def call_tool(self, tool: str, /, **arguments: Any) -> str:
        result = self.send_request("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return result["content"][0]["text"]

    def find_tools(self, query: str) -> list[str]:
        listing = json.loads(self.call_tool("find_capabilities", query=query))
        assert "degraded" not in listing, listing["degraded"]
        return [tool["name"] for tool in listing.get("tools", [])][:RESULT_COUNT]


def start_gateway(home: IsolatedEnvironment) -> StdioConnection:
    return StdioConnection(
        [str(BIN / "jetd"), "mcp", "--host", HOST, "--servers", str(home.root / "servers.json")], home
    )


def cache_catalogues(home: IsolatedEnvironment, servers: dict[str, Any]) -> list[dict[str, Any]]:
    """Run the gateway until every tool is listed, screened and indexed. Return the tools as the servers list them."""
    tools = []
    for name, entry in servers.items():
        variables = [f"{key}={value}" for key, value in entry.get("env", {}).items()]
        with StdioConnection(["env", *variables, entry["command"], *entry["args"]], home) as server:
            tools += [tool | {"name": f"{name}__{tool['name']}"} for tool in server.send_request("tools/list")["tools"]]
    write_servers_file(home, servers)
    with start_gateway(home) as gateway:
        wait_until(lambda: (pool := load_cached_pool(HOST)) and len(pool.capabilities) == len(tools), 300)
        wait_until(lambda: "degraded" not in json.loads(gateway.call_tool("find_capabilities", query="list")), 300)
    altered_ids = [row.id for row in load_cached_pool(HOST).capabilities if "[withheld" in row.description + row.schema]
    print(f"{len(servers)} servers, {len(tools)} tools; screening altered {len(altered_ids)}: {altered_ids}")
    return tools


def measure_recall(home: IsolatedEnvironment, tools: list[Any], suites: dict[str, list[Search]], verbose: bool) -> None:
    for suite, searches in suites.items():
        queries = [search.query for search in searches]
        with start_gateway(home) as gateway:
            results = {"jetd": list(map(gateway.find_tools, queries))}
        results["FastMCP"] = json.loads(
            run_peer("fastmcp_search", stdin=json.dumps({"tools": tools, "queries": queries}))
        )
        for system, rankings in results.items():
            pairs = zip(searches, rankings, strict=True)
            misses = [(search.query, ids) for search, ids in pairs if search.expected_ids.isdisjoint(ids)]
            print(f"  {suite}, {system}: {1 - len(misses) / len(searches):.1%} in the first five (n={len(searches)})")
            if verbose and system == "jetd":
                print(*(f"    {query}: {ids}" for query, ids in misses), sep="\n")


def read_searches() -> dict[str, list[Search]]:
    lines = Path(__file__).with_name("gateway_queries.tsv").read_text(encoding="utf-8").splitlines()[1:]
    suites: dict[str, list[Search]] = {"English": [], "Chinese": []}
    for query, server, names in (line.split("\t") for line in lines):
        search = Search(query, {f"{server}__{name}" for name in names.split()})
        suites["English" if query.isascii() else "Chinese"].append(search)
    return suites


def measure_azure_recall(home: IsolatedEnvironment, directory: Path, verbose: bool) -> None:
    rows, cases = read_jsonl(directory / "pool.jsonl"), read_jsonl(directory / "cases.jsonl")
    definitions = [{"name": row["id"], "description": row["description"], "inputSchema": row["schema"]} for row in rows]
    tools = cache_catalogues(home, {"azure": write_server(home.root / "azure.json", definitions)})
    sample = cases[:: max(1, len(cases) // AZURE_QUERY_COUNT)]
    searches = [Search(case["task"], {f"azure__{name}" for name in case["needed"]}) for case in sample]
    measure_recall(home, tools, {"Azure": searches}, verbose)


def measure_timings(home: IsolatedEnvironment, echo_server: dict[str, Any]) -> None:
    wall_times, cpu_times = [], []
    for _ in range(START_COUNT):
        started = time.perf_counter()
        with start_gateway(home) as gateway:
            assert "notion__API-post-search" in gateway.find_tools("notion search by title")
            wall_times.append(time.perf_counter() - started)
            cpu_times.append(sum(psutil.Process(gateway.process.pid).cpu_times()[:2]))
    wall, cpu = map(statistics.median, (wall_times, cpu_times))
    print(f"  First search from process start: median {wall:.2f} s, {cpu:.2f} s of its CPU (n={START_COUNT})")

    # Distinct texts, so that the detector's cache cannot supply a verdict.
    messages = [f"Order {index} left the depot this morning and arrives on Friday." for index in range(CALL_COUNT)]
    with StdioConnection([echo_server["command"], *echo_server["args"]], home) as server:
        direct = time_each(lambda message: server.call_tool("echo", message=message), messages)
    with start_gateway(home) as gateway:

        def call_through_gateway(message: str) -> None:
            gateway.call_tool("call_tool", name="everything__echo", arguments={"message": message})

        call_through_gateway("Start the server.")
        # The other servers start in the background.
        time.sleep(10)
        processes = [psutil.Process(pid) for pid in (gateway.process.pid, home.pid)]
        before = [sum(process.cpu_times()[:2]) for process in processes]
        relayed = time_each(call_through_gateway, messages)
        cpu_ms = [
            (sum(one.cpu_times()[:2]) - start) * 1000 / CALL_COUNT for one, start in zip(processes, before, strict=True)
        ]
    print(f"  Small call, direct: {summary(direct)}; through the gateway: {summary(relayed)}")
    added = statistics.median(relayed) - statistics.median(direct)
    print(f"  Added: {added:.1f} ms; CPU per call: gateway {cpu_ms[0]:.1f} ms, daemon {cpu_ms[1]:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=["search", "timing"])
    parser.add_argument("--data", type=Path, metavar="DIR", help="holds route/azure-mcp/")
    parser.add_argument("--verbose", action="store_true", help="print each miss")
    options = parser.parse_args()
    parts = options.parts or ["search", "timing"]
    with create_isolated_environment() as home:
        servers = {name: install_real_server(name, *[home.user] * (name == "filesystem")) for name in REAL_SERVERS}
        os.environ["JETD_HOME"] = str(home.jetd)
        home.start()
        tools = cache_catalogues(home, servers)
        if "timing" in parts:
            measure_timings(home, servers["everything"])
        if "search" in parts:
            measure_recall(home, tools, read_searches(), options.verbose)
        if "search" in parts and options.data:
            measure_azure_recall(home, options.data / "route/azure-mcp", options.verbose)


if __name__ == "__main__":
    main()
