"""`jetd serve`, `start`, `stop` and `status`."""

import logging
import os
import time

import click

from jetd.cli.flags import json_flag
from jetd.cli.problems import list_problems, warn_of_ignored_variables, warn_of_problems
from jetd.cli.terminal import print_json, print_line, print_table
from jetd.client import Client, DaemonUnavailable, to_json
from jetd.v1 import jetd_pb2 as pb

_START_SECONDS = 60
_HEALTH_CHECK_TIMEOUT_SECONDS = 3


@click.command()
@click.option("--replace", is_flag=True, help="Take over from a running daemon.")
@click.option("--lock-fd", type=int, hidden=True)
def serve(replace: bool, lock_fd: int | None) -> None:
    """Run the daemon in the foreground, with this environment."""
    # Before numpy loads. The workers share out the cores themselves, and idle BLAS threads spin.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    from jetd.daemon import server

    code = server.serve(lock_fd, replace=replace)
    logging.shutdown()
    # A normal exit would wait for worker threads, and one may be in the middle of a download.
    os._exit(code)


def _is_unresponsive(client: Client) -> bool:
    return client.connection.launcher.is_listening() and client.connection.is_unresponsive(
        _HEALTH_CHECK_TIMEOUT_SECONDS
    )


@click.command()
def start() -> None:
    """Start the daemon in the background, with this environment, and return once it is ready."""
    with Client(autostart=False, wait_for_models=True) as client:
        launcher = client.connection.launcher
        if _is_unresponsive(client):
            launcher.stop(drain=False)
        deadline = time.monotonic() + _START_SECONDS
        found = None
        while found is None or (_is_loading(found) and time.monotonic() < deadline):
            launcher.ensure_listening(deadline, os.environ)
            try:
                found = client.status()
            except DaemonUnavailable:
                # An older daemon was asked, and is giving way.
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.02)
    print_line(f"jetd is running (pid {found.pid}).")
    for model in found.models:
        if model.state in ("downloading", "failed"):
            print_line(
                f"{model.name}: {_format_model_state(model)}. Until it is ready, answers use keywords and patterns."
            )
    warn_of_problems(found)


def _is_loading(found: pb.StatusResponse) -> bool:
    return any(model.state == "loading" for model in found.models)


@click.command()
def stop() -> None:
    """Let running calls finish, then stop the daemon."""
    with Client(autostart=False) as client:
        stopped = client.connection.launcher.stop(drain=not _is_unresponsive(client))
    print_line("jetd has stopped." if stopped else "jetd was not running.")


@click.command()
@json_flag
def status(as_json: bool) -> None:
    """Show the daemon, its models, and when each host last called. It starts nothing."""
    with Client(autostart=False, wait_for_models=True) as client:
        try:
            found = client.status()
        except DaemonUnavailable as error:
            if as_json:
                print_json(
                    {"running": False, "pid": client.connection.launcher.get_running_pid(), "reason": str(error)}
                )
            else:
                print_line(f"{str(error).capitalize()}. `jetd start` starts a new one.")
            return
    if as_json:
        print_json({"running": True, **to_json(found)})
        return
    rows = [
        ("daemon", f"jetd {found.version}, pid {found.pid}, up {found.uptime_s:,.0f} s"),
        ("socket", found.socket),
        ("provider", found.provider),
        *(("model", f"{model.name}: {_format_model_state(model)}") for model in found.models),
        *(("last call", f"{host}: {when}") for host, when in sorted(found.last_calls.items())),
        *(("paused", "everywhere" if project == "/" else project) for project in found.paused),
        *(("problem", problem) for problem in list_problems(found)),
    ]
    print_table((), rows)
    warn_of_ignored_variables(found)


def _format_model_state(model: pb.ModelState) -> str:
    if model.state == "downloading":
        return f"downloading, {model.downloaded_mb:.0f} of {model.total_mb:.0f} MB"
    return f"{model.state} ({model.error})" if model.error else model.state
