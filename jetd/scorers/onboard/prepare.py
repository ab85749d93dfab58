"""The child process that downloads and packs one model, so that the daemon never holds the memory for it.

Arguments: a model's name, `model_dir`, which may be empty, and the output path. It prints JSON lines of ModelState
fields.
"""

import json
import signal
import sys
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from jetd.errors import JetdError
from jetd.scorers.onboard.catalog import MODELS, ModelSpec
from jetd.scorers.onboard.download import download, locate_model_files
from jetd.scorers.onboard.graph import Weights
from jetd.scorers.onboard.packing import save_model


class _CorruptFilesError(JetdError):
    pass


def _report_state(**fields: str | float) -> None:
    print(json.dumps(fields), flush=True)


def _report_download(megabytes: float) -> None:
    _report_state(state="downloading", downloaded_mb=megabytes)


def _apply_weight_update(weights: Weights, path: Path) -> None:
    """Add `NAME.up @ NAME.down` from `path` to each matrix NAME."""
    with np.load(path) as factors:
        for name in (key.removesuffix(".up") for key in factors if key.endswith(".up")):
            up, down = (factors[f"{name}.{part}"].astype(np.float32) for part in ("up", "down"))
            weights[f"bert.{name}.weight"][:] += up @ down


def _pack_model(spec: ModelSpec, directory: Path, output: Path) -> None:
    _report_state(state="loading")
    try:
        weights: Weights = load_file(directory / "model.safetensors")
        if spec.weight_update:
            _apply_weight_update(weights, spec.weight_update)
        heads = json.loads((directory / "config.json").read_bytes())["num_attention_heads"]
        tokenizer = (directory / "tokenizer.json").read_text(encoding="utf-8-sig")
        save_model(output, weights, heads, tokenizer, first_token_only=spec.is_cross_encoder)
    except (SafetensorError, ValueError, KeyError) as error:
        raise _CorruptFilesError(f"the files in {directory} are damaged: {error}") from error


def _prepare_model(spec: ModelSpec, model_dir: Path | None, output: Path) -> None:
    try:
        _pack_model(spec, locate_model_files(spec, model_dir, _report_download), output)
    except _CorruptFilesError:
        if model_dir is not None:
            raise
        _pack_model(spec, download(spec, _report_download, force=True), output)


def main(name: str, model_dir: str, output: str) -> None:
    try:
        _prepare_model(MODELS[name], Path(model_dir) if model_dir else None, Path(output))
    except (JetdError, OSError) as error:
        _report_state(error=str(error))


if __name__ == "__main__":
    # Exiting by an exception lets the hub client delete its partial file.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    main(*sys.argv[1:])
