from pathlib import Path
from typing import get_args

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto

from copytaster.errors import CopytasterError
from copytaster.runtime import CUDA, Session, onnxruntime
from copytaster.settings import ModelName
from exporters.graphs import OPSET, check, export
from exporters.int8 import quantize
from tests import kit
from trainer.lessons import features_of
from trainer.training import PROBES

# The CUDA kernels at opset 18, with those of their types that we use, as ONNX Runtime's OperatorKernels.md lists them.
ANY, NUMBERS = {"FLOAT", "INT32", "INT64", "BOOL"}, {"FLOAT", "INT32", "INT64"}
CUDA_KERNELS = {
    name: types
    for names, types in [
        ("Cast Concat ConstantOfShape Gather GatherElements Identity ScatterElements Shape Reshape", ANY),
        ("Slice Squeeze Transpose Unsqueeze", ANY),
        ("Add Div Greater Max Min Mul Neg ReduceMax ReduceMin ReduceSum Sub", NUMBERS),
        ("Abs Clip Conv Exp Gemm Log MatMul Reciprocal Relu Sigmoid Softmax Sqrt Tanh", {"FLOAT"}),
    ]
    for name in names.split()
}
# The C++ classes of those kernels that are not onnxruntime::cuda::NAME.
CLASSES = {"Identity": "4cuda10IdentityOp", "Shape": "5Shape"} | {
    name: f"4cuda21VariadicElementwiseOpINS0_24variadic_elementwise_ops3{name}" for name in ("Max", "Min")
}


@pytest.fixture(scope="module", params=get_args(ModelName))
def trained(request):
    with kit.training(kit.newsroom(days=3, per_day=40), model=request.param, attention_days=2) as training:
        training.advance(kit.LAST_DAY)
        learner = training.learner
        odd = [*PROBES, PROBES[0].model_copy(update={"body": "北京 😀 مرحبا", "authors": ["Nobody Before"]})]
        yield learner, training.model_set(1), odd + training.lessons.archive.articles(kit.LAST_DAY)


def test_float_matches_torch_to_1e4_and_int8_stays_close(trained):
    learner, model_set, articles = trained
    for size in (1, 2, 7, len(articles)):
        inputs = features_of(learner.features, articles[:size])
        for precision, tolerance in (("float", 1e-4), ("int8", 0.01)):
            for got, wanted in zip(
                Session(model_set.graphs[precision]).run(inputs), learner.predict(inputs), strict=True
            ):
                np.testing.assert_allclose(got, wanted, atol=tolerance)


def test_an_int8_score_does_not_depend_on_its_batch_mates(trained):
    learner, model_set, articles = trained
    session = Session(model_set.graphs["int8"])
    alone = [session.run(features_of(learner.features, [article]))[0][0] for article in articles]
    np.testing.assert_allclose(session.run(features_of(learner.features, articles))[0], alone, atol=1e-6)


def test_every_operator_of_the_float_graph_has_a_cuda_kernel(trained):
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(trained[1].graphs["float"]))
    graph = model.graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info, *graph.output)}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", OPSET)] == [("", 18)]
    for node in graph.node:
        if node.op_type != "Constant":  # becomes an initializer when the graph is loaded
            assert TensorProto.DataType.Name(types[node.input[0]]) in CUDA_KERNELS[node.op_type], node.op_type


def test_the_installed_cuda_provider_holds_each_listed_kernel():
    if CUDA not in onnxruntime.get_available_providers():
        pytest.skip("this platform's ONNX Runtime has no CUDA provider")
    library = (Path(onnxruntime.__file__).parent / "capi/libonnxruntime_providers_cuda.so").read_bytes()
    classes = [CLASSES.get(name, f"4cuda{len(name)}{name}") for name in CUDA_KERNELS]
    assert [name for name in classes if f"N11onnxruntime{name}".encode() not in library] == []


def test_the_graph_names_no_path_of_the_trainers_machine(trained):
    assert b"nets.py" not in trained[1].graphs["float"]


@pytest.mark.parametrize(("error", "complaint"), [(2e-4, "off from torch"), (np.nan, "not finite")])
def test_the_check_refuses_a_graph_that_differs(small_sets, error, complaint):
    session = Session(small_sets[0].graphs["float"])
    inputs = features_of(small_sets[0].manifest.features, PROBES)
    with pytest.raises(CopytasterError, match=complaint):
        check(session, [(inputs, [output + error for output in session.run(inputs)])])


def test_a_large_table_is_halved_and_holds_counts_beyond_16_bits():
    class Lookup(torch.nn.Embedding):
        def forward(self, ids):
            return (super().forward(ids),)

    table, inputs = Lookup(2**19, 2), {"ids": np.arange(3)}
    table.weight.data[:3] = wanted = torch.tensor([[5e6, 1], [70_000, 0.25], [0, -3]])
    small = quantize(graph := export(table, inputs, ["rows"]))
    assert len(small) < 0.51 * len(graph)
    np.testing.assert_allclose(Session(small).run(inputs)[0], wanted, rtol=1e-3)
