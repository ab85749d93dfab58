"""The command line's way to the daemon. It waits for models, and shows downloads while it does."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator

from jetd.cli.problems import warn_of_ignored_variables
from jetd.cli.terminal import create_download_bars, warn
from jetd.client import Client, JetdError
from jetd.client.launcher import is_setting
from jetd.v1 import jetd_pb2 as pb

_START_SECONDS = 30
_POLL_SECONDS = 0.5


@contextlib.contextmanager
def connect_client() -> Iterator[Client]:
    with Client(wait_for_models=True, start_timeout=_START_SECONDS) as client:
        if any(name.startswith("JETD_") and is_setting(name) for name in os.environ):
            with contextlib.suppress(JetdError):
                warn_of_ignored_variables(client.status())
        done = threading.Event()
        watcher = threading.Thread(target=_show_downloads, args=(done,), daemon=True)
        watcher.start()
        try:
            yield client
        finally:
            done.set()
            watcher.join(_POLL_SECONDS)


def _list_downloads(client: Client) -> list[pb.ModelState]:
    try:
        return [model for model in client.status().models if model.state == "downloading"]
    except JetdError:
        return []


def _show_downloads(done: threading.Event) -> None:
    announced: set[str] = set()
    with Client(autostart=False, wait_for_models=True) as client:
        while not done.wait(_POLL_SECONDS):
            downloads = _list_downloads(client)
            if downloads and sys.stderr.isatty():
                _draw_bars(client, done)
            for name in {model.name for model in downloads} - announced:
                announced.add(name)
                if not sys.stderr.isatty():
                    warn(f"downloading {name}")


def _draw_bars(client: Client, done: threading.Event) -> None:
    bars = {}
    with create_download_bars() as progress:
        while not done.wait(0.1) and (downloads := _list_downloads(client)):
            for model in downloads:
                if model.name not in bars:
                    bars[model.name] = progress.add_task(f"Downloading {model.name}")
                progress.update(bars[model.name], completed=model.downloaded_mb * 1e6, total=model.total_mb * 1e6)
