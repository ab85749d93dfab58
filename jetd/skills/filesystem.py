"""Read files and directories while registering every entry whose change would alter the result."""

import errno
import os
import re
import stat
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Literal

from jetd.errors import BadInput
from jetd.limits import MAX_SKILL_FILE_BYTES

type EntryKind = Literal["file", "directory", "link"]
type Listing = dict[str, EntryKind]

# Wildcards for `watch`. No entry can have either name.
ANY_ENTRY = "/"
ANY_SUBDIRECTORY = "//"
INVALID_PATH_CHARACTER = re.compile(r"[\x00-\x1f\ud800-\udfff]")
_MAX_LINKS = 40


class TrackedFileSystem:
    """Call `watch(directory, name)` before each access to that entry, so that no change is missed.

    `watch` returns the names in `directory` that changed since the previous read, or None if they are unknown. Each
    system call that this saves is also a GIL acquisition saved, which in a busy daemon costs more than the call.
    """

    def __init__(self, watch: Callable[[str, str], Collection[str] | None] = lambda directory, name: None) -> None:
        self.watch = watch
        self._real_paths: dict[str, str] = {}

    def resolve_path(self, path: str, directory: str = "/", link_count: int = 0) -> str:
        """Return the real path, whether or not it exists. Unlike realpath(), watch each component."""
        if link_count > _MAX_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        if path.startswith("/"):
            directory = "/"
        for name in path.split("/"):
            if name == "..":
                directory = str(Path(directory).parent)
            elif name not in ("", "."):
                directory = self._resolve_component(directory, name, link_count)
        return directory

    def _resolve_component(self, directory: str, name: str, link_count: int) -> str:
        path = f"{directory.rstrip('/')}/{name}"
        if path not in self._real_paths:
            self.watch(directory, name)
            try:
                target = str(Path(path).readlink())
            except OSError:
                self._real_paths[path] = path
            else:
                self._real_paths[path] = self.resolve_path(target, directory, link_count + 1)
        return self._real_paths[path]

    def exists(self, path: Path) -> bool:
        try:
            return Path(self.resolve_path(str(path))).exists()
        except OSError, ValueError:
            return False

    def list_entries(self, real_directory: str, previous: Listing | None = None, wildcard: str = ANY_ENTRY) -> Listing:
        """Return the entries by name. Return `previous` itself if none has changed."""
        changed = self.watch(real_directory, wildcard)
        if previous is None or changed is None:
            with os.scandir(real_directory) as entries:
                return dict(sorted((entry.name, _get_kind(entry)) for entry in entries))
        if not changed:
            return previous
        listing = dict(previous)
        for name in changed:
            listing.pop(name, None)
            if os.path.lexists(path := Path(real_directory, name)):
                listing[name] = _get_kind(path)
        return dict(sorted(listing.items()))


def _get_kind(entry: os.DirEntry[str] | Path) -> EntryKind:
    return "link" if entry.is_symlink() else "directory" if entry.is_dir() else "file"


class FileTooLarge(BadInput):
    pass


def read_text(file: str, status: os.stat_result, max_bytes: int = MAX_SKILL_FILE_BYTES) -> str:
    # Opening a FIFO would block indefinitely.
    if not stat.S_ISREG(status.st_mode):
        raise BadInput("it is not a regular file")
    if status.st_size > max_bytes:
        raise FileTooLarge(f"it has {status.st_size:,} bytes, and the limit is {max_bytes:,}")
    # A file object makes more than twice the system calls, which counts with thousands of skills.
    descriptor = os.open(file, os.O_RDONLY)
    try:
        text = os.read(descriptor, status.st_size).decode().removeprefix("\ufeff")
    finally:
        os.close(descriptor)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def describe_error(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"it cannot be read: {error.strerror}"
    if isinstance(error, UnicodeError):
        return "it is not UTF-8; save it as UTF-8"
    return " ".join(str(error).split())
