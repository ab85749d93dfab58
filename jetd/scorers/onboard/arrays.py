"""The array types, and the arithmetic that more than one model needs."""

import numpy as np
from numpy.typing import NDArray

# Model inputs and outputs.
Vectors = NDArray[np.float32]
# Features and scores.
Float64Array = NDArray[np.float64]


def compute_norms(vectors: Vectors) -> Vectors:
    """Return the L2 norms along the last axis, which are never zero."""
    return np.asarray(np.sqrt(np.vecdot(vectors, vectors) + np.float32(1e-12)))


def normalize_vectors(vectors: Vectors) -> Vectors:
    return vectors / compute_norms(vectors)[..., None]


def sigmoid(logits: Float64Array) -> Float64Array:
    """Return probabilities that stay above zero, so that the smallest keep their order."""
    probabilities: Float64Array = 1 / (1 + np.exp(np.minimum(-logits, 200)))
    return probabilities
