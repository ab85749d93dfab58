"""An OAuth authorization server and a protected MCP endpoint on one loopback port. It approves every sign-in."""

import base64
import contextlib
import hashlib
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.scripted_server import create_result, define_tool

_SCRIPT = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "vault", "version": "1"},
    },
    "tools/list": {"tools": [define_tool("list_invoices", "List the unpaid invoices.", is_read_only=True)]},
}


class OAuthServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # From each authorization code to its PKCE challenge.
        self.challenges = {}
        self.access_tokens, self.refresh_tokens = set(), set()
        # The parameters of each authorization request, and the type of each successful grant.
        self.authorizations, self.grants = [], []


class _RequestHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send_json(self, status, body=None, **headers):
        content = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        url, target = self.server.url, urlsplit(self.path)
        if target.path.startswith("/.well-known/oauth-protected-resource"):
            self.send_json(200, {"resource": f"{url}/mcp", "authorization_servers": [url]})
        elif target.path == "/.well-known/oauth-authorization-server":
            endpoints = {f"{name}_endpoint": f"{url}/{name}" for name in ("authorization", "token", "registration")}
            features = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            self.send_json(200, {"issuer": url, **endpoints, **features})
        elif target.path == "/authorization":
            query, code = dict(parse_qsl(target.query)), secrets.token_hex()
            self.server.authorizations.append(query)
            self.server.challenges[code] = query["code_challenge"]
            self.send_json(
                302, Location=f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"
            )
        else:
            self.send_json(405)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/registration":
            self.send_json(201, json.loads(body) | {"client_id": "registered"})
        elif self.path == "/token":
            self.issue_tokens(dict(parse_qsl(body)))
        elif self.headers.get("Authorization", "").removeprefix("Bearer ") not in self.server.access_tokens:
            metadata = f"{self.server.url}/.well-known/oauth-protected-resource/mcp"
            self.send_json(401, WWW_Authenticate=f'Bearer resource_metadata="{metadata}"')
        elif "id" not in (message := json.loads(body)):
            self.send_json(202)
        else:
            result = create_result(_SCRIPT, message)
            fields = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
            self.send_json(200, {"jsonrpc": "2.0", "id": message["id"], **fields})

    def issue_tokens(self, form):
        """Authorization codes and refresh tokens are each valid once."""
        if form["grant_type"] == "authorization_code":
            digest = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            is_valid = self.server.challenges.pop(form["code"], None) == digest.decode().rstrip("=")
        else:
            is_valid = form["refresh_token"] in self.server.refresh_tokens
            self.server.refresh_tokens.discard(form["refresh_token"])
        if not is_valid:
            self.send_json(400, {"error": "invalid_grant"})
            return
        tokens = {"access_token": secrets.token_hex(), "refresh_token": secrets.token_hex()}
        self.server.access_tokens.add(tokens["access_token"])
        self.server.refresh_tokens.add(tokens["refresh_token"])
        self.server.grants.append(form["grant_type"])
        self.send_json(200, tokens | {"token_type": "Bearer", "expires_in": 3600})


@contextlib.contextmanager
def run_oauth_server():
    with OAuthServer() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
