"""An int8 BERT encoder as a graph of ONNX Runtime's fused operators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

# Arrays under the names that transformers gives a BertModel's.
Weights = Mapping[str, NDArray[Any]]

_CONTRIB = "com.microsoft"
_LAYER_NORM_EPSILON = 1e-12
# Without VNNI, x86 adds two u8*s8 products in 16 bits, which full 8-bit weights would overflow.
_LARGEST_WEIGHT = 63


def quantise_rows(matrix: NDArray[Any], largest: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Integers within ±largest, and the scale that restores each row."""
    matrix = matrix.astype(np.float32)
    scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / np.float32(largest)
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales


class _Graph:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, array: NDArray[Any]) -> str:
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def linear(self, value: str, name: str) -> str:
        integers, scales = quantise_rows(self.weights[f"{name}.weight"], _LARGEST_WEIGHT)
        matrix, scale = self.constant(integers.T), self.constant(scales)
        bias = self.constant(self.weights[f"{name}.bias"])
        return self.node("DynamicQuantizeMatMul", value, matrix, scale, "", bias, domain=_CONTRIB)

    def add_and_normalise(self, value: str, other: str, name: str) -> str:
        gain, bias = (self.constant(self.weights[f"{name}.LayerNorm.{part}"]) for part in ("weight", "bias"))
        # The fused SkipLayerNormalization takes several times as long as these two.
        total = self.node("Add", value, other)
        return self.node("LayerNormalization", total, gain, bias, epsilon=_LAYER_NORM_EPSILON)

    def first_token(self, value: str) -> str:
        return self.node("Gather", value, self.constant(np.array([0])), axis=1)

    def layer(self, context: str, outputs: str, name: str, heads: int) -> str:
        """The new states of the tokens in `outputs`, which attend to all those in `context`."""
        query = self.linear(outputs, f"{name}.attention.self.query")
        key = self.linear(context, f"{name}.attention.self.key")
        value = self.linear(context, f"{name}.attention.self.value")
        mixed = self.node("MultiHeadAttention", query, key, value, domain=_CONTRIB, num_heads=heads)
        mixed = self.linear(mixed, f"{name}.attention.output.dense")
        attended = self.add_and_normalise(mixed, outputs, f"{name}.attention.output")
        wide = self.node("Gelu", self.linear(attended, f"{name}.intermediate.dense"), domain=_CONTRIB)
        return self.add_and_normalise(self.linear(wide, f"{name}.output.dense"), attended, f"{name}.output")


def build_graph(weights: Weights, heads: int, first_token_only: bool) -> bytes:
    """From one text's `words` and `places` embeddings, each [1, tokens, width], to its last states."""
    graph = _Graph(weights)
    states = graph.add_and_normalise("words", "places", "embeddings")
    layers = sum(name.endswith("attention.self.query.weight") for name in weights)
    for index in range(layers):
        outputs = graph.first_token(states) if first_token_only and index == layers - 1 else states
        states = graph.layer(states, outputs, f"encoder.layer.{index}", heads)

    shape: list[int | str] = [1, "tokens", len(weights["embeddings.LayerNorm.bias"])]
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in ("words", "places")]
    output = helper.make_tensor_value_info(states, TensorProto.FLOAT, None)
    model = helper.make_model(
        helper.make_graph(graph.nodes, "bert", inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)],
        ir_version=8,
    )
    return model.SerializeToString()
