"""`jetd config`."""

import getpass
import os
import sys
from typing import TYPE_CHECKING

import click

from jetd.cli.flags import json_flag
from jetd.cli.terminal import escape_text, print_json, print_line, print_table, warn
from jetd.errors import BadInput, DaemonUnavailable

if TYPE_CHECKING:
    from jetd.v1 import jetd_pb2 as pb


def _get_daemon_status() -> pb.StatusResponse | None:
    from jetd.client import Client

    with Client(autostart=False, wait_for_models=True) as client:
        try:
            return client.status()
        except DaemonUnavailable:
            return None


def _get_running_provider() -> str | None:
    status = _get_daemon_status()
    return status.provider if status else None


def _get_settings_in_force() -> dict[str, pb.Setting]:
    """Return the running daemon's settings, or else those that `jetd start` would give it. Warns of any problem."""
    from jetd.cli.problems import warn_of_problems
    from jetd.settings.schema import KEYS
    from jetd.settings.sources import resolve_settings

    if status := _get_daemon_status():
        warn_of_problems(status)
        return {key: status.settings[key] for key in KEYS}
    resolved = resolve_settings(os.environ)
    for problem in filter(None, (resolved.error, *resolved.warnings)):
        warn(problem)
    return resolved.describe()


@click.group(invoke_without_command=True)
@json_flag
@click.pass_context
def config(context: click.Context, as_json: bool) -> None:
    """Show each setting and where it came from, or change one."""
    from jetd import paths

    if context.invoked_subcommand:
        return
    settings = _get_settings_in_force()
    if as_json:
        print_json({key: {"value": setting.value, "source": setting.source} for key, setting in settings.items()})
        return
    print_table(
        ("setting", "value", "from"),
        ((key, setting.value, setting.source) for key, setting in settings.items()),
        ["dim" if setting.source == "default" else "" for setting in settings.values()],
    )
    print_line(f"The files are in {paths.get_config_file().parent}")


@config.command()
@click.argument("key")
@json_flag
def get(key: str, as_json: bool) -> None:
    """Print the value in force. A key is never printed."""
    from jetd.settings.schema import KEYS, describe_unknown_key

    if key not in KEYS:
        raise BadInput(describe_unknown_key(key))
    setting = _get_settings_in_force()[key]
    if as_json:
        print_json({"value": setting.value, "source": setting.source})
    else:
        print(escape_text(setting.value))


# A value may start with a dash, as a negative number does.
@config.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key", required=False)
@click.argument("value", required=False)
@click.option("--json", "as_json", is_flag=True, help="Save all of a JSON object from standard input, or none of it.")
def set_(key: str | None, value: str | None, as_json: bool) -> None:
    """Save a setting in config.toml. An api_key is saved for the current provider alone.

    Separate a list's entries with commas. A VALUE of - is read from standard input.
    """
    from jetd.cli.streams import read_input
    from jetd.messages import parse_json
    from jetd.settings.editing import update_settings
    from jetd.settings.sources import SettingSources

    if as_json and key in (None, "-") and value is None:
        if not isinstance(values := parse_json(read_input()), dict):
            raise BadInput("standard input must be a JSON object")
        update_settings(values, _get_running_provider())
        return
    if as_json or key is None or value is None:
        raise click.UsageError("give KEY and VALUE, or --json")
    if value == "-":
        value = getpass.getpass(f"{key}: ") if sys.stdin.isatty() else read_input()
        if not value.strip():
            raise BadInput("standard input is empty")
    update_settings({key: value}, _get_running_provider())
    if key == "provider" and value != "onboard":
        sources = SettingSources({})
        for kept in (entries[0] for name in ("base_url", "model") if (entries := sources.find_entries(name))):
            warn(f"{kept.source} also sets {kept.name}; check that it suits {value}")


@config.command()
@click.argument("key")
def unset(key: str) -> None:
    """Remove a setting from config.toml."""
    from jetd.settings.editing import update_settings

    update_settings({key: None}, _get_running_provider())
