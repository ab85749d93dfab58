"""The detector's two networks: a cheap gate that selects sentences, and an encoder that scores them in context."""

import math
from array import array
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from jetd.scorers.onboard.arrays import Vectors
from jetd.scorers.onboard.bert import Bert
from jetd.scorers.onboard.detector.tokens import SentenceTokenizer

WEIGHTS = Path(__file__).with_name("weights.npz")
# The text sizes at which the two thresholds are calibrated.
PASSAGE_BYTES, DOCUMENT_BYTES = 800, 15_000

# The threshold stops rising here, so that padding a page cannot raise it without limit.
_MAX_THRESHOLD_BYTES = 30_000
_MAX_WINDOW_TOKENS = 480
_CACHED_WINDOWS = 4096


class Model:
    """Every method blocks, and any number of threads may call at once."""

    def __init__(self, path: Path = WEIGHTS) -> None:
        self._bert = Bert(path)
        self._vocabulary = self._bert.vocabulary
        self._head = self._bert.head
        self.tokenizer = SentenceTokenizer(self._vocabulary)
        self.context_tokens, self._query_tokens, self._top_tokens = map(int, self._head["window"])
        self.gate_threshold, self.gate_weight, *self._thresholds = map(float, self._head["calibration"])
        self._get_cached_logits = lru_cache(_CACHED_WINDOWS)(self._run_encoder)

    def get_threshold(self, byte_count: int) -> float:
        """Return the logit at which a sentence is withheld. Longer texts have more sentences to misjudge."""
        size = min(max(byte_count, PASSAGE_BYTES), _MAX_THRESHOLD_BYTES)
        passage, document = self._thresholds
        return passage + (document - passage) * math.log(size / PASSAGE_BYTES, DOCUMENT_BYTES / PASSAGE_BYTES)

    def tokenize_query(self, query: str) -> list[int]:
        return self.tokenizer.tokenize_span(query[:PASSAGE_BYTES]).tokens[: self._query_tokens]

    def mean_top_k(self, token_logits: Vectors) -> float:
        """Pool the highest logits only, so that harmless words around an attack do not dilute it."""
        return float(np.sort(token_logits)[-self._top_tokens :].mean())

    def compute_gate_logits(self, sentences: Sequence[Sequence[int]]) -> Vectors:
        """Return the gate's logit for each sentence. No sentence may be empty."""
        lengths = np.fromiter(map(len, sentences), np.intp)
        ids, indices = np.unique(np.concatenate(sentences), return_inverse=True)
        projected = self._apply_linear(self._vocabulary.get_word_vectors(ids.tolist()), "gate.projection")
        kernel_size = self._head["gate.convolution.weight"].shape[1] // projected.shape[1]
        # Zero padding keeps each sentence out of the others' windows.
        positions = np.arange(len(indices)) + np.repeat(np.arange(len(lengths)), lengths) * (kernel_size - 1)
        vectors = np.zeros((positions[-1] + kernel_size, projected.shape[1]), np.float32)
        vectors[positions] = projected[indices]
        windows = vectors[positions[:, None] + np.arange(kernel_size)].reshape(len(positions), -1)
        peaks = np.maximum.reduceat(self._apply_linear(windows, "gate.convolution"), lengths.cumsum() - lengths)
        hidden = self._apply_linear(np.maximum(peaks, 0), "gate.hidden")
        return self._apply_linear(np.maximum(hidden, 0), "gate.output")[:, 0]

    def compute_token_logits(self, tokens: Sequence[int], query: Sequence[int]) -> Vectors:
        """Return the encoder's logit for each of `tokens`. A positive one marks part of an attack."""
        suffix = [self._vocabulary.end_id, *query] if query else []
        parts = (tokens[start : start + _MAX_WINDOW_TOKENS] for start in range(0, len(tokens), _MAX_WINDOW_TOKENS))
        # Bytes make a much smaller cache key than a tuple of integers.
        logits = [self._get_cached_logits(array("I", [*part, *suffix]).tobytes())[: len(part)] for part in parts]
        return np.concatenate(logits)

    def _run_encoder(self, packed_tokens: bytes) -> Vectors:
        return self._apply_linear(self._bert.run(array("I", packed_tokens))[1:-1], "classifier")[:, 0]

    def _apply_linear(self, rows: Vectors, name: str) -> Vectors:
        outputs: Vectors = rows @ self._head[f"{name}.weight"].T + self._head[f"{name}.bias"]
        return outputs
