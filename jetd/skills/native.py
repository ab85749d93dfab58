"""Run a host's own listing command, which calls no model."""

import os
import subprocess
import tempfile
from pathlib import Path

_TIMEOUT_SECONDS = 40


def run_listing_command(command: list[str], directory: Path, stdin: str = "", **variables: str) -> str:
    """Return the standard output of `command`. Raise OSError or SubprocessError if it is missing or fails."""
    # Some hosts exit before a pipe has taken all of a long output.
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        subprocess.run(
            command,
            input=stdin.encode(),
            stdout=output,
            stderr=subprocess.DEVNULL,
            cwd=directory,
            env={**os.environ, "PWD": str(directory), **variables},
            timeout=_TIMEOUT_SECONDS,
            check=True,
        )
        output.seek(0)
        return output.read()
