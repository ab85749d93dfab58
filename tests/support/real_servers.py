"""Real MCP servers, installed from npm. Listing their tools needs no network and no valid credentials."""

import shutil
import subprocess

from filelock import FileLock

from tests.support.editors import OUTER_ENVIRONMENT
from tests.support.environment import REPOSITORY

# By server name: the package, its program, and the variables without which it does not start.
REAL_SERVERS = {
    "filesystem": ("@modelcontextprotocol/server-filesystem@2026.8.31", "mcp-server-filesystem", ()),
    "everything": ("@modelcontextprotocol/server-everything@2026.8.31", "mcp-server-everything", ()),
    "memory": ("@modelcontextprotocol/server-memory@2026.8.31", "mcp-server-memory", ()),
    "thinking": ("@modelcontextprotocol/server-sequential-thinking@2026.8.31", "mcp-server-sequential-thinking", ()),
    "github": ("@modelcontextprotocol/server-github@2025.4.8", "mcp-server-github", ()),
    "gitlab": ("@modelcontextprotocol/server-gitlab@2025.4.25", "mcp-server-gitlab", ("GITLAB_PERSONAL_ACCESS_TOKEN",)),
    "slack": ("@modelcontextprotocol/server-slack@2025.4.25", "mcp-server-slack", ("SLACK_BOT_TOKEN", "SLACK_TEAM_ID")),
    "maps": ("@modelcontextprotocol/server-google-maps@0.6.2", "mcp-server-google-maps", ("GOOGLE_MAPS_API_KEY",)),
    "notion": ("@notionhq/notion-mcp-server@2.7.0", "notion-mcp-server", ()),
    "playwright": ("@playwright/mcp@0.0.88", "playwright-mcp", ()),
}


def install_real_server(name, *arguments):
    """Install the server once, and return its entry."""
    package, program, variables = REAL_SERVERS[name]
    directory = REPOSITORY / ".cache/hosts" / f"mcp-{name}-{package.rpartition('@')[2]}"
    with FileLock(f"{directory}.lock"):
        if not (directory / "complete").exists():
            options = ["--silent", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", directory]
            subprocess.run(["npm", "install", *options, package], check=True, env=OUTER_ENVIRONMENT)
            (directory / "complete").touch()
    script = (directory / "node_modules/.bin" / program).resolve(strict=True)
    environment = dict.fromkeys(variables, "dummy")
    return {"command": shutil.which("node"), "args": [str(script), *map(str, arguments)], "env": environment}
