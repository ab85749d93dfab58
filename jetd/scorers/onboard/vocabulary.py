"""A tokenizer and its int8 embedding table, which several models can share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jetd.scorers.onboard.arrays import Vectors

# No ordinary text has longer tokens on average, so the rest of a long text need not be tokenized.
_MAX_CHARS_PER_TOKEN = 12

type _Tokenizer = tuple[Callable[[str], list[int]], int, int]


def _load_sentencepiece(model: bytes) -> _Tokenizer:
    """Return the encoding function, and the ids of the start and end tokens."""
    from sentencepiece import SentencePieceProcessor

    processor = SentencePieceProcessor(model_proto=model)
    return processor.encode, processor.bos_id(), processor.eos_id()


def _load_tokenizer_json(source: bytes) -> _Tokenizer:
    """Return the encoding function, and the ids of the start and end tokens."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(source.decode()).compile()

    def encode_text(text: str) -> list[int]:
        return tokenizer.encode(
            text, add_special_tokens=False, encode_special_tokens=True, padding=None, truncation=None
        ).ids

    start_id, end_id = tokenizer.encode("", padding=None, truncation=None).ids
    return encode_text, start_id, end_id


class Vocabulary:
    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Load the vocabulary from the arrays that `packing.save_model` wrote."""
        self._encode, self.start_id, self.end_id = (
            _load_sentencepiece(arrays["sentencepiece"].tobytes())
            if "sentencepiece" in arrays
            else _load_tokenizer_json(arrays["tokenizer"].tobytes())
        )
        self._table: NDArray[np.int8] = arrays["words"]
        self._scales: Vectors = arrays["word_scales"]

    def tokenize(self, text: str, max_tokens: int | None = None) -> list[int]:
        """Return token ids without special tokens, even where `text` spells one out."""
        if max_tokens is not None:
            text = text[: max_tokens * _MAX_CHARS_PER_TOKEN]
        return self._encode(text)[:max_tokens]

    def get_word_vectors(self, tokens: Sequence[int]) -> Vectors:
        """Return the dequantized rows of the embedding table for `tokens`."""
        rows = np.asarray(tokens, np.intp)
        vectors = self._table.take(rows, axis=0).astype(np.float32)
        vectors *= self._scales[rows, None]
        return vectors
