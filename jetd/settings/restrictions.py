"""Keep the settings that restrict jetd in force while a settings file is unusable.

They come from the last good settings, which are stored for the next start, and from the lines of the unusable files.
"""

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from jetd import paths
from jetd.errors import JetdError
from jetd.files import read_state_file, write_state_file
from jetd.settings.schema import Settings, parse_value

_LISTS = ("never_open", "trusted_sources")
# Each of these switches something off when it is false or 0.
_SWITCHES = ("learn", "log_scores", "prune_max_chars")
_KEYS = (*_LISTS, *_SWITCHES)
_QUOTED = r"""\"[^"\n]*"|'[^'\n]*'|“[^”\n]*”"""
_ASSIGNMENT = re.compile(
    rf"""^[\ufeff \t]*(?:export[ ]+)?["']?(?:jetd_)?({"|".join(_KEYS)})["']?[ \t]*[=:＝][ \t]*
    (\[(?:{_QUOTED}|\#.*|\n(?![ \t]*\w+[ \t]*=)|[^\]\n])*+|.*)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_ITEM = re.compile(rf"""#.*|({_QUOTED}|[^\s,，、"'“”\[\]]+)""")


def _get_path() -> Path:
    return paths.get_state_dir() / "restrictions.json"


def save_restrictions(settings: Settings) -> None:
    values = settings.model_dump(mode="json", include=set(_KEYS), exclude_defaults=True)
    with contextlib.suppress(OSError, JetdError):
        if read_state_file(_get_path()) != values:
            write_state_file(_get_path(), values)


def apply_restrictions(settings: Settings, environment: Mapping[str, str]) -> Settings:
    """Return `settings` with every restriction that is stored, in `environment` or legible in the files."""
    values = {key: getattr(settings, key) for key in _KEYS}
    for key, value in _find_restrictions(environment):
        with contextlib.suppress(JetdError):
            parsed = parse_value(key, value, key, Path())
            if key in _LISTS:
                values[key] = tuple(dict.fromkeys([*values[key], *parsed]))
            elif not parsed:
                values[key] = parsed
    return settings.model_copy(update=values)


def _find_restrictions(environment: Mapping[str, str]) -> Iterator[tuple[str, Any]]:
    with contextlib.suppress(JetdError):
        yield from ((key, value) for key, value in read_state_file(_get_path()).items() if key in _KEYS)
    yield from ((key, value) for key in _KEYS if (value := environment.get(f"JETD_{key.upper()}")))
    for file in (paths.get_config_file(), paths.get_env_file()):
        with contextlib.suppress(OSError):
            for key, value in _ASSIGNMENT.findall(file.read_text(encoding="utf-8", errors="replace")):
                yield from ((key.lower(), item.strip("\"'“”")) for item in _ITEM.findall(value) if item)
