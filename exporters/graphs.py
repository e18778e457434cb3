"""Torch modules as ONNX graphs, and the check that they still compute the same."""

import copy
import logging
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import nn

from copytaster.errors import CopytasterError
from copytaster.features import Array, Inputs
from copytaster.runtime import Session

OPSET = 18
TOLERANCE = 1e-4

_skeletons: dict[str, onnx.ModelProto] = {}


class _Keywords(nn.Module):
    """Lets a module with any keywords be traced."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, inputs: dict[str, torch.Tensor]) -> Sequence[torch.Tensor]:
        return self.module(**inputs)


def export(
    module: nn.Module, example: Inputs, outputs: Sequence[str] = ("score", "attention"), ragged: Sequence[str] = ()
) -> bytes:
    """The module in float, weights included, for any batch size and any width of the `ragged` inputs.

    `example` needs more than one row.
    """
    module = _Keywords(module)
    weights = {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}
    # Tracing takes seconds and a backtest exports every day, so each architecture is traced once and then refilled.
    shapes = (
        [array.shape for array in weights.values()],
        {name: array.shape[1 + (name in ragged) :] for name, array in example.items()},
    )
    architecture = repr((module, shapes))
    if architecture not in _skeletons:
        _skeletons[architecture] = _trace(module, example, outputs, ragged)
    model = copy.deepcopy(_skeletons[architecture])
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name], tensor.name))
    return model.SerializeToString()


def _trace(module: nn.Module, example: Inputs, outputs: Sequence[str], ragged: Sequence[str]) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    free = torch.export.Dim.DYNAMIC
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            copy.deepcopy(module).cpu().eval(),
            kwargs={"inputs": {name: torch.from_numpy(array) for name, array in example.items()}},
            dynamic_shapes={"inputs": {name: {0: free, 1: free} if name in ragged else {0: free} for name in example}},
            input_names=list(example),
            output_names=outputs,
            opset_version=OPSET,
            dynamo=True,
            optimize=False,  # the optimiser folds today's values into the graph
            verbose=False,
        )
    assert program is not None
    model, names = program.model_proto, set(module.state_dict())
    for tensor in model.graph.initializer:
        if tensor.name in names:
            tensor.ClearField("raw_data")
    types = {value.name: value.type.tensor_type.elem_type for value in model.graph.value_info}
    for node in model.graph.node:
        if node.op_type == "CastLike":  # it has no CUDA kernel
            node.CopyFrom(onnx.helper.make_node("Cast", node.input[:1], node.output, to=types[node.input[1]]))
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.value_info):
        part.ClearField("metadata_props")  # stack traces, with the trainer's paths
    return onnx.load_from_string(model.SerializeToString())  # the copy lets go of the cleared weights


def check(session: Session, cases: Iterable[tuple[Inputs, list[Array]]], tolerance: float = TOLERANCE) -> None:
    """Each case is a batch and torch's outputs for it."""
    for inputs, expected in cases:
        for got, wanted in zip(session.run(inputs), expected, strict=True):
            if not (np.isfinite(got).all() and np.isfinite(wanted).all()):
                raise CopytasterError("its scores are not finite")
            if (gap := np.abs(got - wanted).max()) > tolerance:
                raise CopytasterError(f"its ONNX graph is {gap:.2g} off from torch in a batch of {len(wanted)}")
