"""A pretrained model from Hugging Face or a folder: its table of word vectors, and what it makes of whole texts."""

import json
import os
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, linear, pad, scaled_dot_product_attention

from copytaster.errors import CopytasterError

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when the library loads
from huggingface_hub import hf_hub_download

TABLES = ("word_embeddings.weight", "embed_tokens.weight", "shared.weight", "wte.weight", "embedding.weight")


def file_of(source: str, file: str) -> Path:
    if Path(source).is_dir():
        return Path(source, file)
    try:
        return Path(hf_hub_download(source, file))
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise CopytasterError(
            f"READER_VECTORS is no folder, and Hugging Face gave no {source}/{file}: {cause}"
        ) from None


class Pretrained:
    def __init__(self, source: str, device: torch.device) -> None:
        self.source, path = source, file_of(source, "model.safetensors")
        try:
            weights = load_file(path)
        except SafetensorError as error:
            raise CopytasterError(f"cannot read {path}: {error}") from None
        tables = [weights[name] for name in weights if name.endswith(TABLES) or name == "embeddings"]
        if not tables:
            raise CopytasterError(f"{path} holds no table of word vectors")
        self.table = max(tables, key=len)
        # A sentence model is saved without a task's head, and so without a prefix to its names.
        bare = "encoder.layer.0.output.dense.weight" in weights
        self._config = json.loads(file_of(source, "config.json").read_bytes()) if bare else {}
        self.reads_texts = self._config.get("model_type") == "bert"
        layers = [name for name in weights if self.reads_texts and weights[name] is not self.table]
        self._weights, self._device = {name: weights[name].to(device).float() for name in layers}, device

    def text_vectors(self, tokens: Tensor, ends: list[int]) -> Tensor:
        """BERT's mean last state, for texts of one length. `ends` are the tokens that it expects around a text."""
        config = self._config

        def weights(name: str) -> list[Tensor]:
            return [self._weights[f"{name}.{part}"] for part in ("weight", "bias")]

        def normed(x: Tensor, name: str) -> Tensor:
            weight, bias = weights(f"{name}.LayerNorm")
            return layer_norm(x, x.shape[-1:], weight, bias, config["layer_norm_eps"])

        ids = pad(pad(tokens, (1, 0), value=ends[0]), (0, 1), value=ends[1])
        places, kinds = (self._weights[f"embeddings.{name}_embeddings.weight"] for name in ("position", "token_type"))
        x = normed(self.table[ids].to(self._device) + places[: ids.shape[1]] + kinds[0], "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])):
            q, k, v = (
                linear(x, *weights(f"{layer}.attention.self.{part}"))
                .unflatten(2, (config["num_attention_heads"], -1))
                .transpose(1, 2)
                for part in ("query", "key", "value")
            )
            attended = scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
            x = normed(x + linear(attended, *weights(f"{layer}.attention.output.dense")), f"{layer}.attention.output")
            inner = gelu(linear(x, *weights(f"{layer}.intermediate.dense")))
            x = normed(x + linear(inner, *weights(f"{layer}.output.dense")), f"{layer}.output")
        return x.mean(1).cpu()
