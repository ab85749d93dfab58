"""Change settings in config.toml. Comments and everything else in the file stay."""

import os
from collections.abc import Mapping
from pathlib import Path

import filelock
import tomlkit

from jetd import paths
from jetd.errors import BadInput
from jetd.files import remove_temporary_files, write_atomically
from jetd.settings.files import read_text
from jetd.settings.key_owners import compute_fingerprint, read_key_owners, save_key_owners
from jetd.settings.schema import KEYS, SAVED_KEYS, describe_unknown_key, parse_value
from jetd.settings.sources import SettingSources


def update_settings(values: Mapping[str, object], running_provider: str | None = None) -> None:
    """Save all of `values`, or raise and save none. None or an empty text removes a key.

    `running_provider` is the daemon's, whose environment may name one that this process cannot see.
    """
    parsed = {key: _parse_new_value(key, value) for key, value in values.items()}
    file = paths.get_config_file()
    with filelock.FileLock(paths.get_run_dir() / "settings.lock"):
        # A variable of this process says nothing about a daemon that is running.
        entries = SettingSources({} if running_provider else os.environ).find_entries("provider")
        provider = str(entries[0].value).strip().lower() if entries else running_provider or ""
        document = tomlkit.parse(read_text(file))
        if parsed.keys() & {"provider", "api_key"}:
            _move_plain_key(document, provider)
        provider = str(parsed.get("provider") or provider)
        for key, value in parsed.items():
            name = SAVED_KEYS.get(provider, key) if key == "api_key" else key
            if value is not None:
                document[name] = value
            elif document.pop(name, None) is None:
                # A misspelt key can be removed if it is there.
                _find_field(key)
        if parsed.get("base_url") and provider in SAVED_KEYS:
            save_key_owners({**read_key_owners(), compute_fingerprint(parsed["base_url"]): provider})
        # A temporary file may hold a key.
        remove_temporary_files(file)
        write_atomically(file, tomlkit.dumps(document), mode=0o600)


def _parse_new_value(key: str, value: object) -> object:
    if value is None or not str(value).strip():
        return None
    parsed = parse_value(_find_field(key), value, key, Path.cwd())
    return str(parsed) if isinstance(parsed, Path) else parsed


def _find_field(key: str) -> str:
    if key in SAVED_KEYS.values():
        return "api_key"
    if key not in KEYS:
        raise BadInput(describe_unknown_key(key))
    return key


def _move_plain_key(document: tomlkit.TOMLDocument, provider: str) -> None:
    """Move a plain `api_key` under its provider's name, so that it outlasts a switch without following it."""
    if key := document.get("api_key"):
        owner = read_key_owners().get(compute_fingerprint(key), provider)
        if owner in SAVED_KEYS:
            document[SAVED_KEYS[owner]] = document.pop("api_key")
