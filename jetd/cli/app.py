"""The table of commands."""

import io
import os
import sys
from importlib import import_module

import click

from jetd import __version__
from jetd.cli.terminal import warn
from jetd.errors import JetdError

# Each command is an attribute of a module of jetd.cli.
_COMMANDS = {
    "Decide": {
        "route": "route.route",
        "filter": "passages.filter_passages",
        "screen": "passages.screen",
        "prune": "prune.prune",
        "skills": "skills.skills",
    },
    "Connect hosts": {
        "install": "install.install",
        "uninstall": "install.uninstall",
        "mcp": "mcp.mcp",
        "hook": "hook.hook",
    },
    "Stay in charge": {
        "trust": "trust.trust",
        "learn": "learn.manage_learning",
        "why": "why.why",
        "withheld": "withheld.withheld",
        "pause": "pause.pause",
        "resume": "pause.resume",
        "stats": "stats.stats",
        "log": "log.log",
    },
    "Run the daemon": {
        "start": "daemon.start",
        "stop": "daemon.stop",
        "serve": "daemon.serve",
        "status": "daemon.status",
        "doctor": "doctor.doctor",
        "config": "config.config",
        "models": "models.models",
    },
    "Measure": {"report": "report.report", "eval": "evaluate.evaluate", "regret": "regret.regret"},
}


_LOCATIONS = {name: location for commands in _COMMANDS.values() for name, location in commands.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_LOCATIONS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _LOCATIONS:
            return None
        module, attribute = _LOCATIONS[cmd_name].split(".")
        command: click.Command = getattr(import_module(f"jetd.cli.{module}"), attribute)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _COMMANDS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(heading):
                formatter.write_dl([(name, one.get_short_help_str(120)) for name, one in commands.items() if one])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="jetd %(version)s")
def _jetd() -> None:
    """Just enough tools: decides what enters an AI agent's context."""


def run(arguments: list[str]) -> int:
    """Returns the exit code."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that is not UTF-8 cannot show every name.
        sys.stdout.reconfigure(errors="replace")
    try:
        _jetd(arguments, prog_name="jetd")
    except SystemExit as leaving:
        return int(leaving.code or 0)
    except (JetdError, OSError) as error:
        warn(f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error)
        return 1
    return 0
