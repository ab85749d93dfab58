"""The embedder in torch, under the weight names that the runtime expects."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from jetd.scorers.onboard.catalog import EMBEDDER
from jetd.scorers.onboard.graph import quantise_rows
from jetd.scorers.onboard.packing import WORD_TABLE
from scripts.train.embedder import HEAD_COUNT, load_roberta_weights

_START_ID, _END_ID, _PADDING_ID = 1, 2, -1


class Network:
    def __init__(self) -> None:
        """Load the published weights, rounded to 8 bits, with the bundled vocabulary."""
        weights = load_roberta_weights(EMBEDDER)
        matrices = {
            name: quantise_rows(one, 127) for name, one in weights.items() if one.ndim == 2 and name != WORD_TABLE
        }
        with np.load(EMBEDDER.bundled) as bundled:
            matrices[WORD_TABLE] = bundled["words"], bundled["word_scales"]
        weights |= {name: integers * scales[:, None] for name, (integers, scales) in matrices.items()}
        self.weights = {name: torch.tensor(array) for name, array in weights.items()}

    def _apply_linear(self, states: Tensor, name: str) -> Tensor:
        return functional.linear(states, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def _normalize(self, states: Tensor, name: str) -> Tensor:
        gain, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(states, gain.shape, gain, bias, 1e-12)

    def _add_residual(self, states: Tensor, update: Tensor, name: str) -> Tensor:
        return self._normalize(states + self._apply_linear(update, f"{name}.dense"), name)

    def run(self, rows: list[list[int]]) -> Tensor:
        """Return the last layer's states for `rows` of token ids, which get their start and end tokens here."""
        length = max(map(len, rows))
        ids = torch.tensor([[_START_ID, *row, _END_ID, *[_PADDING_ID] * (length - len(row))] for row in rows])
        mask = (ids != _PADDING_ID)[:, None, None]
        states = self.weights[WORD_TABLE][ids] + self.weights["embeddings.token_type_embeddings.weight"][0]
        states = states + self.weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
        states = self._normalize(states, "embeddings")
        for layer in range(sum(name.endswith("query.weight") for name in self.weights)):
            name = f"encoder.layer.{layer}"
            query, key, value = (
                self._apply_linear(states, f"{name}.attention.self.{part}")
                .unflatten(2, (HEAD_COUNT, -1))
                .transpose(1, 2)
                for part in ("query", "key", "value")
            )
            attended = functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)
            states = self._add_residual(states, attended, f"{name}.attention.output")
            hidden = functional.gelu(self._apply_linear(states, f"{name}.intermediate.dense"))
            states = self._add_residual(states, hidden, f"{name}.output")
        return states
