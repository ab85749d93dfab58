"""Conversion of a BERT checkpoint to the int8 files that `Bert` loads."""

import io
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from jetd.files import write_atomically
from jetd.scorers.onboard.graph import Weights, build_graph, quantise_rows

WORD_TABLE = "embeddings.word_embeddings.weight"


def save_model(
    path: Path,
    weights: Weights,
    heads: int,
    tokenizer: str | bytes | None,
    first_token_only: bool = False,
    word_limit: int = 127,
) -> None:
    """Write the arrays to `path`, an .npz archive, and the graph beside it as .onnx. Checksums cover both.

    `tokenizer` is the text of a tokenizer.json, a serialized SentencePiece model, or None for a model that shares
    another's vocabulary. Weights outside the embeddings and the encoder, such as a classifier's, are loaded as
    `Bert.head`. A classifier that reads only the first token's state skips most of the last layer with
    `first_token_only`. The embedding table is quantized to ±`word_limit`: a smaller limit compresses better.
    """
    weights = {name.removeprefix("bert."): array for name, array in weights.items()}
    graph = build_graph(weights, heads, first_token_only)
    arrays: dict[str, Any] = {
        "graph_checksum": zlib.crc32(graph),
        "positions": weights["embeddings.position_embeddings.weight"].astype(np.float16),
        "segments": weights["embeddings.token_type_embeddings.weight"].astype(np.float32),
    }
    if tokenizer is not None:
        arrays["words"], arrays["word_scales"] = quantise_rows(weights[WORD_TABLE], word_limit)
        if isinstance(tokenizer, str):
            arrays["tokenizer"] = np.frombuffer(tokenizer.encode(), np.uint8)
        else:
            arrays["sentencepiece"] = np.frombuffer(tokenizer, np.uint8)
    for name, array in weights.items():
        if not re.match(r"embeddings\.|encoder\.", name):
            arrays[f"head.{name}"] = array.astype(np.float32)
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    write_atomically(path.with_suffix(".onnx"), graph)
    write_atomically(path, archive.getvalue())
