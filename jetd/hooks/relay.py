"""Pass one hook event to the daemon over its hook socket. This module must stay cheap to import.

The request is one line with two byte counts, a header and the host's payload. The header is NUL-separated: jetd's
version, the host, and the process's environment. The daemon writes a space as a heartbeat, and then the reply as one
line. It closes the connection without that line for a request that the hook process must handle itself.
"""

import os
import socket
import time

from jetd import __version__, paths
from jetd.errors import JetdError

SOCKET_NAME = "hooks.sock"
HEARTBEAT = b" "
HEARTBEAT_INTERVAL_SECONDS = 0.3
# The whole hook's timeouts. Hosts are configured to wait 15 seconds.
PROMPT_TIMEOUT_SECONDS = 4
RESULT_TIMEOUT_SECONDS = 10
_SILENCE_TIMEOUT_SECONDS = 1.2
# Launcher.frozen_marker, whose module takes too long to import.
_FROZEN_MARKER_NAME = "frozen"


class HookTimeout(BaseException):
    """Not an Exception, so that no library's error handling swallows it."""


def get_environment() -> dict[str, str]:
    """Return this process's variables, and its parent's pid as a shell would name it."""
    return {**os.environ, "PPID": str(os.getppid())}


def encode_header(host: str) -> bytes:
    return os.fsencode("\0".join([__version__, host, *map("=".join, get_environment().items())]))


def decode_header(header: bytes) -> tuple[str, str, dict[str, str]]:
    """Return the version, the host and the environment."""
    version, host, *variables = os.fsdecode(header).split("\0")
    return version, host, dict(variable.split("=", 1) for variable in variables)


def relay_event(host: str, payload: bytes) -> bytes | None:
    """Return the daemon's reply; None if it is down or declines. Raises TimeoutError if it has become unresponsive."""
    deadline, header = time.monotonic() + RESULT_TIMEOUT_SECONDS, encode_header(host)
    try:
        directory = paths.get_run_dir()
        # The client knows how to probe and replace a daemon that was unresponsive before.
        if (directory / _FROZEN_MARKER_NAME).exists():
            return None
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_SILENCE_TIMEOUT_SECONDS)
            connection.connect(str(directory / SOCKET_NAME))
            # The timeout of sendall would cover the whole of a large payload.
            unsent = memoryview(b"%d %d\n%s%s" % (len(header), len(payload), header, payload))
            while unsent:
                unsent = unsent[connection.send(unsent) :]
            chunks = []
            while time.monotonic() < deadline and (chunk := connection.recv(2**20)):
                chunks.append(chunk)
                if chunk.endswith(b"\n"):
                    return b"".join(chunks).lstrip()
    except TimeoutError:
        raise
    except OSError, JetdError:
        pass
    return None
