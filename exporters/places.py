"""Reorders the table of tokens for the CPU, where looking a row up is a wait for memory.

The graph already finds the place of each of the commonest tokens, for a small table. Here every token gets a place, and
the large table is looked up by it too. So its busiest rows lie together in the cache, and its empty rows become one.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def look_tokens_up_by_place(graph: onnx.GraphProto) -> None:
    """Leaves a graph that reads no tokens as it is."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    gathers = {node.input[1]: node for node in graph.node if node.op_type == "Gather"}
    if "tokens" not in gathers:
        return
    (finder,) = (node for node in graph.node if node.op_type == "GatherElements")
    (found,) = (node.output[0] for node in graph.node if node.op_type == "Reshape" and node.input[0] in finder.output)
    tensors = [constants[node.input[0]] for node in (finder, gathers[found], gathers["tokens"])]
    places, small, large = (numpy_helper.to_array(tensor) for tensor in tensors)
    rare = (places == 0) & large.any(1)
    places = np.where(rare, len(small) - 1 + rare.cumsum(), places).astype(np.int32)
    reordered = np.zeros((len(small) + rare.sum(), large.shape[1]), np.float32)
    reordered[places] = large
    for tensor, array in zip(tensors, (places, np.pad(small, [(0, 1), (0, 0)]), reordered), strict=True):
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    graph.initializer.append(numpy_helper.from_array(np.array(len(small), np.int32), "no_place"))
    gathers["tokens"].input[1], gathers[found].input[1] = found, "small_place"
    graph.node.insert(
        list(graph.node).index(gathers[found]), helper.make_node("Min", [found, "no_place"], ["small_place"])
    )
