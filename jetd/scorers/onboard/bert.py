"""Inference for a packed BERT model. Every method blocks, and any number of threads may call at once.

Each text runs alone. That is as fast per token as a batch, needs no padding, and keeps the activations'
quantization, and so a text's score, independent of the other texts.
"""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from jetd.scorers.onboard.arrays import Vectors, normalize_vectors
from jetd.scorers.onboard.catalog import Pooling
from jetd.scorers.onboard.vocabulary import Vocabulary


def _start_session(graph: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # The worker threads share out the cores, so a session needs no threads of its own, spinning or not.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # The graph is fused already, and an arena would retain the longest text's buffers.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _verify_graph(path: Path, expected_checksum: int) -> Path:
    if zlib.crc32(path.read_bytes()) != expected_checksum:
        raise ValueError(f"{path} is corrupt: its CRC-32 is not {expected_checksum}")
    return path


class Bert:
    def __init__(self, path: Path, vocabulary: Vocabulary | None = None, pooling: Pooling = "mean") -> None:
        """Load what `packing.save_model` wrote to `path`. A model saved without a tokenizer needs `vocabulary`."""
        with np.load(path) as arrays:
            self._session = _start_session(_verify_graph(path.with_suffix(".onnx"), int(arrays["graph_checksum"])))
            self.checksum = int(arrays["graph_checksum"])
            self.vocabulary = vocabulary or Vocabulary(arrays)
            self._positions: Vectors = arrays["positions"].astype(np.float32)
            self._segments: Vectors = arrays["segments"]
            self.head: dict[str, Vectors] = {
                name.removeprefix("head."): arrays[name] for name in arrays if name.startswith("head.")
            }
        self._pooling = pooling
        self.tokenize = self.vocabulary.tokenize
        self.word_vectors = self.vocabulary.get_word_vectors

    def run(self, tokens: Sequence[int], second: Sequence[int] | None = None) -> Vectors:
        """Return the last layer's states for [CLS] `tokens` [SEP], then `second` [SEP] if given: 512 at most."""
        ids = [self.vocabulary.start_id, *tokens, self.vocabulary.end_id]
        second_start = len(ids)
        if second is not None:
            ids += [*second, self.vocabulary.end_id]
        positions = self._positions[: len(ids)] + self._segments[0]
        if second is not None:
            positions[second_start:] += self._segments[1] - self._segments[0]
        states: Vectors
        [[states]] = self._session.run(None, {"words": self.word_vectors(ids)[None], "places": positions[None]})
        return states

    def pool(self, states: Vectors) -> Vectors:
        """Return the unit vector of a text, given the `states` from `run`."""
        return normalize_vectors(states[0] if self._pooling == "first_token" else states.sum(axis=0))

    def embed_tokens(self, tokens: Sequence[int]) -> Vectors:
        return self.pool(self.run(tokens))

    def embed(self, texts: Sequence[str], max_tokens: int = 128) -> Vectors:
        """Return one unit vector for the first `max_tokens` tokens of each text."""
        vectors = np.empty((len(texts), self._positions.shape[1]), np.float32)
        for row, text in enumerate(texts):
            vectors[row] = self.embed_tokens(self.tokenize(text, max_tokens))
        return vectors
