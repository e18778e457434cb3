"""The CPU's graph, derived from the float one so that each model is written once.

Every scale is fixed here, so a score never depends on its batch-mates. Weights have 7 bits, since
8-bit products overflow on processors without VNNI.
"""

import math
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from copytaster.features import Array

WEIGHT_LEVELS = 63
POOLED_RANGE = 3.5  # tanh is flat beyond this, to 0.002
COUNT_STEP = np.float32(1 / 23)  # so 8 bits reach the 1 + log of any count that a text can hold
LARGE = 2**20  # values in a table
CHANNELS = 4  # ONNX Runtime's fastest convolution needs channels in multiples of this


def quantize(graph: bytes) -> bytes:
    """Rewrites each embedding → convolution → maximum, each dense layer on a tanh, each bag, and each large table."""
    model = onnx.load_from_string(graph)
    rewriter = _Rewriter(model.graph)
    for node in model.graph.node:
        if node.op_type == "ReduceMax" and (convolution := rewriter.source(node, "Conv")):
            rewriter.pooled_convolution(convolution, node.output[0])
        elif node.op_type == "Gemm" and rewriter.source(node, "Tanh"):
            rewriter.dense(node)
        elif node.op_type == "MatMul" and rewriter.is_bag(node):
            rewriter.bag(node)
        elif node.op_type == "Gather" and rewriter.is_large(node.input[0]):
            rewriter.half_table(node)
        else:
            rewriter.nodes[node.output[0]] = node
    needed, nodes = {output.name for output in model.graph.output}, []
    for node in reversed(rewriter.nodes.values()):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    constants = [tensor for name, tensor in rewriter.constants.items() if name in needed]
    small = helper.make_graph(nodes[::-1], "int8", model.graph.input, model.graph.output, constants)
    return helper.make_model(small, ir_version=model.ir_version, opset_imports=model.opset_import).SerializeToString()


