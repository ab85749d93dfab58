"""The command line. Only the module of the command that runs is imported."""

import gc
import os
import sys
from importlib import import_module

# Hosts start these on every prompt or session, so they do without the argument parser's import time.
_RUN_BY_HOSTS = {"hook": "jetd.hooks.main", "bridge": "jetd.cli.bridge"}
_THIN_CLIENTS = {*_RUN_BY_HOSTS, "route", "filter", "screen"}
# Allocations between collections. Imports make fewer than this, and no garbage to speak of.
_COLLECTION_THRESHOLD = 100_000


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments or arguments[0] not in _THIN_CLIENTS:
        sys.exit(_run_command(arguments))
    gc.set_threshold(_COLLECTION_THRESHOLD)
    _exit_without_cleanup(_run_command(arguments))


def _exit_without_cleanup(code: int) -> None:
    """Exit without tearing down gRPC and the interpreter, which would only add to the caller's wait."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(code)


def _run_command(arguments: list[str]) -> int:
    if arguments and arguments[0] in _RUN_BY_HOSTS and "--help" not in arguments:
        import_module(_RUN_BY_HOSTS[arguments[0]]).main(arguments[1:])
        return 0
    from jetd.cli.app import run

    return run(arguments)


def jev() -> None:
    """Run `jev rerank`, which is `jetd filter`."""
    if sys.argv[1:2] != ["rerank"]:
        is_help = sys.argv[1:] in (["--help"], ["-h"])
        print("usage: jev rerank [--jsonl] < request.json", file=sys.stdout if is_help else sys.stderr)
        sys.exit(0 if is_help else 2)
    main(["filter", *sys.argv[2:]])
