"""The official MCP client, connected to a real `jetd mcp`."""

import contextlib
import json
import socket
import subprocess
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.support.environment import BIN, wait_until

# The client's mode for each protocol era, and the version that it must negotiate.
ERAS = {"legacy": "2025-11-25", "auto": "2026-07-28"}


class Agent:
    def __init__(self, portal, client):
        self._portal, self.client = portal, client

    def send_request(self, method, *arguments, **options):
        """Call a method of the SDK's client."""
        return self._portal.call(partial(getattr(self.client, method), *arguments, **options))

    def list_tools(self):
        return self.send_request("list_tools", cache_mode="bypass").tools

    def use_tool(self, tool, /, **arguments):
        return self.send_request("call_tool", tool, arguments, 120)

    def find_capabilities(self, query):
        return json.loads(get_text(self.use_tool("find_capabilities", query=query)))

    def find_tool_names(self, query):
        return get_names(self.find_capabilities(query), "tools")

    def call_read_only_tool(self, name, /, **arguments):
        return self.use_tool("call_read_only_tool", name=name, arguments=arguments)

    def call_tool(self, name, /, **arguments):
        return self.use_tool("call_tool", name=name, arguments=arguments)


def get_text(result):
    return "\n".join(block.text for block in result.content if block.type == "text")


def get_names(listing, key):
    return [item["name"] for item in listing.get(key, [])]


def write_servers_file(home, servers):
    file = home.root / "servers.json"
    file.write_text(json.dumps({"mcpServers": servers}))
    return file


@contextlib.contextmanager
def connect_agent(home, servers=None, mode="auto", environment=None, host="zed", flags=(), **client_options):
    arguments = ["mcp", "--host", host, *flags]
    if servers is not None:
        arguments += "--servers", str(write_servers_file(home, servers))
    environment = home.environment | (environment or {})
    command = StdioServerParameters(command=str(BIN / "jetd"), args=arguments, env=environment, cwd=home.user)
    client = Client(command, mode=mode, **client_options)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Agent(portal, client)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def run_http_server(command, port, environment=None):
    """Run `command`, which listens on `port`, for the duration of the block."""

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(is_listening, 60)
            yield
        finally:
            process.kill()
