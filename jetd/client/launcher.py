"""Start and stop the daemon's process.

Whoever holds the lock file is the daemon. A client that wins the lock hands it to the process that it
starts, so however many clients race, one daemon starts; and the kernel frees the lock of one that dies.
"""

import contextlib
import fcntl
import os
import signal
import socket
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from jetd.environment import build_daemon_environment, get_interpreter_command
from jetd.errors import DaemonUnavailable
from jetd.paths import SOCKET_NAME

DEFAULT_COMMAND = tuple(get_interpreter_command())
DRAIN_SECONDS = 65
# A host's timeout for the daemon's start, after which it continues without the daemon.
HOST_START_SECONDS = 1.5
_RECORD_PID_SECONDS = 30
_POLL_SECONDS = 0.01


def is_setting(variable: str) -> bool:
    name = variable.upper()
    return name.endswith("_API_KEY") or (name.startswith("JETD_") and name != "JETD_HOME")


class Launcher:
    def __init__(self, run_dir: Path, command: Sequence[str] = DEFAULT_COMMAND) -> None:
        self.socket = run_dir / SOCKET_NAME
        self.start_log = run_dir / "start.log"
        # A file, so that the next hook process does not repeat the timeout on an unresponsive daemon.
        self.frozen_marker = run_dir / "frozen"
        self._lock_file = run_dir / "jetd.lock"
        # A symlink to the pid, which unlike a file's content can be written on a full disk.
        self._pid_link = run_dir / "jetd.pid"
        self._command = command

    def try_lock(self) -> int | None:
        """Return the locked descriptor, or None if a daemon holds the lock."""
        self._lock_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(self._lock_file, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        self._pid_link.unlink(missing_ok=True)
        return descriptor

    def record_own_pid(self) -> None:
        self._pid_link.symlink_to(str(os.getpid()))

    def get_running_pid(self) -> int | None:
        """Return the daemon's pid; None if there is no daemon, or if it has not recorded its pid yet."""
        return self._read_pid() if self._is_locked() else None

    def await_pid(self) -> int | None:
        """Return the daemon's pid, waiting for a starting daemon to record it; None if there is no daemon."""
        deadline = time.monotonic() + _RECORD_PID_SECONDS
        while self._is_locked():
            if (pid := self._read_pid()) is not None:
                return pid
            if time.monotonic() > deadline:
                raise DaemonUnavailable(f"a process holds {self._lock_file}, but has not started serving")
            time.sleep(_POLL_SECONDS)
        return None

    def _is_locked(self) -> bool:
        if (descriptor := self.try_lock()) is not None:
            os.close(descriptor)
        return descriptor is None

    def _read_pid(self) -> int | None:
        try:
            return int(self._pid_link.readlink().name)
        except FileNotFoundError:
            return None

    def is_listening(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            return probe.connect_ex(str(self.socket)) == 0

    def ensure_listening(self, deadline: float, environment: Mapping[str, str] | None = None) -> None:
        """Start a daemon unless one is running, and wait for its socket."""
        watcher: threading.Thread | None = None
        while not self.is_listening():
            if watcher is not None and not watcher.is_alive():
                last_line = self.start_log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise DaemonUnavailable(f"the daemon exited at start: {last_line or 'no message'}")
            if watcher is None and (lock := self.try_lock()) is not None:
                watcher = self._spawn(lock, environment or build_daemon_environment())
            if time.monotonic() > deadline:
                raise DaemonUnavailable("the daemon is still starting")
            time.sleep(_POLL_SECONDS)

    def _spawn(self, lock: int, environment: Mapping[str, str]) -> threading.Thread:
        import subprocess

        environment = dict(environment)
        for name in ("JETD_HOME", "HF_HOME"):
            if environment.get(name):
                environment[name] = str(Path(environment[name]).expanduser().absolute())
        try:
            with self.start_log.open("wb") as log:
                process = subprocess.Popen(
                    [*self._command, "serve", "--lock-fd", str(lock)],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd="/",
                    env=environment,
                    pass_fds=[lock],
                    start_new_session=True,
                )
        finally:
            os.close(lock)
        # Waiting also keeps a long-lived host from collecting zombies.
        watcher = threading.Thread(target=process.wait, daemon=True)
        watcher.start()
        return watcher

    def stop(self, *, drain: bool) -> bool:
        """Stop the daemon and wait until it exits. Return False if none was running."""
        pid = self.await_pid()
        if pid is None:
            return False
        deadline = time.monotonic() + DRAIN_SECONDS + 5
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM if drain else signal.SIGKILL)
            while self.get_running_pid() == pid:
                if time.monotonic() > deadline:
                    os.kill(pid, signal.SIGKILL)
                    break
                time.sleep(_POLL_SECONDS)
        return True
