"""Record what an install changed, so that an uninstall can restore the host."""

import contextlib
from pathlib import Path
from typing import Any

from jetd import paths
from jetd.files import read_state_file, write_state_file


def get_manifest_directory() -> Path:
    return paths.get_state_dir() / "installs"


class InstallManifest:
    def __init__(self, target: str) -> None:
        self._file = get_manifest_directory() / f"{target}.json"
        stored = read_state_file(self._file)
        self._created: list[str] = stored.get("created", [])
        # The installer's own JSON values, such as a setting's previous value. Never a credential.
        self.facts: dict[str, Any] = stored.get("facts", {})

    @property
    def exists(self) -> bool:
        return self._file.exists()

    def was_created(self, path: Path) -> bool:
        """Return whether the install created the file or directory at `path`."""
        return str(path) in self._created

    def adopt_created(self, other: InstallManifest, directory: Path) -> None:
        """Also record the paths under `directory` that the `other` install created."""
        shared = (path for path in other._created if Path(path).is_relative_to(directory))
        self._created = list(dict.fromkeys([*self._created, *shared]))

    def record_if_missing(self, path: Path) -> None:
        """Record `path` and each of its parents as created, unless it exists."""
        for part in (path, *path.parents):
            if not part.exists() and not self.was_created(part):
                self._created.append(str(part))

    def get_empty_containers(self, path: Path) -> dict[str, str]:
        """Return the mutable `empty_containers` argument of the JsonFile for `path`."""
        containers: dict[str, str] = self.facts.setdefault("empty", {}).setdefault(str(path), {})
        return containers

    def save(self) -> None:
        write_state_file(self._file, {"created": self._created, "facts": self.facts})

    def discard(self) -> None:
        """Remove the manifest, and the directories that the install created and that are empty again."""
        for path in sorted(self._created, reverse=True):
            with contextlib.suppress(OSError):
                Path(path).rmdir()
        self._file.unlink(missing_ok=True)
