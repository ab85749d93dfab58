"""Making glibc give back the memory that the daemon has freed. Other C libraries are left to themselves."""

import ctypes

_LIBC = ctypes.CDLL(None)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# Enough for a model's buffers, which would otherwise be mapped afresh on every run.
_KEPT_BYTES = 4 * 2**20


def limit_kept_memory() -> None:
    """glibc raises these limits with every large block freed, until each thread keeps tens of megabytes for good."""
    if configure := getattr(_LIBC, "mallopt", None):
        configure(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        configure(_M_MMAP_THRESHOLD, _KEPT_BYTES)


def release_freed_memory() -> None:
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)
