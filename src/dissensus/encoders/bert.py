"""A BERT-style network as an ONNX graph with 8-bit products, in which no text affects another.

The usual dynamic quantisation takes each product's input range from the batch, so that one text moves
another's vector. Here a range is either fixed or the token's own. The weights lie within -64..64: processors
without VNNI add two products in 16 bits, and 2 * 255 * 64 just fits, so no kernel saturates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dissensus.encoders.embedded import middle_layers

LARGEST_WEIGHT = 64
# Under BERT's own names. A matrix is inputs by outputs, in 8 bits if `MODULE.scale` stands beside it.
Weights = Mapping[str, NDArray[Any]]
Ends = tuple[float, float]
_GELU_LEAST = 0.17
_GELU_ZERO = 12


@dataclass(frozen=True)
class Architecture:
    """
    Attributes:
        pooling: How a sentence encoder sums a text up. A classifier has a `head` instead.
        head: The activation between its modules `pooler` and `classifier`.
        ranges: For each layer, the ends of what enters the attention, its output, the widening and the
            narrowing product. Without them, each token is rounded within its own.
    """

    layers: int
    heads: int
    epsilon: float = 1e-12
    pooling: Literal["mean", "first"] = "mean"
    head: Literal["Tanh", "Relu"] | None = None
    ranges: Sequence[Sequence[Ends]] | None = None


def graph_of(weights: Weights, architecture: Architecture) -> bytes:
    """From `tokens`, the embedded texts, to a classifier's features and logits, or else three mean vectors.

    Those are of the last layer and of the two middle ones.
    """
    graph = _Graph(weights, architecture)
    states = [graph.normalised("embeddings", "tokens")]
    first_alone = architecture.head is not None or architecture.pooling == "first"
    for layer in range(architecture.layers):
        states.append(graph.layer(layer, states[-1], first_alone and layer == architecture.layers - 1))
    last = graph.mean(states[-1])
    if architecture.head is None:
        return graph.model([last, *(graph.mean(states[at]) for at in middle_layers(architecture.layers))])
    features = graph.add(architecture.head, graph.precise("pooler", last))
    return graph.model([features, graph.precise("classifier", features)])


class _Graph:
    """Each method adds nodes, and returns the name of their output."""

    def __init__(self, weights: Weights, architecture: Architecture) -> None:
        self.weights, self.architecture = weights, architecture
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def layer(self, number: int, state: str, first_alone: bool) -> str:
        """Where only the first token is read afterwards, the others are attended to and no more."""
        module, ranges = f"encoder.layer.{number}", self.architecture.ranges
        ends: Sequence[Ends | None] = ranges[number] if ranges else [None] * 4
        parts = [f"{module}.attention.self.{part}" for part in ("query", "key", "value")]
        query, key, value = self._dense(parts, state, ends[0])
        if first_alone:
            query, state = (self.add("Gather", each, np.array([0]), axis=1) for each in (query, state))
        attended = self.add(
            "com.microsoft.MultiHeadAttention", query, key, value, num_heads=self.architecture.heads
        )
        (mixed,) = self._dense([f"{module}.attention.output.dense"], attended, ends[1])
        state = self.normalised(f"{module}.attention.output", self.add("Add", mixed, state))
        (wide,) = self._dense([f"{module}.intermediate.dense"], state, ends[2])
        active = self.add("com.microsoft.Gelu", wide)
        (narrow,) = self._dense([f"{module}.output.dense"], active, ends[3], after_gelu=True)
        return self.normalised(f"{module}.output", self.add("Add", narrow, state))

    def normalised(self, module: str, state: str) -> str:
        scale, bias = (self.weights[f"{module}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self.add("LayerNormalization", state, scale, bias, epsilon=self.architecture.epsilon)

    def precise(self, module: str, state: str) -> str:
        return self.add("Gemm", state, *(self.weights[f"{module}.{part}"] for part in ("weight", "bias")))

    def mean(self, state: str) -> str:
        return self.add("ReduceMean", state, axes=[1], keepdims=0)

    def model(self, outputs: Sequence[str]) -> bytes:
        from onnx import TensorProto, ValueInfoProto, helper

        shape = ["texts", "tokens", len(self.weights["embeddings.LayerNorm.bias"])]
        given = helper.make_tensor_value_info("tokens", TensorProto.FLOAT, shape)
        results = [ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "bert", [given], results, self.constants)
        sets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=8, opset_imports=sets).SerializeToString()

    def add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        from onnx import helper, numpy_helper

        names = []
        for each in inputs:
            if not isinstance(each, str):
                self.constants.append(numpy_helper.from_array(each, f"constant{len(self.constants)}"))
            names.append(each if isinstance(each, str) else self.constants[-1].name)
        domain, _, kind = operator.rpartition(".")
        output = f"tensor{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def _dense(
        self, modules: Sequence[str], state: str, ends: Ends | None, *, after_gelu: bool = False
    ) -> list[str]:
        if ends is None:
            return self._dense_by_token(modules, state, after_gelu)
        step = np.array((ends[1] - ends[0]) / 255, np.float32)
        zero = np.array(round(-ends[0] / float(step)), np.uint8)
        rounded = self.add("QuantizeLinear", state, step, zero)
        return [
            self._product(module, rounded, step, zero, self.weights[f"{module}.bias"]) for module in modules
        ]

    def _dense_by_token(self, modules: Sequence[str], state: str, after_gelu: bool) -> list[str]:
        """GELU's outputs are hardly ever negative, so nearly all their steps go above zero."""
        zero = np.array(_GELU_ZERO if after_gelu else 128, np.uint8)
        above = 255 - int(zero)
        least = np.array(_GELU_LEAST * above / _GELU_ZERO if after_gelu else 1e-6, np.float32)
        largest = self.add("ReduceMax", state if after_gelu else self.add("Abs", state), axes=[2])
        largest, step = self.add("Max", largest, least), np.array(1 / above, np.float32)
        rounded = self.add("QuantizeLinear", self.add("Div", state, largest), step, zero)
        products = (
            self.add("Mul", self._product(module, rounded, step, zero), largest) for module in modules
        )
        return [
            self.add("Add", product, self.weights[f"{module}.bias"])
            for module, product in zip(modules, products, strict=True)
        ]

    def _product(self, module: str, rounded: str, step: NDArray[Any], zero: NDArray[Any], *bias: Any) -> str:
        weight, scale = self.weights[f"{module}.weight"], self.weights.get(f"{module}.scale")
        if scale is None:
            scale = np.maximum(np.abs(weight).max(axis=0), 1e-12) / LARGEST_WEIGHT
            weight = np.ascontiguousarray(np.rint(weight / scale), np.int8)
        return self.add("com.microsoft.MatMulIntegerToFloat", rounded, weight, step, scale, zero, "", *bias)
