"""Select the daemon's environment variables.

A host may have loaded a project's .env, and all projects share one daemon. So `jetd install` records the user's
variables, and a daemon that starts on demand gets those, whichever process starts it.
"""

import contextlib
import os
import re
import site
import sys
from pathlib import Path

from jetd import paths
from jetd.errors import JetdError
from jetd.files import read_state_file, write_state_file

LOCATION_VARIABLES = ("HOME", "JETD_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME")
_DIRECTORY_VARIABLES = (
    *LOCATION_VARIABLES,
    *("HF_HOME", "HF_HUB_CACHE", "XDG_DATA_HOME"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "DSH_HOME", "GEMINI_CLI_HOME", "HERMES_HOME"),
    "OPENCODE_CONFIG_DIR",
)
_PROXY = re.compile(r"(?i)(https?|all)_proxy")
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_OTHER_VARIABLES = re.compile(
    r"HF_ENDPOINT|HF_HUB_(OFFLINE|DISABLE_XET|\w+_TIMEOUT)|NO_PROXY|no_proxy|OPENCODE_DISABLE_\w+|LANG|LC_\w+|TZ"
)
# These load code, so they are taken only from the shell that runs `jetd install`.
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "PYTHONUSERBASE")
_URL_CREDENTIALS = re.compile(r"(?:(?<=://)|^)[^\s/]*@")


def remove_url_credentials(text: str) -> str:
    """Return `text` without the `user:password@` of any URL in it."""
    return _URL_CREDENTIALS.sub("", text)


def get_interpreter_command() -> list[str]:
    """Return the command that runs this jetd with neither PYTHONPATH nor the working directory on `sys.path`."""
    # -I also excludes the directory that `pip install --user` installs to.
    uses_user_site = site.ENABLE_USER_SITE and site.getusersitepackages() in sys.path
    return [sys.executable, "-EP" if uses_user_site else "-I", "-m", "jetd"]


def read_directory_variables(names: tuple[str, ...] = _DIRECTORY_VARIABLES) -> dict[str, str]:
    """Return those of `names` that are set in this process, as absolute paths."""
    variables = {**os.environ, "HOME": str(Path.home())}
    return {name: str(Path(variables[name]).expanduser().absolute()) for name in names if variables.get(name)}


def _read_allowed_variables() -> dict[str, str]:
    return {
        **read_directory_variables((*_DIRECTORY_VARIABLES, *_CERTIFICATE_VARIABLES)),
        **{
            name: value
            for name, value in os.environ.items()
            if value and (_PROXY.fullmatch(name) or _OTHER_VARIABLES.fullmatch(name))
        },
    }


def read_user_environment() -> dict[str, str]:
    """Return the variables that `jetd install` records. A mirror's password is omitted, like HF_TOKEN."""
    variables = _read_allowed_variables() | {name: os.environ[name] for name in _LOADER_VARIABLES if name in os.environ}
    if "HF_ENDPOINT" in variables:
        variables["HF_ENDPOINT"] = remove_url_credentials(variables["HF_ENDPOINT"])
    return dict(sorted(variables.items()))


def has_mirror_credentials() -> bool:
    mirror = os.environ.get("HF_ENDPOINT", "")
    return remove_url_credentials(mirror) != mirror


def get_environment_file() -> Path:
    return paths.get_state_dir() / "environment.json"


def save_user_environment() -> None:
    if read_saved_environment() != (variables := read_user_environment()):
        write_state_file(get_environment_file(), {"directory": str(paths.get_state_dir()), "variables": variables})


def read_saved_environment() -> dict[str, str] | None:
    """Return what `jetd install` recorded; None if there is no record for this state directory."""
    with contextlib.suppress(JetdError, KeyError):
        record = read_state_file(get_environment_file())
        # A copied state directory must not start the daemon of the original.
        if os.path.realpath(record["directory"]) == os.path.realpath(paths.get_state_dir()):
            return dict(record["variables"])
    return None


def build_daemon_environment() -> dict[str, str]:
    """Return the complete environment of a daemon that starts on demand."""
    if (variables := read_saved_environment()) is not None:
        # The record has no password, so take it from this process if it names the same mirror.
        mirror = os.environ.get("HF_ENDPOINT", "")
        if remove_url_credentials(mirror) == variables.get("HF_ENDPOINT"):
            variables["HF_ENDPOINT"] = mirror
    elif paths.PINNED_STATE_VARIABLE in os.environ:
        variables = read_directory_variables(LOCATION_VARIABLES)
    else:
        variables = _read_unrecorded_environment()
    return {"PATH": os.defpath, **variables}


def _read_unrecorded_environment() -> dict[str, str]:
    variables = _read_allowed_variables()
    dropped: list[str] = []
    if any(name.upper() in ("HTTPS_PROXY", "ALL_PROXY") for name in variables):
        # A proxy with its own certificate authority can read the API key and every request.
        dropped += _CERTIFICATE_VARIABLES
    # These two change the settings or the models without changing the socket.
    dropped += [name for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME") if _is_in_project(variables.get(name))]
    return {name: value for name, value in variables.items() if name not in dropped}


def _is_in_project(directory: str | None) -> bool:
    """Return whether `directory` is under the working directory, unless that contains the home directory."""
    with contextlib.suppress(FileNotFoundError):
        project = Path.cwd()
        if directory and not Path.home().resolve().is_relative_to(project):
            # ~/.config is the user's, also for a command that is run in it.
            return project in Path(directory).resolve().parents
    return False
