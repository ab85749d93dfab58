"""What a daemon's status should make its user aware of."""

import os
from pathlib import Path

from jetd.cli.terminal import warn
from jetd.errors import BadInput
from jetd.v1 import jetd_pb2 as pb


def list_problems(status: pb.StatusResponse) -> list[str]:
    return list(filter(None, (status.settings_error, *status.warnings)))


def warn_of_problems(status: pb.StatusResponse) -> None:
    for problem in list_problems(status):
        warn(problem)
    warn_of_ignored_variables(status)


def warn_of_ignored_variables(status: pb.StatusResponse) -> None:
    for key, setting in sorted(status.settings.items()):
        variable = f"JETD_{key.upper()}"
        value = os.environ.get(variable, "").strip()
        if not value or (key == "api_key" and status.provider == "onboard"):
            continue
        is_from_file = setting.source in ("config.toml", ".env")
        # A key is never shown, so any two look alike.
        if _format_variable(key, value) == setting.value and not (key == "api_key" and is_from_file):
            continue
        if is_from_file:
            warn(f"{variable} is ignored, because {setting.source} sets {key}")
        else:
            warn(f"{variable} differs from the running daemon's; to apply it, run `jetd stop; jetd start`")


def _format_variable(key: str, value: str) -> str | None:
    """As the daemon would show it. None if the daemon would refuse it."""
    from jetd.settings.schema import Settings, parse_value

    try:
        return (
            Settings()
            .model_copy(update={key: parse_value(key, value, key, Path(os.environ.get("PWD", "")))})
            .format_value(key)
        )
    except BadInput, AttributeError:
        # AttributeError: the setting is one that only a newer daemon knows.
        return None
