"""Move server entries between an editor's settings and jetd's servers file, as source text.

The manifest records the layout of the editor's table of servers before and after the move. While the table keeps the
later layout, the entries return to their exact positions, with any values that were edited meanwhile.
"""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from jetd.files import write_atomically
from jetd.install.entries import MISSING, SettingsFiles, get_value
from jetd.install.json_file import JsonFile, RawJson
from jetd.install.plan import Plan, Step
from jetd.install.server_entry import SERVER_NAME

PRIVATE_MODE = 0o600


def get_mode(path: Path) -> int:
    return path.stat().st_mode & 0o777 if path.exists() else PRIVATE_MODE


def restrict_mode(plan: Plan, destination: Path, source: Path) -> None:
    """Keep a secret that is copied from `source` from gaining readers."""
    plan.modes[destination] = plan.modes.get(destination, get_mode(destination)) & (get_mode(source) | 0o700)
    plan.confidential_files.add(destination)


def _compute_digest(entry: object) -> str:
    return hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()[:16]


class MovedServers:
    def __init__(self, files: SettingsFiles, table: str, settings_files: Sequence[Path], servers_file: Path) -> None:
        """The first of `settings_files` receives an entry whose origin is unknown."""
        self._files, self._table, self._settings_files, self._servers_file = files, table, settings_files, servers_file
        self._records: dict[str, dict[str, Any]] = files.manifest.facts.setdefault("moved", {})

    def read_entries(self, path: Path) -> dict[str, Any]:
        with self._files.edit(path) as file:
            entries = get_value(file, (self._table,))
            if entries is not MISSING and not isinstance(entries, dict):
                raise ValueError(f"{self._table} is not an object")
        return {} if entries is MISSING else {name: entry for name, entry in entries.items() if name != SERVER_NAME}

    def read_moved_entries(self) -> dict[str, Any]:
        return self.read_entries(self._servers_file) if self._servers_file.exists() else {}

    def list_candidates(self) -> tuple[dict[str, Any], list[str]]:
        """Return the entries of the servers file and the settings, and the names that have differing definitions."""
        entries, conflicts = self.read_moved_entries(), []
        settings_names: set[str] = set()
        for path in self._settings_files:
            for name, entry in self.read_entries(path).items():
                if entries.setdefault(name, entry) != entry or name in settings_names:
                    conflicts.append(name)
                settings_names.add(name)
        return {name: entry for name, entry in entries.items() if name not in conflicts}, conflicts

    def _get_file(self, path: Path) -> JsonFile:
        with self._files.edit(path) as file:
            assert isinstance(file, JsonFile)
            return file

    def _list_returning(self, path: Path, names: Collection[str]) -> dict[str, RawJson]:
        """Return the text of those of `names` that belong in the settings file at `path`, and are not there."""

        def find_origin(name: str) -> Path:
            origins = (
                file for file in self._settings_files if name in self._records.get(str(file), {}).get("digests", ())
            )
            return next(origins, self._settings_files[0])

        present = self.read_entries(path)
        return {
            name: self._get_file(self._servers_file).get_raw((self._table, name))
            for name in names
            if find_origin(name) == path and name not in present
        }

    def _copy_without_jetd(self, path: Path) -> JsonFile:
        containers = {json.dumps([self._table]): ""} | self._files.manifest.get_empty_containers(path)
        copy = JsonFile(self._get_file(path).text, containers)
        if get_value(copy, (self._table, SERVER_NAME)) is not MISSING:
            copy.remove((self._table, SERVER_NAME))
        return copy

    def _restore_entries(self, path: Path, file: JsonFile, returning: Mapping[str, RawJson]) -> None:
        record, keys = self._records.get(str(path), {}), (self._table,)
        if self._table in file.data and file.get_layout(keys) == record.get("after"):
            values = {name: file.get_raw((*keys, name)) for name in file.data[self._table]} | dict(returning)
            layout: list[str] = record["before"]
            file.replace(
                keys,
                RawJson("".join(values.get(part, "null") if index % 2 else part for index, part in enumerate(layout))),
            )
            for deleted in set(layout[1::2]) - values.keys():
                file.remove((*keys, deleted))
        for name, text in returning.items():
            if get_value(file, (*keys, name)) is MISSING:
                file.add((*keys, name), text, last=(name,))

    def move_entries(self, plan: Plan, names: Collection[str]) -> None:
        """Make `names` the contents of the servers file. The settings must have the `jetd` entry already."""
        moved = self.read_moved_entries()
        servers_file, returned = self._get_file(self._servers_file), [name for name in moved if name not in names]
        for path in self._settings_files:
            entries = self.read_entries(path).items()
            leaving = [name for name, entry in entries if name in names and moved.get(name, entry) == entry]
            returning = self._list_returning(path, returned)
            if not (leaving or returning):
                continue
            original = self._copy_without_jetd(path)
            self._restore_entries(path, original, self._list_returning(path, moved))
            file, digests = self._get_file(path), self._records.get(str(path), {}).get("digests", {})
            self._protect_secrets(plan, path, returning)
            # The table must outlast its last entry, to keep its position.
            self._files.manifest.get_empty_containers(path).setdefault(json.dumps([self._table]), "")
            for name, text in returning.items():
                file.add((self._table, name), text, last=(name,))
            for name in leaving:
                digests[name] = _compute_digest(file.data[self._table][name])
                if name not in moved:
                    servers_file.add((self._table, name), file.get_raw((self._table, name)), last=(name,))
                # With duplicate keys, the last one is in effect.
                while name in file.data[self._table]:
                    file.remove((self._table, name))
            layouts = {"before": original, "after": self._copy_without_jetd(path)}
            self._records[str(path)] = {key: copy.get_layout((self._table,)) for key, copy in layouts.items()}
            self._records[str(path)]["digests"] = digests
        # An entry is written to its new file before it is removed from its old one, so that a failure loses none.
        plan.files[self._servers_file] = servers_file.text or None
        plan.modes[self._servers_file] = PRIVATE_MODE
        plan.confidential_files.add(self._servers_file)
        self._remove_moved_entries(plan, returned)

    def _remove_moved_entries(self, plan: Plan, names: Sequence[str]) -> None:
        """Plan to remove `names` from the servers file after all other writes, and the file itself if it is empty."""
        path = self._servers_file
        if not path.exists():
            return
        file = JsonFile(self._get_file(path).text, {})
        for name in names:
            file.remove((self._table, name))
        if not any(file.data.values()):
            plan.steps.append(Step(f"remove {path}", path.unlink))
        elif names:
            description = f"remove {', '.join(names)} from {path}"
            plan.steps.append(Step(description, partial(write_atomically, path, file.text)))

    def restore_entries(self, plan: Plan) -> tuple[list[str], list[str]]:
        """Return every entry to the settings, which must not have the `jetd` entry any more.

        Return the names of the restored servers, and of those that stay because the settings have another of that name.
        """
        moved = self.read_moved_entries()
        present = {name: entry for path in self._settings_files for name, entry in self.read_entries(path).items()}
        conflicts = [name for name, entry in moved.items() if present.get(name, entry) != entry]
        for path in self._settings_files:
            returning = self._list_returning(path, [name for name in moved if name not in present])
            self._protect_secrets(plan, path, returning)
            self._restore_entries(path, self._get_file(path), returning)
        restored = [name for name in moved if name not in conflicts]
        self._remove_moved_entries(plan, restored)
        return restored, conflicts

    def _protect_secrets(self, plan: Plan, path: Path, returning: Collection[str]) -> None:
        """An entry that was edited in the servers file may hold a secret that the settings file never had."""
        moved, digests = self.read_moved_entries(), self._records.get(str(path), {}).get("digests", {})
        if returning:
            plan.confidential_files.add(path)
        if any(digests.get(name) != _compute_digest(moved[name]) for name in returning):
            restrict_mode(plan, path, self._servers_file)
