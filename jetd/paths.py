"""Locate jetd's files. `JETD_HOME` puts them all under one directory."""

import os
from pathlib import Path

from jetd.errors import JetdError

SOCKET_NAME = "jetd.sock"
# Set by the commands that `jetd install` writes. It spares a hook the import of platformdirs.
PINNED_STATE_VARIABLE = "_JETD_STATE_DIR"
# sun_path holds 104 bytes on macOS and 108 on Linux, terminator included.
_MAX_SOCKET_PATH_BYTES = 103
_MAX_SOCKET_NAME = "hooks.sock"


def _get_directory(platform_kind: str, name_in_home: str = "") -> Path:
    if home := os.environ.get("JETD_HOME"):
        return Path(home).expanduser().absolute() / name_in_home
    if platform_kind == "state" and (pinned := os.environ.get(PINNED_STATE_VARIABLE)):
        return Path(pinned)
    import platformdirs

    return Path(getattr(platformdirs, f"user_{platform_kind}_dir")("jetd"))


def get_config_file() -> Path:
    return _get_directory("config") / "config.toml"


def get_env_file() -> Path:
    return _get_directory("config") / ".env"


def get_cache_dir() -> Path:
    """Return the directory whose contents can be deleted at any time."""
    return _get_directory("cache", "cache")


def get_state_dir() -> Path:
    return _get_directory("state", "state")


def get_learned_file() -> Path:
    """Return the file of what routing has learned from use."""
    return get_state_dir() / "learned.npz"


def get_log_dir() -> Path:
    return _get_directory("log", "logs")


def get_scoring_log() -> Path:
    return get_log_dir() / "scores.jsonl"


def get_run_dir() -> Path:
    """Return the directory of the sockets and locks, creating it with mode 0700 if necessary.

    It is not under XDG_RUNTIME_DIR, which hosts often drop from their children's environment:
    they would start a second daemon.
    """
    directory = _get_directory("state") / "run"
    if len(os.fsencode(directory / _MAX_SOCKET_NAME)) > _MAX_SOCKET_PATH_BYTES:
        import zlib

        directory = Path(f"/tmp/jetd-{os.getuid()}-{zlib.crc32(os.fsencode(directory)):08x}")
    directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory.mkdir(mode=0o700, exist_ok=True)
    status = directory.lstat()
    if status.st_uid != os.getuid():
        raise JetdError(f"{directory} belongs to another user")
    if status.st_mode & 0o077:
        directory.chmod(0o700)
    return directory


def get_socket_file() -> Path:
    return get_run_dir() / SOCKET_NAME


def get_bundled_path(relative: str) -> Path:
    """Locate a file that ships with jetd but is outside the package in a checkout, such as the systemd unit."""
    package = Path(__file__).parent
    in_wheel = package / "bundled"
    return (in_wheel if in_wheel.is_dir() else package.parent) / relative
