"""The Hermes Agent plugin. It runs in Hermes's interpreter (3.11 or later) and reaches jetd through `jetd bridge`."""

from typing import Any

from .terminal import print_warning


def register(ctx: Any) -> None:
    try:
        from .plugin import register_callbacks
    except Exception as error:
        # Hermes only logs an import error, so the user would assume that web results are screened.
        print_warning(f"the plugin did not load ({error}); run `jetd install hermes` again")
        raise
    register_callbacks(ctx)
