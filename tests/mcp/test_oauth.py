"""OAuth sign-in and refresh, against a local authorization server."""

import re
import shlex
import sys

import httpx
import pytest

from tests.support.environment import wait_until
from tests.support.gateway import connect_agent, get_text, write_servers_file
from tests.support.oauth_server import run_oauth_server


@pytest.fixture
def oauth_server():
    with run_oauth_server() as server:
        yield server


def open_sign_in_link(get_message):
    link = wait_until(lambda: re.search(r"http://127\.0\.0\.1:\d+/\w+", get_message()))[0]
    httpx.get(link, follow_redirects=True, trust_env=False).raise_for_status()


def test_the_user_signs_in_through_a_link_and_tokens_are_refreshed(daemon, oauth_server):
    def list_invoices():
        return agent.call_read_only_tool("vault__list_invoices")

    with connect_agent(daemon, {"vault": {"url": f"{oauth_server.url}/mcp"}}, "legacy") as agent:
        open_sign_in_link(lambda: str(agent.find_capabilities("unpaid invoices")))
        wait_until(lambda: oauth_server.grants)
        wait_until(lambda: not list_invoices().is_error)

        oauth_server.access_tokens.clear()
        assert not list_invoices().is_error
        assert oauth_server.grants == ["authorization_code", "refresh_token"]

        oauth_server.access_tokens.clear()
        oauth_server.refresh_tokens.clear()
        open_sign_in_link(lambda: get_text(list_invoices()))
        wait_until(lambda: not list_invoices().is_error)
    assert (daemon.jetd / "state/oauth/oauth.sqlite3").stat().st_mode & 0o077 == 0


def test_login_stores_tokens_for_a_registered_client(daemon, oauth_server):
    oauth = {"clientId": "{env:CLIENT}", "scope": "invoices:read"}
    servers = {"vault": {"type": "remote", "url": f"{oauth_server.url}/mcp", "oauth": oauth}}
    fetch = "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])"
    environment = {"CLIENT": "accounting", "BROWSER": f"{shlex.join([sys.executable, '-c', fetch])} %s"}
    arguments = "mcp", "--servers", write_servers_file(daemon, servers), "--login", "vault"
    result = daemon.run(*arguments, environment=environment)
    assert result.stdout == "Signed in to vault.\n", result.stderr
    assert [(query["client_id"], query["scope"]) for query in oauth_server.authorizations] == [
        ("accounting", "invoices:read")
    ]
    with connect_agent(daemon, servers, environment=environment) as agent:
        assert "list_invoices" in get_text(agent.call_read_only_tool("vault__list_invoices"))
