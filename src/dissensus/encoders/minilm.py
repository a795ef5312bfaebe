"""The default encoder: MiniLM-L6, from its published 8-bit weights, which lie within -64..64 already."""

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.encoders import locate
from dissensus.encoders.bert import Architecture, graph_of
from dissensus.encoders.network import Network, as_bytes, built_once
from dissensus.encoders.onnx import MAX_TOKENS

_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
# Nine in ten of 150 varied English texts stay within each end; the special tokens set the wide ones.
_RANGES = (
    ((-2.4, 6.3), (-3.2, 2.1), (-6.4, 28.4), (-0.2, 25.0)),
    ((-3.6, 8.1), (-2.2, 2.4), (-7.6, 30.3), (-0.2, 20.4)),
    ((-4.9, 8.0), (-2.0, 2.1), (-13.0, 27.6), (-0.2, 17.5)),
    ((-4.8, 9.7), (-1.8, 1.8), (-14.3, 28.8), (-0.2, 13.8)),
    ((-5.2, 10.5), (-2.4, 2.1), (-12.8, 21.6), (-0.2, 5.3)),
    ((-5.0, 9.8), (-2.3, 2.5), (-10.6, 13.1), (-0.2, 4.7)),
)


def minilm() -> Network:
    return built_once(locate.MINILM, locate.ONNX_MINILM_COMMIT, _build)


def _build() -> Network:
    import onnx

    folder = locate.snapshot(locate.ONNX_MINILM, locate.ONNX_MINILM_COMMIT, _FILES)
    try:
        published = onnx.load(folder / _FILES[1]).graph
    except Exception as error:  # protobuf has no common base for its errors.
        raise locate.unavailable(locate.ONNX_MINILM, error) from None
    weights = {each.name: onnx.numpy_helper.to_array(each) for each in published.initializer}
    # The exporter numbered the matrices, and only their nodes say which is which.
    for node in published.node:
        if node.op_type == "MatMulInteger":
            module = node.name.removesuffix("/MatMul_quant").strip("/").replace("/", ".")
            weights[f"{module}.weight"] = weights[node.input[1]]
            weights[f"{module}.scale"] = weights[node.input[1].replace("_quantized", "_scale")]

    def table(kind: str) -> list[Floats]:
        parts = ("quantized", "zero_point", "scale")
        return [weights[f"embeddings.{kind}_embeddings.weight_{part}"] for part in parts]

    positions, types = (
        (rounded.astype(np.float32) - zero) * scale
        for rounded, zero, scale in map(table, ("position", "token_type"))
    )
    graph = graph_of(weights, Architecture(layers=len(_RANGES), heads=12, ranges=_RANGES))
    words, zero, scale = table("word")
    tokenizer = as_bytes((folder / _FILES[0]).read_bytes())
    return Network(tokenizer, as_bytes(graph), words, zero, scale, positions[:MAX_TOKENS] + types[0])
