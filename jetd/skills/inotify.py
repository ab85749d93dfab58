"""Isolate watchdog's private inotify layer, which only `start_inotify` imports.

watchdog's Observer spends a thread on each watched directory, or else descends into every subdirectory. Its inotify
layer does neither: one instance and one thread serve any number of directories.
"""

import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol


class Event(NamedTuple):
    name: str
    is_directory: bool
    # The content was written, and the directory's listing is unchanged.
    is_write: bool


class Listener(Protocol):
    def handle_event(self, event: Event) -> None: ...

    def handle_lost_events(self) -> None: ...


class Inotify(NamedTuple):
    # Takes a directory and returns a handle. Raises OSError.
    add_watch: Callable[[str, Listener], Any]
    remove_watches: Callable[[Iterable[Any]], None]
    stop: Callable[[], None]


def start_inotify() -> Inotify:
    """Start an inotify instance and the thread that reads it. Linux only."""
    from watchdog.observers.inotify_c import CallbackId, InotifyEvent, InotifyFD, Mask, WatchDescriptor
    from watchdog.observers.inotify_c import InotifyConstants as Flags

    # Not IN_MODIFY: a log that grows in the home directory would wake the daemon at every line.
    changes = Flags.IN_CREATE | Flags.IN_DELETE | Flags.IN_MOVE | Flags.IN_CLOSE_WRITE | Flags.IN_ATTRIB
    mask = Mask(changes | Flags.IN_ONLYDIR)

    class WatchCallback(NamedTuple):
        listener: Listener

        def on_event(self, event: InotifyEvent) -> None:
            is_directory, is_write = bool(event.mask & Flags.IN_ISDIR), bool(event.mask & Flags.IN_CLOSE_WRITE)
            self.listener.handle_event(Event(os.fsdecode(event.name), is_directory, is_write))

        def on_watch_deleted(self, wd: WatchDescriptor) -> None:
            self.listener.handle_lost_events()

        def on_queue_overflow(self) -> None:
            """Do nothing, because on_events_lost follows."""

        def on_events_lost(self) -> None:
            self.listener.handle_lost_events()

    def add_watch(directory: str, listener: Listener) -> tuple[WatchDescriptor, CallbackId]:
        callback_id = CallbackId(id(listener))
        return instance.add_callback(os.fsencode(directory), mask, WatchCallback(listener), callback_id), callback_id

    instance = InotifyFD()
    instance.start()
    return Inotify(add_watch, lambda handles: instance.remove_callbacks(list(handles)), instance.stop)
