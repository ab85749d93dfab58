"""Storing files so that a crash or a full disk leaves the old one whole."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jetd.errors import JetdError

STATE_FORMAT = 1


def write_atomically(
    path: Path, content: str | bytes, mode: int | None = None, *, before_replace: Callable[[], None] | None = None
) -> None:
    """Replace the file, through any symlink. It keeps its mode unless one is given; a new file is 0600."""
    # Imported late: most hook processes only read.
    import tempfile

    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode is None:
        mode = path.stat().st_mode & 0o777 if path.exists() else 0o600
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".draft")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        if before_replace:
            before_replace()
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def format_state_file(fields: dict[str, Any]) -> str:
    """jetd's own state, as a JSON object that names its format."""
    return json.dumps({"format": STATE_FORMAT, **fields}, indent=1) + "\n"


def remove_temporary_files(path: Path) -> None:
    """Remove what killed writers of the file left beside it. The caller must keep other writers out."""
    path = path.resolve()
    for draft in path.parent.glob(f".{path.name}.*.draft"):
        draft.unlink(missing_ok=True)


def write_state_file(path: Path, fields: dict[str, Any]) -> None:
    write_atomically(path, format_state_file(fields))


def read_state_file(path: Path) -> dict[str, Any]:
    """What write_state_file stored; empty if nothing was."""
    try:
        fields = json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError:
        return {}
    except (OSError, ValueError) as error:
        raise JetdError(f"cannot read {path}: {error}") from None
    if not isinstance(fields, dict) or fields.pop("format", None) != STATE_FORMAT:
        raise JetdError(f"cannot read {path}: it is not in format {STATE_FORMAT}")
    return fields
