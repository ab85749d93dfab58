"""Read what configures one host on this machine: its variables, its settings files and its project."""

import json
import os
import sys
import tomllib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from jetd import paths
from jetd.errors import JetdError
from jetd.files import read_state_file
from jetd.jsonc import to_strict_json
from jetd.skills.filesystem import INVALID_PATH_CHARACTER, TrackedFileSystem, describe_error, read_text
from jetd.skills.roots import Gap, Skipped

# Claude Code's own .claude.json grows to tens of megabytes.
_MAX_SETTINGS_BYTES = 128 * 2**20


def get_install_record_path(host: str) -> Path:
    """Return the file in which `jetd install` records a host's `variables` and its bundled skill `folders`."""
    return paths.get_state_dir() / "hosts" / f"{host}.json"


def get_trim_record_path(host_directory: Path) -> Path:
    """Return the file that lists the `settings` by which jetd, not the user, disabled the host's skills.

    It is stored beside those settings: if it were lost with jetd's state, the skills would stay disabled.
    """
    return host_directory / "jetd-trim.json"


def get_nested_value[Value](settings: object, keys: str, value_type: type[Value]) -> Value:
    """Return the setting at the dotted path `keys`, or an empty `value_type` if it is missing or of another type."""
    for key in keys.split("."):
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings if isinstance(settings, value_type) else value_type()


def get_nested_strings(settings: object, keys: str) -> list[str]:
    """Return a list setting, which may also be written as its only item."""
    items = get_nested_value(settings, keys, list) or [get_nested_value(settings, keys, str)]
    strings = (str(item) for item in items if item and not isinstance(item, list | dict))
    return [string for string in strings if not INVALID_PATH_CHARACTER.search(string)]


def is_disabled(section: object) -> bool:
    return isinstance(section, dict) and section.get("enabled") is False


def get_system_directory(on_linux: str, on_macos: str) -> Path:
    return Path("/Library/Application Support", on_macos) if sys.platform == "darwin" else Path("/etc", on_linux)


class SettingsReader:
    """Read settings files and list directories, and collect the `problems`."""

    def __init__(self, filesystem: TrackedFileSystem) -> None:
        self.filesystem = filesystem
        self.problems: list[Skipped] = []

    def list_children(self, directory: Path, suffix: str = "") -> list[Path]:
        """Return the files whose names end in `suffix`, or with no suffix, the subdirectories."""
        try:
            entries = self.filesystem.list_entries(self.filesystem.resolve_path(str(directory)))
        except OSError, ValueError:
            return []
        names = (name for name, kind in entries.items() if (name.endswith(suffix) if suffix else kind != "file"))
        return [directory / name for name in names]

    def read_settings(self, file: Path) -> object:
        """Return the parsed JSON, TOML or YAML; None if `file` is missing or invalid."""
        try:
            real_path = self.filesystem.resolve_path(str(file))
            text = read_text(real_path, Path(real_path).stat(), _MAX_SETTINGS_BYTES)
            return _PARSERS.get(file.suffix, _parse_json)(text)
        except FileNotFoundError, NotADirectoryError:
            return None
        except (OSError, ValueError, RecursionError) as error:
            self.problems.append(Gap(str(file), f"these settings are not obeyed: {describe_error(error)}"))
            return None


class HostContext(SettingsReader):
    def __init__(self, host: str, cwd: str, filesystem: TrackedFileSystem) -> None:
        super().__init__(filesystem)
        self.home = Path.home()
        self.cwd = Path(cwd) if cwd else None
        self.install_record: dict[str, Any] = {}
        record_path = str(get_install_record_path(host))
        try:
            self.install_record = read_state_file(Path(filesystem.resolve_path(record_path)))
        except (JetdError, OSError) as error:
            self.problems.append(Skipped(record_path, describe_error(error)))

    @property
    def bundled_directories(self) -> list[Path]:
        """The skill directories inside the host's own program."""
        return list(map(Path, get_nested_strings(self.install_record, "folders")))

    def is_trimmed(self, host_directory: Path, setting: str) -> bool:
        return setting in get_nested_strings(self.read_settings(get_trim_record_path(host_directory)), "settings")

    def get_variable(self, name: str) -> str:
        """Prefer the value at install time, because the daemon's environment is not the host's."""
        return get_nested_value(self.install_record, f"variables.{name}", str) or os.environ.get(name, "")

    def get_directory(self, variable: str, default: str) -> Path:
        return self.expand_path(self.get_variable(variable) or default, self.home)

    def expand_path(self, text: str, base: Path) -> Path:
        return self.home / text[2:] if text.partition("/")[0] == "~" else base / text

    @cached_property
    def repository(self) -> Path | None:
        """The root of the working directory's repository. A home directory under version control is not one."""
        ancestors = [self.cwd, *self.cwd.parents] if self.cwd else []
        candidates = (path for path in ancestors if not self.home.is_relative_to(path))
        return next((path for path in candidates if self.filesystem.exists(path / ".git")), None)

    @cached_property
    def trust_directories(self) -> list[Path]:
        """Where a trust record covers this project: up to the repository's root, so that a clone inherits none."""
        ancestors = [self.cwd, *self.cwd.parents] if self.cwd else []
        return ancestors[: ancestors.index(self.repository) + 1] if self.repository else ancestors

    @property
    def project_directories(self) -> list[Path]:
        """From the working directory up to the repository's root; outside a repository, the working directory."""
        return self.trust_directories if self.repository else self.trust_directories[:1]

    def is_project_among(self, directories: list[str]) -> bool:
        """Return whether one of `directories`, which come from a trust record, covers this project."""
        covering = {os.path.realpath(path) for path in self.trust_directories}
        expanded = (self.expand_path(text, self.home) for text in directories if "\0" not in text)
        return any(os.path.realpath(path) in covering for path in expanded)

    def list_project_paths(self, *names: str) -> list[Path]:
        return [directory / name for directory in self.project_directories for name in names]

    def list_home_paths(self, *names: str) -> list[Path]:
        return [self.home / name for name in names]


def _parse_json(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        # Removing comments is many times slower than parsing.
        return json.loads(to_strict_json(text).rstrip() or "{}")


def _parse_yaml(text: str) -> object:
    from jetd.safe_yaml import load_yaml

    return load_yaml(text)


_PARSERS: dict[str, Callable[[str], object]] = {".toml": tomllib.loads, ".yaml": _parse_yaml}
