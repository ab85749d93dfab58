"""Remember which provider each plain `api_key` and each `base_url` was first used with."""

import contextlib
import hashlib
from collections.abc import Mapping
from pathlib import Path

from jetd import paths
from jetd.errors import JetdError
from jetd.files import read_state_file, write_state_file

# The provider's name, by the value's fingerprint.
KeyOwners = Mapping[str, str]


def compute_fingerprint(value: object) -> str:
    return hashlib.sha256(str(value).strip().encode(errors="replace")).hexdigest()[:16]


def _get_path() -> Path:
    return paths.get_state_dir() / "key-owners.json"


def read_key_owners() -> KeyOwners:
    """Return the stored owners. Raise JetdError if the file is damaged or of an unknown format."""
    owners = read_state_file(_get_path()).get("owners", {})
    if not (isinstance(owners, dict) and all(isinstance(owner, str) for owner in owners.values())):
        raise JetdError(f"cannot read {_get_path()}: its owners are damaged")
    return owners


def save_key_owners(owners: KeyOwners) -> None:
    # On a full disk they still hold for as long as the daemon runs.
    with contextlib.suppress(OSError):
        write_state_file(_get_path(), {"owners": owners})
