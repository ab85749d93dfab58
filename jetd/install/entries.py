"""Add and remove jetd's entries in an editor's settings, and distinguish them from the user's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jetd.errors import BadInput
from jetd.install.command import is_hook_command
from jetd.install.json_file import JsonFile, Keys
from jetd.install.manifest import InstallManifest
from jetd.install.toml_file import TomlFile
from jetd.skills.context import get_nested_value

type SettingsFile = JsonFile | TomlFile

MISSING: Any = object()


class SettingsFiles:
    """The settings files of one plan, edited in memory."""

    def __init__(self, manifest: InstallManifest) -> None:
        self.manifest = manifest
        self._files: dict[Path, SettingsFile] = {}

    @contextmanager
    def edit(self, path: Path) -> Iterator[SettingsFile]:
        """Yield the file at `path`. A ValueError in the block becomes a BadInput that names the file."""
        try:
            if path not in self._files:
                text = path.read_bytes().decode() if path.exists() else ""
                containers = self.manifest.get_empty_containers(path)
                self._files[path] = TomlFile(text) if path.suffix == ".toml" else JsonFile(text, containers)
            yield self._files[path]
        except BadInput:
            raise
        except (ValueError, RecursionError) as error:
            cause = "it is not UTF-8 text" if isinstance(error, UnicodeError) else error
            raise BadInput(f"cannot use {path}, so nothing was changed: {cause}") from None

    def get_texts(self) -> dict[Path, str | None]:
        """Return each file's text; None for a file that is empty and that the user did not create."""
        return {
            path: file.text if file.text or (path.exists() and not self.manifest.was_created(path)) else None
            for path, file in self._files.items()
        }


def get_value(file: SettingsFile, keys: Keys) -> Any:
    """Return the value at `keys`, or MISSING. Raise ValueError if a parent is not an object."""
    value: Any = file.data
    for depth, key in enumerate(keys):
        if not isinstance(value, dict):
            raise ValueError(f"{'.'.join(map(str, keys[:depth]))} is not an object")
        if key not in value:
            return MISSING
        value = value[key]
    return value


@dataclass(frozen=True)
class Setting:
    """A value that is set only where the user has none. `written` holds what jetd wrote, by dotted name."""

    file: Path
    keys: tuple[str, ...]
    value: Any
    # The keys that must follow their siblings, where order gives precedence.
    last: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return ".".join(self.keys)

    def add(self, file: SettingsFile, written: dict[str, Any]) -> None:
        current = get_value(file, self.keys)
        if current is MISSING or written.get(self.name, MISSING) == current != self.value:
            self.remove(file, written)
            file.add(self.keys, self.value, last=self.last)
            written[self.name] = self.value

    def remove(self, file: SettingsFile, written: dict[str, Any]) -> None:
        if self.is_own(file, written):
            file.remove(self.keys)
        written.pop(self.name, None)

    def is_own(self, file: SettingsFile, written: dict[str, Any]) -> bool:
        return self.name in written and get_value(file, self.keys) == written[self.name]


class HooksVersion(Setting):
    """A version that any hook in the file needs, so it is added before the first hook and removed after the last."""

    def add(self, file: SettingsFile, written: dict[str, Any]) -> None:
        if not file.data.get("hooks"):
            super().add(file, written)

    def is_own(self, file: SettingsFile, written: dict[str, Any]) -> bool:
        return super().is_own(file, written) and not file.data.get("hooks")


@dataclass(frozen=True)
class Hooks:
    """One item for each event: a command, or a group with one command. jetd's items are recognized by the command."""

    file: Path
    items: Mapping[str, dict[str, Any]]

    def add(self, file: SettingsFile, written: dict[str, Any]) -> None:
        for event, item in self.items.items():
            self._add_item(file, event, item, written.get(f"hooks.{event}"))
            written[f"hooks.{event}"] = item
        for keys in reversed(_find_own_hooks(file)):
            if keys[1] not in self.items:
                _remove_hook(file, keys)

    def _add_item(self, file: SettingsFile, event: str, item: dict[str, Any], previous_item: object) -> None:
        items = get_value(file, ("hooks", event))
        if items is not MISSING and not isinstance(items, list):
            raise ValueError(f"hooks.{event} is not a list")
        own_hooks = [keys for keys in _find_own_hooks(file) if keys[1] == event]
        if not own_hooks:
            # Appended, and later replaced at the same index, because Codex ties its trust in a hook to the index.
            file.add(("hooks", event, -1), item)
            return
        keys, *duplicates = own_hooks
        for duplicate in reversed(duplicates):
            _remove_hook(file, duplicate)
        current = file.data["hooks"][event][keys[2]]
        (command,) = _list_commands(item)
        # Release 0.1.0 recorded no item, and its matchers miss some tools.
        is_legacy = previous_item is None and command not in _list_commands(current)
        if current != item and (current == previous_item or is_legacy) and len(_list_commands(current)) == 1:
            file.replace(keys[:3], item)
        elif command not in _list_commands(current):
            # The user has changed the matcher or the timeout, or added a command to the group.
            file.replace((*keys, "command"), command)

    def remove(self, file: SettingsFile, written: dict[str, Any]) -> None:
        for keys in reversed(_find_own_hooks(file)):
            _remove_hook(file, keys)

    def list_commands(self, file: SettingsFile) -> list[str]:
        items = (file.data["hooks"][keys[1]][keys[2]] for keys in _find_own_hooks(file))
        return [command for item in items for command in _list_commands(item) if is_hook_command(command)]


def _find_own_hooks(file: SettingsFile) -> list[Keys]:
    """Return the keys of each object whose `command` runs jetd's hook, in file order."""
    return [
        ("hooks", event, index, *(("hooks", hook_index) if get_nested_value(item, "hooks", list) else ()))
        for event, items in get_nested_value(file.data, "hooks", dict).items()
        if isinstance(items, list)
        for index, item in enumerate(items)
        for hook_index, command in enumerate(_list_commands(item))
        if is_hook_command(command)
    ]


def _remove_hook(file: SettingsFile, keys: Keys) -> None:
    is_alone = len(_list_commands(file.data["hooks"][keys[1]][keys[2]])) == 1
    file.remove(keys[:3] if is_alone else keys)


def _list_commands(item: object) -> list[str]:
    return [get_nested_value(hook, "command", str) for hook in get_nested_value(item, "hooks", list) or [item]]
