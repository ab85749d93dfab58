"""The files that the installer writes beside this module, and the plugin's own state files."""

import json
import tempfile
from functools import cache
from pathlib import Path

from hermes_constants import get_hermes_home

from .request import Json

_STATE_FORMAT = 1


def get_data_directory() -> Path:
    """Return the state directory of the current profile. One gateway process can serve several profiles."""
    return Path(get_hermes_home()) / "jetd-plugin"


@cache
def read_installed_file(name: str) -> Json:
    fields: Json = json.loads(Path(__file__).with_name(name).read_bytes())
    return fields


def get_message(key: str) -> str:
    return str(read_installed_file("messages.json")[key])


def get_tool_definition(role: str) -> Json:
    """Return the name, description and parameters of jetd's tool for `role`: find, call, filter or read."""
    definition: Json = read_installed_file("messages.json")[f"{role}_tool"]
    return definition


def get_tool_name(role: str) -> str:
    return str(get_tool_definition(role)["name"])


def read_state_file(path: Path) -> Json:
    """Return the stored fields, or none if `path` does not exist. Raises OSError and ValueError."""
    try:
        fields = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    if not isinstance(fields, dict) or fields.pop("format", None) != _STATE_FORMAT:
        raise ValueError(f"{path} is not in format {_STATE_FORMAT}")
    return fields


def write_state_file(path: Path, fields: Json) -> None:
    write_atomically(path, json.dumps({"format": _STATE_FORMAT, **fields}))


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as directory:
        temporary = Path(directory, path.name)
        temporary.touch(path.stat().st_mode if path.exists() else 0o600)
        temporary.write_text(text, encoding="utf-8", newline="")
        temporary.replace(path)
