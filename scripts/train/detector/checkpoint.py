"""The initial weights: the sentence-level detector of release 0.1, dequantized from the repository's history."""

import io
import subprocess

import numpy as np
import onnx
from onnx import numpy_helper

from scripts.harness import REPOSITORY

_GIT_OBJECT = "72a19c8:jetd/scorers/onboard/detector/weights.npz"
# In the order of the graph's constants.
_LAYER_MODULES = (
    *(f"attention.self.{part}" for part in ("query", "key", "value")),
    *("attention.output.dense", "attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm"),
)
_LAYER_COUNT = 8


def load_checkpoint() -> dict[str, np.ndarray]:
    content = subprocess.run(["git", "show", _GIT_OBJECT], cwd=REPOSITORY, stdout=subprocess.PIPE, check=True).stdout
    return dict(np.load(io.BytesIO(content)))


def dequantize_encoder(checkpoint: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return every weight but the embedding table, under the names that `fit` uses."""
    constants = map(numpy_helper.to_array, onnx.load_from_string(checkpoint["graph"].tobytes()).graph.initializer)
    weights = {
        "embeddings.position_embeddings.weight": checkpoint["positions"],
        "embeddings.token_type_embeddings.weight": checkpoint["segments"],
        "classifier.weight": checkpoint["head.marker.weight"],
        "classifier.bias": checkpoint["head.marker.bias"],
    }
    modules = (f"encoder.layer.{layer}.{module}" for layer in range(_LAYER_COUNT) for module in _LAYER_MODULES)
    for name in ("embeddings.LayerNorm", *modules):
        weight = next(constants)
        weights[f"{name}.weight"] = weight if name.endswith("LayerNorm") else (weight * next(constants)).T
        weights[f"{name}.bias"] = next(constants)
    return weights
