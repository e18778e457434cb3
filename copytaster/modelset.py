"""A model set: immutable ONNX graphs and the manifest that describes and checksums them."""

import json
from dataclasses import dataclass
from datetime import date, datetime
from hashlib import sha256
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from copytaster.errors import CopytasterError
from copytaster.features import Features
from copytaster.messages import Article

FORMAT = 1
Precision = Literal["float", "int8"]


class Recipe(BaseModel, frozen=True):
    """The settings that shape the weights. When one changes, training starts again from the archive."""

    model: str
    attention_days: int
    attention_alpha: float


class Probe(BaseModel):
    """An article and its known scores, which a scorer must reproduce before it serves the set."""

    article: Article
    scores: dict[Precision, float]


class Manifest(BaseModel):
    format: int = FORMAT
    number: int
    created_at: datetime
    trained_through: date
    recipe: Recipe
    features: Features
    members: list[str]  # the name of each column of the attention
    threshold: float | None
    checksums: dict[Precision, str]
    probes: list[Probe]

    @property
    def name(self) -> str:
        return f"{self.number:04}-{self.recipe.model}-{self.trained_through}-{self.checksums['float'][:8]}"

    @classmethod
    def read(cls, data: bytes) -> Self:
        try:
            version = json.loads(data)["format"]
            if version > FORMAT:
                raise CopytasterError(f"the model set has format {version}, newer than {FORMAT}: upgrade copytaster")
            return cls.model_validate_json(data)
        except (ValueError, KeyError, TypeError, ValidationError):
            raise CopytasterError("the model set's manifest is damaged") from None


@dataclass(frozen=True)
class ModelSet:
    """A manifest with some of its graphs. It cannot be made from a graph that is cut short or altered."""

    manifest: Manifest
    graphs: dict[Precision, bytes]

    def __post_init__(self) -> None:
        for precision, graph in self.graphs.items():
            if checksum(graph) != self.manifest.checksums[precision]:
                raise CopytasterError(f"the {precision} graph of model set {self.manifest.name} fails its checksum")


def checksum(graph: bytes) -> str:
    return sha256(graph).hexdigest()
