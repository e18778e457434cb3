"""The tokenizer and word vectors of a pretrained model."""

import os
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, normalize, pad

from copytaster.errors import CopytasterError
from copytaster.features import Inputs
from copytaster.reader.views import TOKENS

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when the library loads
from huggingface_hub import hf_hub_download

TABLES = ("word_embeddings.weight", "embed_tokens.weight", "shared.weight", "wte.weight", "embedding.weight")
SLICE = 2**14


def pretrained(source: str, file: str) -> Path:
    if Path(source).is_dir():
        return Path(source, file)
    try:
        return Path(hf_hub_download(source, file))
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise CopytasterError(
            f"READER_VECTORS is no folder, and Hugging Face gave no {source}/{file}: {cause}"
        ) from None


class WordVectors(nn.Module):
    """The model's input vectors in 8 bits, fitted to the log's texts. Row 0 is padding.

    A rarer word is longer. What all texts share is taken out, and their commonest differences, such as the
    language, are damped: left in, they decide every match.
    """

    codes: Tensor
    steps: Tensor
    centre: Tensor

    def __init__(self, source: str, size: int, views: Inputs) -> None:
        super().__init__()
        table = _table(pretrained(source, "model.safetensors"))
        texts = [array[array[:, 0] > 0] for name, array in views.items() if name in TOKENS]
        tokens = torch.from_numpy(np.concatenate([array[array > 0] for array in texts])).long() - 1
        lengths = torch.from_numpy(np.concatenate([np.count_nonzero(array, axis=1) for array in texts]))
        if tokens.max() >= len(table):
            raise CopytasterError(f"the tokenizer of {source} has more tokens than its model has vectors")
        rarity = (1 + len(lengths) / (1 + tokens.bincount(minlength=len(table)))).log()
        sample = table[:: len(table) // 30_000 + 1].float()
        mean, axes = sample.mean(0), torch.linalg.eigh(sample.T.cov())[1].flip(1)[:, :size]
        axes = pad(axes, (0, size - axes.shape[1]))

        def vectors(rows: Tensor) -> Tensor:
            return normalize((table[rows].float() - mean) @ axes) * rarity[rows, None]

        used, places = tokens.unique(return_inverse=True)
        means = embedding_bag(places, vectors(used), lengths.cumsum(0) - lengths)
        spread, directions = torch.linalg.eigh(means.T.cov())
        damping = directions / (spread.clamp(min=0) / spread.mean().clamp(min=1e-9) + 1) ** 0.25
        damping *= size**0.5 / rarity.max()
        self.register_buffer("centre", means.mean(0) @ damping)
        self.register_buffer("codes", torch.zeros(1 + len(table), size, dtype=torch.int8))
        self.register_buffer("steps", torch.zeros(1 + len(table), 1))
        for rows in torch.arange(len(table)).split(SLICE):
            part = vectors(rows) @ damping
            self.steps[1 + rows] = steps = part.abs().amax(1, keepdim=True).clamp(min=1e-9) / 127
            self.codes[1 + rows] = (part / steps).round().to(torch.int8)

    def forward(self, words: Tensor) -> Tensor:
        return self.codes[words].float() * self.steps[words] - self.centre * (words > 0)[:, None]


def _table(path: Path) -> Tensor:
    try:
        with safe_open(path, "pt") as file:
            names = [name for name in list(file.keys()) if name.endswith(TABLES) or name == "embeddings"]
            if not names:
                raise CopytasterError(f"{path} holds no table of word vectors")
            return file.get_tensor(max(names, key=lambda name: file.get_slice(name).get_shape()[0]))
    except SafetensorError as error:
        raise CopytasterError(f"cannot read {path}: {error}") from None
