"""The settings in force, which follow their files."""

import contextlib
import logging
import os
import threading
import time
from pathlib import Path
from typing import NamedTuple

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from jetd import paths
from jetd.settings.schema import Settings
from jetd.settings.sources import ResolvedSettings, resolve_settings
from jetd.v1 import jetd_pb2 as pb

__all__ = ["LiveSettings", "Settings"]

# A file that has just changed may be half written. One that was emptied or moved is likely about to be.
_SETTLE_SECONDS = 0.05
_SETTLE_EMPTY_SECONDS = 0.4

log = logging.getLogger(__name__)


class _FileStamp(NamedTuple):
    changed_at: float
    inode: int = 0
    size: int = 0

    def is_settled(self, before: _FileStamp) -> bool:
        if before.size and not self.size:
            # While it truncates a file, the kernel shows the new size with the old time.
            is_truncating = (self.inode, self.changed_at) == (before.inode, before.changed_at)
            return not is_truncating and abs(time.time() - self.changed_at) > _SETTLE_EMPTY_SECONDS
        return not self.size or abs(time.time() - self.changed_at) > _SETTLE_SECONDS


class LiveSettings(FileSystemEventHandler):
    """An edit applies whole or not at all.

    A watcher applies each edit as it happens. Every use also compares the files' stamps, which takes microseconds
    and covers what a watcher misses: a replaced directory, a network disk, exhausted watch limits.
    """

    def __init__(self) -> None:
        self._files = (paths.get_config_file(), paths.get_env_file())
        self._environment = dict(os.environ)
        self._lock = threading.Lock()
        self._resolved = ResolvedSettings()
        self._last_good: ResolvedSettings | None = None
        self._observer = Observer()
        self._observer.start()
        self._stamps = [_read_stamp(file) for file in self._files]
        self._load()
        self._watch()

    @property
    def current(self) -> Settings:
        return self._get_resolved().settings

    @property
    def error(self) -> str | None:
        """Why the files as they stand are not in force."""
        return self._get_resolved().error

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._get_resolved().warnings

    def describe(self) -> dict[str, pb.Setting]:
        return self._get_resolved().describe()

    def close(self) -> None:
        self._observer.stop()

    def on_any_event(self, event: FileSystemEvent) -> None:
        while not self._refresh() and self._observer.should_keep_running():
            time.sleep(_SETTLE_SECONDS)

    def _get_resolved(self) -> ResolvedSettings:
        self._refresh()
        return self._resolved

    def _refresh(self) -> bool:
        """Return False while an edit is still under way."""
        with self._lock:
            stamps = [_read_stamp(file) for file in self._files]
            if stamps == self._stamps:
                return True
            if not all(map(_FileStamp.is_settled, stamps, self._stamps, strict=False)):
                return False
            self._stamps = stamps
            self._load()
            return True

    def _load(self) -> None:
        self._resolved = resolve_settings(self._environment, self._last_good, save=True)
        if self._resolved.error:
            log.warning("%s", self._resolved.error)
            return
        self._last_good = self._resolved
        for file in self._resolved.files_with_keys:
            with contextlib.suppress(OSError):
                if file.stat().st_mode & 0o077:
                    file.chmod(0o600)

    def _watch(self) -> None:
        with contextlib.suppress(OSError):
            self._files[0].parent.mkdir(parents=True, exist_ok=True)
            linked_to = (Path(os.path.realpath(file)).parent for file in self._files)
            for directory in dict.fromkeys((self._files[0].parent.resolve(), *linked_to)):
                self._observer.schedule(self, str(directory))


def _read_stamp(file: Path) -> _FileStamp:
    with contextlib.suppress(OSError):
        found = file.stat()
        return _FileStamp(found.st_ctime, found.st_ino, found.st_size)
    with contextlib.suppress(OSError):
        # A missing file went when its directory last changed, if not before.
        return _FileStamp(file.parent.stat().st_ctime)
    return _FileStamp(0)
