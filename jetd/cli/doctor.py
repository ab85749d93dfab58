"""`jetd doctor`."""

import json
import secrets
import time
from collections.abc import Iterator
from pathlib import Path

import click

from jetd import __version__, paths
from jetd.cli.flags import json_flag
from jetd.cli.problems import warn_of_ignored_variables
from jetd.cli.terminal import print_json, print_line
from jetd.client import Client
from jetd.errors import DaemonUnavailable
from jetd.hosts.discovery import find_skills
from jetd.install.health import Finding, check_installs, compare_skill_lists
from jetd.skills.roots import Duplicate
from jetd.v1 import jetd_pb2 as pb

_START_SECONDS = 30
_SHOWN_SKIPPED_SKILLS = 5
_STYLES = {"ok": "", "note": "yellow", "problem": "red"}

_SET_KEY = "run `jetd config set api_key -` and paste this provider's key"
_CHECK_SERVER = "check that the server is running, and that base_url names it"
_CHECK_PROTOCOL = "check that base_url, provider and model belong together"
# By the code in a failure's reason.
_PROVIDER_FIXES = {
    "no_key": _SET_KEY,
    "auth_failed": _SET_KEY,
    "no_model": "run `jetd config set model NAME`",
    "insecure_url": "use an https:// base_url, or a tunnel to 127.0.0.1",
    "credits_exhausted": "add credit to the provider's account",
    "rate_limited": "wait, or raise the account's rate limit",
    "network": _CHECK_SERVER,
    "timeout": f"{_CHECK_SERVER}; for a slow model, raise filter_timeout_ms",
    "overloaded": "try again later",
    "http_5": "try again later, or read the server's log",
    "http_3": "set base_url to the address that it redirects to",
    "state_too_large": "give the model a longer context",
}
_CHAT_FIX = f"{_CHECK_PROTOCOL}; then try `jetd config set chat_format json_schema`, or chat_reasoning"


@click.command()
@json_flag
def doctor(as_json: bool) -> None:
    """Check the daemon, models, skills, settings, provider and installs, and say how to fix each problem."""
    findings = [*_check_services(), *check_installs()]
    if as_json:
        print_json({"findings": [finding._asdict() for finding in findings]})
    else:
        for check, level, detail, fix in findings:
            print_line(f"{level:<8}{check:<10}{detail}", _STYLES[level])
            if fix:
                print_line(f"{'':<18}Fix: {fix}")
    if any(finding.level == "problem" for finding in findings):
        raise SystemExit(1)


def _check_services() -> Iterator[Finding]:
    with Client(wait_for_models=True, start_timeout=_START_SECONDS) as client:
        try:
            status = _wait_for_loaded_models(client)
        except DaemonUnavailable as error:
            fix = f"run `jetd start`; if that fails, read {paths.get_log_dir() / 'daemon.log'}"
            yield Finding("daemon", "problem", f"{error}, so only the installs were checked", fix)
            return
        warn_of_ignored_variables(status)
        yield from _check_daemon(status)
        yield from map(_check_model, status.models)
        yield from _check_skills(status)
        yield _check_settings(status)
        yield _check_provider(client, status)


def _wait_for_loaded_models(client: Client) -> pb.StatusResponse:
    deadline = time.monotonic() + _START_SECONDS
    status = client.status()
    while any(model.state == "loading" for model in status.models) and time.monotonic() < deadline:
        time.sleep(0.05)
        status = client.status()
    return status


def _check_daemon(status: pb.StatusResponse) -> Iterator[Finding]:
    running = f"jetd {status.version}, pid {status.pid}"
    if status.version == __version__:
        yield Finding("daemon", "ok", running)
    else:
        yield Finding("daemon", "note", f"{running}, but this command is {__version__}", "upgrade or remove this copy")
    for warning in status.warnings:
        yield Finding("daemon", "note", warning)


def _check_model(model: pb.ModelState) -> Finding:
    if model.state == "failed":
        fix = "run `jetd models pull`; HF_ENDPOINT names a mirror, and the model_dir setting an offline copy"
        return Finding("models", "problem", f"{model.name}: {model.error}", fix)
    if model.state in ("downloading", "loading"):
        return Finding("models", "note", f"{model.name} is {model.state}", "wait; `jetd status` shows the progress")
    return Finding("models", "ok", f"{model.name} is {'ready' if model.state == 'ready' else 'not needed yet'}")


def _check_skills(status: pb.StatusResponse) -> Iterator[Finding]:
    directories = json.loads(status.settings["skill_dirs"].value)
    for directory in directories:
        if not Path(directory).is_dir():
            yield Finding(
                "skills", "note", f"{directory} is not a directory", "create it, or take it out of skill_dirs"
            )
    view = find_skills(cwd=str(Path.cwd()), extra_dirs=directories)
    yield Finding("skills", "ok", f"{len(view.skills):,} found, {len(view.skipped):,} skipped")
    yield from compare_skill_lists(directories)
    # Each host needs its own copy of a skill, such as the one that `jetd install` adds.
    unavailable = [skipped for skipped in view.skipped if not isinstance(skipped, Duplicate)]
    for path, reason in unavailable[:_SHOWN_SKIPPED_SKILLS]:
        yield Finding("skills", "note", f"{path}: {reason}", "edit or remove it; `jetd skills` lists every such file")


def _check_settings(status: pb.StatusResponse) -> Finding:
    directory = paths.get_config_file().parent
    if status.settings_error:
        return Finding("settings", "problem", status.settings_error, f"correct that; the files are in {directory}")
    return Finding("settings", "ok", f"read from {directory}")


def _check_provider(client: Client, status: pb.StatusResponse) -> Finding:
    """Call the provider through the daemon, so that the daemon's key, proxy and deadline are tested."""
    if status.provider == "onboard":
        return Finding("provider", "ok", "onboard: nothing leaves this machine")
    endpoint = f"{status.provider} at {status.settings['base_url'].value}"
    # A new query each time, or the daemon would respond from its cache.
    query = f"When does library {secrets.token_hex(3)} open?"
    response = client.filter(query, [{"id": "hours", "text": "The library opens at nine on weekdays."}])
    if response.status == "ok":
        return Finding("provider", "ok", f"{endpoint} answered in {response.latency_ms} ms")
    default_fix = _CHAT_FIX if status.provider == "openai" else _CHECK_PROTOCOL
    fix = next((fix for code, fix in _PROVIDER_FIXES.items() if code in response.reason), default_fix)
    return Finding("provider", "problem", f"{endpoint}: {response.reason}", fix)
