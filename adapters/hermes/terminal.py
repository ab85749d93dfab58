"""Output for the user, on the standard error of the Hermes process."""

import logging
import sys


def print_line(line: str) -> None:
    # Tool and skill names are untrusted, so control characters must not reach the terminal.
    line = "".join(character if character.isprintable() else "\ufffd" for character in line)
    logging.getLogger("jetd").info("%s", line)
    # `hermes -z` redirects sys.stderr to /dev/null, while the interactive prompt needs output to go through it.
    print(line, file=sys.stderr if sys.stderr.isatty() else sys.__stderr__, flush=True)


def print_warning(message: str) -> None:
    print_line(f"jetd: warning: {message}")


class FailureReporter:
    """Prints one warning for consecutive failures. A whole turn without a failure resets it."""

    def __init__(self) -> None:
        self._has_warned = False
        self._has_turn_failed = False

    def begin_turn(self) -> None:
        self._has_warned, self._has_turn_failed = self._has_turn_failed, False

    def report(self, message: str) -> None:
        if not self._has_warned:
            print_warning(message)
        self._has_warned = self._has_turn_failed = True
