"""Detect changes to the entries that a read depended on."""

import errno
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from jetd.skills.filesystem import ANY_ENTRY, ANY_SUBDIRECTORY
from jetd.skills.inotify import Event, Inotify, start_inotify

DEBOUNCE_SECONDS = 0.2
_OUT_OF_WATCHES = (errno.ENOSPC, errno.EMFILE, errno.ENFILE, errno.ENOMEM)
_MAX_TRACKED_CHANGES = 200


class Watcher:
    """Own the inotify instance, and call `on_change` once changes have stopped for DEBOUNCE_SECONDS."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._inotify: Inotify | None = None
        self._changed = threading.Event()
        self._is_closed = False
        threading.Thread(target=self._debounce_changes, name="skill-changes", daemon=True).start()

    def get_inotify(self) -> Inotify:
        if self._inotify is None:
            self._inotify = start_inotify()
        return self._inotify

    def signal_change(self) -> None:
        self._changed.set()

    def _debounce_changes(self) -> None:
        while self._changed.wait() and not self._is_closed:
            self._changed.clear()
            if not self._changed.wait(DEBOUNCE_SECONDS):
                self._on_change()

    def close(self) -> None:
        self._is_closed = True
        self._changed.set()
        if self._inotify is not None:
            self._inotify.stop()


class Subscription:
    """Track the entries that a repeated read depends on, and which of them changed between two reads."""

    def __init__(self, watcher: Watcher) -> None:
        # A change could go undetected.
        self.requires_polling = False
        self.is_out_of_watches = False
        self._watcher = watcher
        self._watches: dict[str, _DirectoryWatch] = {}
        self._pending_changes: set[tuple[str, str]] = set()
        self._lock = threading.Lock()
        # During a read: the watches of the previous one, and what has changed since.
        self._previous_watches: dict[str, _DirectoryWatch] = {}
        self._changed_names: dict[str, set[str]] = {}
        self._changed_paths: tuple[str, ...] = ()

    @property
    def has_changes(self) -> bool:
        return bool(self._pending_changes)

    @contextmanager
    def track_read(self) -> Iterator[None]:
        """Remove every watch that is not registered again within this block."""
        with self._lock:
            changes, self._pending_changes = self._pending_changes, set()
        self._changed_names = {}
        for directory, name in changes:
            self._changed_names.setdefault(directory, set()).add(name)
        self._changed_paths = tuple(str(Path(*change)).rstrip("/") + "/" for change in changes)
        self._previous_watches, self._watches = self._watches, {}
        self.requires_polling, self.is_out_of_watches = sys.platform != "linux", False
        try:
            yield
        finally:
            self._remove_watches(self._previous_watches)
            if self.requires_polling:
                # A partial set of watches is useless here, and other programs need them.
                self.close()

    def watch_entry(self, directory: str, name: str) -> Collection[str] | None:
        """Return the watched names in `directory` that changed since the previous read; None if they are unknown."""
        if self.requires_polling:
            return None
        watch = self._watches.get(directory) or self._reuse_watch(directory) or self._add_watch(directory)
        if watch is None:
            return None
        self._watches[directory] = watch
        if name not in watch.names:
            watch.names.add(name)
            return None
        return self._changed_names.get(directory, ()) if watch.is_reused else None

    def _reuse_watch(self, directory: str) -> _DirectoryWatch | None:
        """Return the previous read's watch, unless its path changed: a watch follows a directory that moves."""
        if directory not in self._previous_watches or f"{directory}/".startswith(self._changed_paths):
            return None
        watch = self._previous_watches.pop(directory)
        watch.is_reused = True
        return watch

    def _add_watch(self, directory: str) -> _DirectoryWatch | None:
        watch = _DirectoryWatch(self, directory)
        try:
            watch.handle = self._watcher.get_inotify().add_watch(directory, watch)
        except OSError as error:
            # Any other error means that the directory is missing. The watch on its parent reports its creation.
            self.requires_polling = self.is_out_of_watches = error.errno in _OUT_OF_WATCHES
            return None
        return watch

    def record_change(self, directory: str, name: str) -> None:
        """Record a change to one entry, or with an empty `name`, to the whole directory."""
        # Past the limit everything counts as changed, so that an idle project accumulates nothing.
        with self._lock:
            is_tracked = len(self._pending_changes) < _MAX_TRACKED_CHANGES
            self._pending_changes.add((directory, name) if is_tracked else ("/", ""))
        self._watcher.signal_change()

    def _remove_watches(self, watches: dict[str, _DirectoryWatch]) -> None:
        if watches:
            self._watcher.get_inotify().remove_watches(watch.handle for watch in watches.values())
            watches.clear()

    def close(self) -> None:
        self._remove_watches(self._watches)


class _DirectoryWatch:
    def __init__(self, subscription: Subscription, directory: str) -> None:
        self.handle: object = None
        self.names: set[str] = set()
        self.is_reused = False
        self._subscription = subscription
        self._directory = directory

    def handle_event(self, event: Event) -> None:
        if (
            event.name in self.names
            or (ANY_ENTRY in self.names and not event.is_write)
            or (ANY_SUBDIRECTORY in self.names and event.is_directory)
        ):
            self._subscription.record_change(self._directory, event.name)

    def handle_lost_events(self) -> None:
        self._subscription.record_change(self._directory, "")