class _Rewriter:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: dict[str, NodeProto] = {}  # by output, so that a shared step is made once
        self.constants = {tensor.name: tensor for tensor in graph.initializer}
        self._makers = {output: node for node in graph.node for output in node.output}
        self._lengths = {value.name: value.type.tensor_type.shape.dim[-1].dim_value for value in graph.input}

    def source(self, node: NodeProto, op_type: str) -> NodeProto | None:
        maker = self._makers.get(node.input[0])
        return maker if maker is not None and maker.op_type == op_type else None

    def is_large(self, name: str) -> bool:
        return name in self.constants and math.prod(self.constants[name].dims) >= LARGE

    def is_bag(self, product: NodeProto) -> bool:
        """Whether it is the tokens' counts, as they came in, times their rows of a table."""
        counts = self.source(product, "Unsqueeze")
        return counts is not None and counts.input[0] == "counts"

    def bag(self, product: NodeProto) -> None:
        (counts, rows), output = product.input, product.output[0]
        name, places = self._makers[rows].input
        table, scales = _seven_bits(self._array(name).T)
        codes = self._node("QuantizeLinear", [counts, self._constant("count_step", COUNT_STEP)], f"{counts}.q")
        rows = self._node("Gather", [self._constant(f"{name}.q", table.T), places], f"{rows}.q")
        self._rescale(self._node("MatMulInteger", [codes, rows], f"{output}.q"), scales * COUNT_STEP, output)

    def pooled_convolution(self, convolution: NodeProto, output: str) -> None:
        transpose = self._makers[convolution.input[0]]
        gather = self._makers[transpose.input[0]]
        table, kernels, bias = (self._array(name) for name in (gather.input[0], *convolution.input[1:]))
        step = np.float32(np.abs(table).max() / 127 or 1)
        codes = self._constant(f"{gather.input[0]}.q", (_widen(table / step, 1).round() + 128).astype(np.uint8))
        document = self._node("Gather", [codes, gather.input[1]], f"{gather.output[0]}.q")
        document = self._node("Transpose", [document], f"{transpose.output[0]}.q", perm=[0, 2, 1])
        weights, scales = _seven_bits(_widen(_widen(kernels, 0), 1))
        pooled_scale = [self._constant("pooled_step", np.float32(POOLED_RANGE / 127)), self._middle()]
        arguments = [
            document,
            self._constant(f"{gather.input[0]}.step", step),
            self._middle(),
            self._constant(f"{output}.weights", weights),
            self._constant(f"{output}.scales", scales),
            self._constant("zero", np.int8(0)),
            *pooled_scale,
            self._constant(f"{output}.bias", (_widen(bias, 0) / (step * scales)).round().astype(np.int32)),
        ]
        maps = self._node("QLinearConv", arguments, f"{output}.maps")
        length = self._lengths[gather.input[1]] - kernels.shape[2] + 1
        pooled = self._node("MaxPool", [maps], f"{output}.pooled", kernel_shape=[length])
        pooled = self._node("Flatten", [pooled], f"{output}.flat")
        bounds = [self._constant(f"int{n}", np.array([n])) for n in (0, len(kernels), 1)]
        self._node("DequantizeLinear", [self._node("Slice", [pooled, *bounds], f"{output}.q"), *pooled_scale], output)

    def half_table(self, gather: NodeProto) -> None:
        """Looking rows up is a wait for memory, so half the bytes take less time."""
        (name, places), output = gather.input, gather.output[0]
        table = self._array(name)
        step = np.float32(2 ** np.ceil(np.log2(max(np.abs(table).max() / 2**15, 1))))  # counts outgrow 16 bits
        half = self._constant(f"{name}.half", (table / step).astype(np.float16))
        rows = self._node("Gather", [half, places], f"{output}.half")
        if step > 1:
            rows = self._node("Cast", [rows], f"{output}.steps", to=TensorProto.FLOAT)
            self._node("Mul", [rows, self._constant(f"{name}.step", step)], output)
        else:
            self._node("Cast", [rows], output, to=TensorProto.FLOAT)

    def dense(self, gemm: NodeProto) -> None:
        (x, matrix, bias), output = gemm.input, gemm.output[0]
        weights, scales = _seven_bits(self._array(matrix))
        codes = self._node(
            "QuantizeLinear", [x, self._constant("tanh_step", np.float32(1 / 127)), self._middle()], f"{x}.q"
        )
        sums = self._node(
            "MatMulInteger", [codes, self._constant(f"{matrix}.q", weights.T), self._middle()], f"{output}.q"
        )
        self._node("Add", [self._rescale(sums, scales / 127, f"{output}.scaled"), bias], output)

    def _rescale(self, sums: str, scales: Array, output: str) -> str:
        sums = self._node("Cast", [sums], f"{output}.sums", to=TensorProto.FLOAT)
        return self._node("Mul", [sums, self._constant(f"{output}.scales", scales)], output)

    def _middle(self) -> str:
        return self._constant("middle", np.uint8(128))

    def _array(self, name: str) -> Array:
        return numpy_helper.to_array(self.constants[name])

    def _constant(self, name: str, value: Array | np.generic) -> str:
        self.constants[name] = numpy_helper.from_array(np.asarray(value), name)
        return name

    def _node(self, op_type: str, inputs: list[str], output: str, **attributes: Any) -> str:
        self.nodes[output] = helper.make_node(op_type, inputs, [output], **attributes)
        return output


def _seven_bits(weights: Array) -> tuple[Array, Array]:
    """With one scale for each output channel."""
    largest = np.abs(weights).max(axis=tuple(range(1, weights.ndim)), keepdims=True)
    scales = np.maximum(largest, 1e-3) / WEIGHT_LEVELS
    return (weights / scales).round().astype(np.int8), scales.ravel().astype(np.float32)


def _widen(array: Array, axis: int) -> Array:
    return np.pad(array, [(0, -size % CHANNELS if i == axis else 0) for i, size in enumerate(array.shape)])
