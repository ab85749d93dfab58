"""Cache the daemon's skills: read them once, watch them, and read again what changed."""

import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from jetd.cache import LRUCache
from jetd.skills.filesystem import TrackedFileSystem
from jetd.skills.roots import Root
from jetd.skills.rules import SkillDiscovery
from jetd.skills.scan import SkillView, merge_walks
from jetd.skills.sources import Sources, resolve_sources
from jetd.skills.walk import Walk, walk_root
from jetd.skills.watcher import DEBOUNCE_SECONDS, Subscription, Watcher

__all__ = ["SkillLibrary", "SkillView"]

# Together these bound the watches: 64 projects with few skills, or fewer projects with many.
_MAX_CACHED_FILES = 128_000
_VIEW_OVERHEAD_FILES = 2000
_POLL_INTERVAL_SECONDS = 0.4


class _CachedRead[Result]:
    """Cache the result of `read`, which also receives its previous result, until what it accessed changes."""

    def __init__(self, watcher: Watcher, read: Callable[[TrackedFileSystem, Result | None], Result]) -> None:
        self.subscription = Subscription(watcher)
        self._read = read
        # None during a read.
        self._result: Result | None = None
        self._next_read_time = 0.0

    @property
    def valid_result(self) -> Result | None:
        may_be_stale = self.subscription.has_changes or self.subscription.requires_polling
        return None if may_be_stale and time.monotonic() > self._next_read_time else self._result

    def get_result(self) -> Result:
        if (result := self.valid_result) is not None:
            return result
        start_time = time.monotonic()
        previous, self._result = self._result, None
        with self.subscription.track_read():
            result = self._read(TrackedFileSystem(self.subscription.watch_entry), previous)
        end_time = time.monotonic()
        # While a checkout writes thousands of files, requests must not spend all their time on reading them.
        backoff = min(end_time - start_time, DEBOUNCE_SECONDS)
        interval = _POLL_INTERVAL_SECONDS if self.subscription.requires_polling else backoff
        self._result, self._next_read_time = result, end_time + interval
        return result


class _CachedView(NamedTuple):
    view: SkillView
    sources: _CachedRead[Sources]
    # Each read that the view was merged from, and its result at that time.
    dependencies: dict[_CachedRead[Any], object]

    @property
    def is_valid(self) -> bool:
        return all(read.valid_result is result for read, result in self.dependencies.items())

    def count_files(self) -> int:
        return _VIEW_OVERHEAD_FILES + len(self.view.skills) + len(self.view.skipped)


class SkillLibrary:
    """A thread-safe cache of views. `on_change` is called, from any thread, once a change has settled."""

    def __init__(
        self,
        load_discoveries: Callable[[str, bool], Mapping[str, SkillDiscovery]],
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self._load_discoveries = load_discoveries
        self._watcher = Watcher(on_change)
        self._views = LRUCache[tuple[object, ...], _CachedView](_MAX_CACHED_FILES, _CachedView.count_files)
        # Projects share the walks of the user's own directories.
        self._walks: dict[Root, _CachedRead[Walk]] = {}
        self._reads: frozenset[_CachedRead[Any]] = frozenset()
        self._lock = threading.Lock()

    def get_cached_view(self, host: str, cwd: str, extra_dirs: tuple[str, ...], defaults: bool) -> SkillView | None:
        """Return None if the disk has to be read first."""
        cached = self._views.get((host, cwd, extra_dirs, defaults))
        return cached.view if cached and cached.is_valid else None

    def load_view(self, host: str, cwd: str, extra_dirs: tuple[str, ...], defaults: bool) -> SkillView:
        """Return the same object for as long as the skills stay the same. Raise BadInput for an unknown `host`."""
        key = (host, cwd, extra_dirs, defaults)
        resolve = partial(resolve_sources, self._load_discoveries(host, defaults), host, cwd, extra_dirs)
        with self._lock:
            previous = self._views.get(key)
            if previous and previous.is_valid:
                return previous.view
            read = previous.sources if previous else _CachedRead(self._watcher, lambda files, _: resolve(files))
            sources = read.get_result()
            walks = {root: self._get_walk(root).get_result() for root in {source.root for source in sources.sources}}
            view = merge_walks(sources, walks)
            if previous and previous.view == view:
                view = previous.view
            dependencies: dict[_CachedRead[Any], object] = {self._walks[root]: walk for root, walk in walks.items()}
            self._views.put(key, _CachedView(view, read, {read: sources, **dependencies}))
            self._close_unused_reads()
            return view

    def _get_walk(self, root: Root) -> _CachedRead[Walk]:
        if root not in self._walks:
            self._walks[root] = _CachedRead(self._watcher, partial(walk_root, root))
        return self._walks[root]

    def _close_unused_reads(self) -> None:
        used = frozenset(read for _, cached in self._views.items() for read in cached.dependencies)
        self._walks = {root: read for root, read in self._walks.items() if read in used}
        for read in self._reads - used:
            read.subscription.close()
        self._reads = used

    def list_warnings(self) -> list[str]:
        if not any(read.subscription.is_out_of_watches for read in self._reads):
            return []
        return [
            "inotify has no watches left, so skill directories are checked at each request; "
            "raise fs.inotify.max_user_watches or max_user_instances"
        ]

    def close(self) -> None:
        self._watcher.close()
