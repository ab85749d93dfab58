"""`jetd bridge HOST`, which the dsh and Hermes plugins run."""

from collections.abc import Sequence

from jetd.client.bridge import serve_host


def _read_never_open() -> Sequence[str]:
    # Only an outage needs the settings files, whose parser is slow to import.
    from jetd.settings.sources import resolve_settings

    return resolve_settings({}).settings.never_open


def main(arguments: list[str]) -> None:
    serve_host(arguments[0], _read_never_open)
