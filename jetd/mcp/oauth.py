"""Sign in to an HTTP server with OAuth. The SDK discovers, registers, stores and refreshes."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

import httpx2
from mcp.client.oauth import (
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
    authorize_in_browser,
)

from jetd import paths
from jetd.errors import BadInput, JetdError
from jetd.mcp.entries import ServerEntry

_LINK_TIMEOUT_SECONDS = 3


async def create_auth(name: str, entry: ServerEntry) -> UserAuth | None:
    """Return the authentication for an expanded entry; None if it has credentials of its own or disables OAuth.

    A request without valid tokens raises AuthorizationRequiredError. It never opens a browser.
    """
    options = entry.oauth
    has_credentials = httpx2.URL(entry.url).userinfo or "authorization" in map(str.lower, entry.headers)
    if has_credentials or not (options and options.enabled):
        return None

    def bind_settings(settings: ServerSettings) -> UserAuth:
        store = FileOAuthStore(paths.get_state_dir() / "oauth", encryption_key=None)
        # Two entries with one URL may be two accounts.
        return OAuthApp("jetd", store=store, server_settings={entry.url: settings}).auth(
            entry.url, user_id="local", account=name
        )

    scopes = options.scopes.split() if isinstance(options.scopes, str) else options.scopes
    try:
        settings = ServerSettings(
            scopes=scopes or None,
            redirect_uri=options.redirect_uri or None,
            allow_fixed_redirect_uri=bool(options.redirect_uri),
        )
        if options.client_id:
            issuer = (await bind_settings(settings).discover()).authorization_server.issuer
            secret = options.client_secret or None
            client = RegisteredClient(issuer=issuer, client_id=options.client_id, client_secret=secret)
            settings = replace(settings, client=client)
        return bind_settings(settings)
    except ValueError:
        raise BadInput("the entry's url or oauth settings are invalid") from None


async def sign_in(name: str, entry: ServerEntry, open_url: Callable[[str], Awaitable[object]] | None = None) -> None:
    """Run the authorization code flow, by default in the system browser. Raises JetdError."""
    try:
        if not (entry.url and (auth := await create_auth(name, entry))):
            raise BadInput(f"the server {name} does not use OAuth")
        await authorize_in_browser(auth, open_url=open_url)
    except OAuthError as error:
        raise JetdError(f"sign-in to {name} failed: {error}") from None


class BackgroundSignIn:
    """A flow that waits for the user to open a loopback link, which the agent passes on."""

    def __init__(self, name: str, entry: ServerEntry, on_success: Callable[[], None]) -> None:
        self._link: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._run_flow(name, entry, on_success))

    async def _run_flow(self, name: str, entry: ServerEntry, on_success: Callable[[], None]) -> None:
        async def store_link(link: str) -> None:
            self._link.set_result(link)

        try:
            await sign_in(name, entry, store_link)
        except JetdError:
            if not self._link.done():
                self._link.set_result(None)
        else:
            on_success()

    async def get_link(self) -> str | None:
        """Return the link; None if the flow failed to start or is slow to."""
        await asyncio.wait([self._link], timeout=_LINK_TIMEOUT_SECONDS)
        return self._link.result() if self._link.done() else None
