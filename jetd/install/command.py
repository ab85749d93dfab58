"""Build the command that a host runs jetd with, and recognize it in a host's settings."""

import contextlib
import json
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from jetd import paths
from jetd.environment import LOCATION_VARIABLES, get_interpreter_command, read_directory_variables

_ENV = "/usr/bin/env"
_HOOK_COMMAND = re.compile(r"(^|[/ ])jetd['\"]? hook [\w.-]+( \|\| .*)?$")
_MISSING_PROGRAM_REPLY = json.dumps({"systemMessage": "jetd cannot be run. Reinstall it, then run: jetd install"})


def build_command(*arguments: str) -> list[str]:
    """Return the argv of `jetd ARGUMENTS`, pinned to the user's directories and isolated from PYTHON* variables."""
    interpreter = get_interpreter_command()
    # site reads PYTHONUSERBASE even under -E.
    names = LOCATION_VARIABLES if "-I" in interpreter else (*LOCATION_VARIABLES, "PYTHONUSERBASE")
    pinned = read_directory_variables(names) | {paths.PINNED_STATE_VARIABLE: str(paths.get_state_dir())}
    unset = [word for name in names if name not in pinned for word in ("-u", name)]
    return [_ENV, *unset, *(f"{name}={value}" for name, value in pinned.items()), *interpreter, *arguments]


def build_hook_command(host: str, *, reports_failure: bool = False) -> str:
    """Return a shell command that exits 0 even if jetd is missing: some hosts block the prompt on other codes."""
    fallback = f"echo {shlex.quote(_MISSING_PROGRAM_REPLY)}" if reports_failure else "true"
    return f"{shlex.join(build_command('hook', host))} || {fallback}"


def is_hook_command(command: str) -> bool:
    return _HOOK_COMMAND.search(command) is not None


def get_jetd_arguments(argv: Sequence[str], subcommand: str) -> list[str] | None:
    """Return what follows `jetd SUBCOMMAND` in `argv`; None if `argv` runs something else."""
    for index, word in enumerate(argv[1:], 1):
        if word == subcommand and Path(argv[index - 1]).name == "jetd":
            return list(argv[index + 1 :])
    return None


def find_missing_program(argv: Sequence[str]) -> str | None:
    """Return the path of the program, interpreter or package that `argv` needs and that no longer exists."""
    words = iter(argv[1:] if argv[0] == _ENV else argv)
    for program in words:
        if program == "-u":
            next(words, None)
        elif not re.match(r"\w+=", program):
            break
    else:
        return _ENV
    if (path := shutil.which(os.path.expandvars(program))) is None:
        return program
    if "-m" in argv:
        # `pip uninstall jetd` leaves the interpreter of a virtual environment, but removes the script beside it.
        script = Path(path).with_name("jetd")
        return str(script) if (script.parents[1] / "pyvenv.cfg").exists() and not script.exists() else None
    with contextlib.suppress(OSError), Path(path).open("rb") as file:
        if (shebang := re.match(rb"#!(/\S+)", file.readline(4096))) and not Path(os.fsdecode(shebang[1])).exists():
            return os.fsdecode(shebang[1])
    return None
