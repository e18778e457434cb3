"""One ONNX graph in ONNX Runtime, on the GPU or the CPU."""

import ctypes
import os
from functools import cache

import numpy as np

from copytaster.errors import CopytasterError
from copytaster.features import Array, Inputs
from copytaster.settings import Device

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
import onnxruntime as onnxruntime
from onnxruntime.datasets import get_example

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
# TF32 would move scores by more than the probes allow, and an arena that doubles would crowd out the next set.
CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC", "arena_extend_strategy": "kSameAsRequested"}


def choose_device(wanted: Device) -> Device:
    if wanted == "cpu":
        return "cpu"
    if (obstacle := cuda_obstacle()) and wanted == "cuda":
        raise CopytasterError(f"DEVICE is cuda, but {obstacle}")
    return "cpu" if obstacle else "cuda"


@cache
def cuda_obstacle() -> str | None:
    if CUDA not in onnxruntime.get_available_providers():
        return "this build of ONNX Runtime has no CUDA provider"
    try:
        if ctypes.CDLL("libcuda.so.1").cuInit(0):
            return "the NVIDIA driver sees no GPU"
    except OSError:
        return "no NVIDIA driver is installed"
    onnxruntime.preload_dlls()
    # The provider is "available" even where it cannot start; only a real session tells.
    if CUDA not in onnxruntime.InferenceSession(get_example("sigmoid.onnx"), providers=[CUDA, CPU]).get_providers():
        return "ONNX Runtime could not start its CUDA provider"
    return None


class Session:
    def __init__(self, graph: bytes, device: Device = "cpu", threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False  # it plans, and keeps, a new block for each shape of input
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")  # not the arena
        providers = {CUDA: CUDA_OPTIONS, CPU: {}} if device == "cuda" else {CPU: {}}
        self._session = onnxruntime.InferenceSession(graph, options, providers=list(providers.items()))
        self._session.disable_fallback()
        self._session._model_bytes = None  # a second copy of the weights, kept for that fallback alone
        if self._session.get_providers() != list(providers):
            raise CopytasterError("ONNX Runtime could not place the model on the GPU")
        self._inputs = [argument.name for argument in self._session.get_inputs()]

    def run(self, inputs: Inputs) -> list[Array]:
        return self._session.run(None, {name: np.ascontiguousarray(inputs[name]) for name in self._inputs})
