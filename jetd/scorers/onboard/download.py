"""Retrieval of a model's published files, from the Hugging Face hub or the user's `model_dir`."""

import base64
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.utils.tqdm import tqdm

from jetd.errors import JetdError
from jetd.scorers.onboard.catalog import ModelSpec

FILES = ("config.json", "tokenizer.json", "model.safetensors")
# epoll rejects a timeout of more than about 24 days, which the hub's variables can request.
_MAX_TIMEOUT_SECONDS = 3600
_URL_WITH_CREDENTIALS = re.compile(r"(?P<scheme>\w+://)?(?P<credentials>.*)@(?P<rest>.*)", re.DOTALL)


def locate_model_files(spec: ModelSpec, model_dir: Path | None, on_progress: Callable[[float], None]) -> Path:
    """Return the directory that holds the model's FILES. `on_progress` gets the megabytes downloaded so far."""
    if model_dir is None:
        return download(spec, on_progress)
    directory = model_dir / spec.name
    for name in FILES:
        if not (directory / name).is_file():
            raise JetdError(f"{directory / name} is missing; `jetd models pull --to` fills such a directory")
    return directory


def bound_hub_timeouts() -> None:
    """Limit the hub client's timeout constants, which it prefers to its own arguments."""
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_SECONDS)


def _split_endpoint(url: str) -> tuple[str, dict[str, str]]:
    """Move the credentials of `url` into a header, because the hub's client logs URLs and quotes them in errors."""
    match = _URL_WITH_CREDENTIALS.fullmatch(url)
    if match is None:
        return url, {}
    user, _, password = match["credentials"].partition(":")
    encoded = base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
    return (match["scheme"] or "") + match["rest"], {"authorization": f"Basic {encoded}"}


def download(spec: ModelSpec, on_progress: Callable[[float], None], force: bool = False) -> Path:
    """Return the model's snapshot directory. Unless `force` is set, files in the hub's cache cost no request."""
    received_bytes = 0.0
    bound_hub_timeouts()
    endpoint, headers = _split_endpoint(constants.ENDPOINT)
    # The models are public, so the login that the hub's client has saved is not sent. A private mirror may need one.
    token = os.environ.get("HF_TOKEN") or False

    class Progress(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]
            self.update(options.get("initial", 0))

        def update(self, n: float | None = 1) -> None:
            nonlocal received_bytes
            received_bytes += n or 0
            on_progress(received_bytes / 1e6)

    for name in FILES:
        path = try_to_load_from_cache(spec.repository, name, revision=spec.revision)
        if force or not isinstance(path, str):
            on_progress(received_bytes / 1e6)
            try:
                # With no network this fails at once, where the download would retry for half a minute.
                url = hf_hub_url(spec.repository, name, revision=spec.revision, endpoint=endpoint)
                get_hf_file_metadata(
                    url, token=token, timeout=constants.HF_HUB_ETAG_TIMEOUT, headers=headers, endpoint=endpoint
                )
                path = hf_hub_download(
                    spec.repository,
                    name,
                    revision=spec.revision,
                    token=token,
                    headers=headers,
                    endpoint=endpoint,
                    force_download=force,
                    tqdm_class=Progress,
                )
            except Exception as error:
                cause = str(error.__cause__ or error).strip().partition("\n")[0]
                raise JetdError(f"cannot download {spec.name} from {endpoint}: {cause}") from error
    return Path(str(path)).parent
