"""A graph on the GPU. Each new input shape costs CUDA up to a second, so batches are padded to a few."""

from threading import Lock
from typing import Any

import numpy as np

from copytaster.features import BATCH, CHUNKED, Array, Inputs
from copytaster.runtime import Session, onnxruntime
from copytaster.settings import Device

ROWS = (8, BATCH)
CHUNKS = tuple(4**power for power in range(4, 10))  # the last holds a batch of the longest articles


class BoundSession(Session):
    """Each shape has its own buffers on the device, bound once and warmed before the first real batch."""

    def __init__(self, graph: bytes, example: Inputs, device: Device = "cuda", threads: int = 1) -> None:
        super().__init__(graph, device, threads)
        self._device, self._turn = device, Lock()
        sizes = CHUNKS if "owners" in self._inputs else CHUNKS[:1]
        self._bound = {(rows, chunks): self._bind(example, rows, chunks) for rows in ROWS for chunks in sizes}

    def run(self, inputs: Inputs) -> list[Array]:
        articles = len(inputs["names"])
        rows = next(size for size in ROWS if size >= articles)
        chunks = next(size for size in CHUNKS if size >= len(inputs.get("owners", ())))
        binding, buffers = self._bound[rows, chunks]
        with self._turn:
            for name, array in self._padded(inputs, rows, chunks).items():
                buffers[name].update_inplace(array)
            self._session.run_with_iobinding(binding)
            return [output[:articles].copy() for output in binding.copy_outputs_to_cpu()]

    def _bind(self, example: Inputs, rows: int, chunks: int) -> tuple[Any, dict[str, Any]]:
        binding, buffers = self._session.io_binding(), {}
        for name, array in self._padded({name: array[:0] for name, array in example.items()}, rows, chunks).items():
            buffers[name] = onnxruntime.OrtValue.ortvalue_from_numpy(array, self._device, 0)
            binding.bind_ortvalue_input(name, buffers[name])
        for output in self._session.get_outputs():
            binding.bind_output(output.name, self._device)
        self._session.run_with_iobinding(binding)
        return binding, buffers

    def _padded(self, inputs: Inputs, rows: int, chunks: int) -> Inputs:
        """A row of zeros is an empty article, and a chunk of zeros adds nothing to the first one."""
        padded = {}
        for name in self._inputs:
            array = inputs[name]
            padded[name] = np.zeros((chunks if name in CHUNKED else rows, *array.shape[1:]), array.dtype)
            padded[name][: len(array)] = array
        return padded
