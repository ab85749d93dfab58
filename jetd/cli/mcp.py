"""`jetd mcp`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jetd.cli.flags import PATH
from jetd.errors import BadInput

if TYPE_CHECKING:
    from jetd.mcp.config import ServerConfig
    from jetd.settings.schema import Settings


@click.command()
@click.option("--host", default="mcp", help="Whose skills and rules to use. The default is every host's skills.")
@click.option("--servers", type=PATH, metavar="FILE", multiple=True, help="A file of MCP servers to serve. Repeatable.")
@click.option("--no-skills", is_flag=True, help="Offer no skills, for a host that keeps its own list.")
@click.option("--login", metavar="SERVER", help="Sign in to one of the servers with OAuth, and exit.")
def mcp(host: str, servers: tuple[Path, ...], no_skills: bool, login: str | None) -> None:
    """Serve skills, the filter and optionally your MCP servers over MCP, on standard input and output."""
    import asyncio
    import gc

    # Collections during the imports would only delay the first response. serve_requests enables them again.
    gc.disable()
    from jetd import hosts
    from jetd.mcp.config import read_servers_files

    host = host or "mcp"
    if host not in ("mcp", *hosts.BUILT_IN_HOSTS):
        from jetd.hosts.discovery import load_discoveries

        # Refuse an unknown host now, and not at each call.
        load_discoveries(host, defaults=False)
    files = [file.expanduser().absolute() for file in servers]
    configs = read_servers_files(files, host)
    if login:
        _sign_in(host, login, configs)
        return
    from jetd.mcp.definitions import EAGER_HOSTS
    from jetd.mcp.server import serve_requests

    offers_skills = not no_skills and (bool(files) or host not in EAGER_HOSTS or _has_skills(host))
    asyncio.new_event_loop().run_until_complete(serve_requests(host, files, configs, offers_skills, _read_settings))
    # A normal exit would join the client's threads, which may be waiting for the daemon's models.
    os._exit(0)


def _has_skills(host: str) -> bool:
    """Return whether the user has a skill, other than jetd's own, whose hiding could pay for the skill tools."""
    from jetd.hosts.discovery import find_skills

    skills = find_skills(host, str(Path.cwd()), _read_settings().skill_dirs).skills
    return any(skill.name != "jev-memory" for skill in skills)


def _sign_in(host: str, name: str, configs: dict[str, ServerConfig]) -> None:
    import asyncio

    from jetd.mcp.oauth import sign_in

    if (config := configs.get(name)) is None:
        raise BadInput(f"the --servers files have no enabled server named {name!r}")
    asyncio.run(sign_in(name, config.expand_entry(host, Path.cwd())))
    click.echo(f"Signed in to {name}.")


def _read_settings() -> Settings:
    from jetd.settings.sources import resolve_settings

    # Not this process's variables: the host may have loaded them from a project's .env.
    return resolve_settings({}).settings
