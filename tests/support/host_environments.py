"""Hosts from PyPI, each in an environment of its own under .cache/."""

import subprocess

from filelock import FileLock

from tests.support.environment import REPOSITORY

# The oldest Python that Hermes supports, so that newer syntax in its plugin fails the tests.
_HOST_PYTHON = "3.11"


def install_host(requirement):
    """Install `requirement` unless it is cached, and return the environment's bin directory."""
    directory = REPOSITORY / ".cache/hosts" / f"{requirement.replace('==', '-')}-py{_HOST_PYTHON}"
    with FileLock(f"{directory}.lock"):
        if not (directory / "complete").exists():
            venv = ["uv", "venv", "--quiet", "--clear", "--no-project", "--python", _HOST_PYTHON, directory]
            subprocess.run(venv, check=True)
            subprocess.run(["uv", "pip", "install", "--quiet", "--python", directory, requirement], check=True)
            (directory / "complete").touch()
    return directory / "bin"


def snapshot(directory):
    """Return every path under `directory`, with the bytes of each file."""
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}
