"""The default encoder: MiniLM-L6 in 8 bits, rebuilt from the published weights so that it can run in batches.

The published graph takes each product's input range from the batch, so that one text moves another's vector.
Here the ranges are fixed. The weights lie within -64..64: processors without VNNI add two products in 16
bits, and 2 * 255 * 64 just fits, so no kernel saturates.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dissensus.core.arrays import Floats, Ints
from dissensus.encoders import locate
from dissensus.encoders.embedded import middle_layers
from dissensus.encoders.onnx import OnnxBackend, Tokens, open_session

_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_HEADS = 12
_EPSILON = 1e-12
# For each layer, the range of what enters the attention, its output, the widening and the narrowing product.
# Nine in ten of 150 varied English texts stay within each end; the special tokens set the wide ones.
_RANGES = (
    ((-2.4, 6.3), (-3.2, 2.1), (-6.4, 28.4), (-0.2, 25.0)),
    ((-3.6, 8.1), (-2.2, 2.4), (-7.6, 30.3), (-0.2, 20.4)),
    ((-4.9, 8.0), (-2.0, 2.1), (-13.0, 27.6), (-0.2, 17.5)),
    ((-4.8, 9.7), (-1.8, 1.8), (-14.3, 28.8), (-0.2, 13.8)),
    ((-5.2, 10.5), (-2.4, 2.1), (-12.8, 21.6), (-0.2, 5.3)),
    ((-5.0, 9.8), (-2.3, 2.5), (-10.6, 13.1), (-0.2, 4.7)),
)


class Published:
    """The tokenizer and the weights of the pinned download."""

    def __init__(self) -> None:
        import onnx

        folder = locate.snapshot(locate.ONNX_MINILM, locate.ONNX_MINILM_COMMIT, _FILES)
        try:
            self.tokens, graph = Tokens(folder), onnx.load(folder / _FILES[1]).graph
        except Exception as error:  # Neither tokenizers nor protobuf has a common base for its errors.
            raise locate.unavailable(locate.ONNX_MINILM, error) from None
        self.weights = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        # The exporter numbered the matrices, and only their nodes say which is which.
        for node in graph.node:
            if node.op_type == "MatMulInteger":
                module = node.name.removesuffix("/MatMul_quant").strip("/").replace("/", ".")
                self.weights[f"{module}.weight"] = self.weights[node.input[1]]
                self.weights[f"{module}.scale"] = self.weights[node.input[1].replace("_quantized", "_scale")]

    def embeddings(self, kind: str) -> Floats:
        table, zero, scale = (
            self.weights[f"embeddings.{kind}_embeddings.weight_{part}"]
            for part in ("quantized", "zero_point", "scale")
        )
        return (table.astype(np.float32) - zero) * scale


def minilm_backend() -> OnnxBackend:
    published = Published()
    words = published.embeddings("word")
    places = published.embeddings("position") + published.embeddings("token_type")[0]
    graph = _Graph(published.weights)
    states = [graph.normalised("embeddings", "tokens")]
    for layer in range(len(_RANGES)):
        states.append(graph.layer(layer, states[-1]))
    wanted = [states[-1], *(states[layer] for layer in middle_layers(len(_RANGES)))]
    session = open_session(graph.model([graph.mean(state) for state in wanted]))

    def network(ids: Ints) -> tuple[Floats, Floats]:
        last, lower, upper = session.run(None, {"tokens": words[ids] + places[: ids.shape[1]]})
        return last, lower + upper

    return OnnxBackend(published.tokens, network)


class _Graph:
    """Each method adds nodes, and returns the name of their output."""

    def __init__(self, weights: dict[str, NDArray[Any]]) -> None:
        self.weights = weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def layer(self, number: int, state: str) -> str:
        module, ranges = f"encoder.layer.{number}", _RANGES[number]
        parts = [f"{module}.attention.self.{part}" for part in ("query", "key", "value")]
        attended = self._add(
            "com.microsoft.MultiHeadAttention", *self._dense(parts, state, ranges[0]), num_heads=_HEADS
        )
        (mixed,) = self._dense([f"{module}.attention.output.dense"], attended, ranges[1])
        state = self.normalised(f"{module}.attention.output", self._add("Add", mixed, state))
        (wide,) = self._dense([f"{module}.intermediate.dense"], state, ranges[2])
        (narrow,) = self._dense([f"{module}.output.dense"], self._add("com.microsoft.Gelu", wide), ranges[3])
        return self.normalised(f"{module}.output", self._add("Add", narrow, state))

    def normalised(self, module: str, state: str) -> str:
        scale, bias = (self.weights[f"{module}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self._add("LayerNormalization", state, scale, bias, epsilon=_EPSILON)

    def mean(self, state: str) -> str:
        return self._add("ReduceMean", state, axes=[1], keepdims=0)

    def model(self, outputs: Sequence[str]) -> Any:
        from onnx import TensorProto, ValueInfoProto, helper

        shape = ["texts", "tokens", len(self.weights["embeddings.LayerNorm.bias"])]
        given = helper.make_tensor_value_info("tokens", TensorProto.FLOAT, shape)
        results = [ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "minilm", [given], results, self.constants)
        sets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=8, opset_imports=sets)

    def _dense(self, modules: Sequence[str], state: str, ends: tuple[float, float]) -> list[str]:
        step = np.array((ends[1] - ends[0]) / 255, np.float32)
        zero = np.array(round(-ends[0] / float(step)), np.uint8)
        rounded = self._add("QuantizeLinear", state, step, zero)
        products = []
        for module in modules:
            weight, scale, bias = (self.weights[f"{module}.{part}"] for part in ("weight", "scale", "bias"))
            inputs = (rounded, weight, step, scale, zero, "", bias)
            products.append(self._add("com.microsoft.MatMulIntegerToFloat", *inputs))
        return products

    def _add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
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
