"""A model set: immutable ONNX graphs and the manifest that describes and checksums them."""

import json
from dataclasses import dataclass
from datetime import date, datetime
from hashlib import sha256
from typing import ClassVar, Generic, Literal, Self

from pydantic import BaseModel, ValidationError
from typing_extensions import TypeVar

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
    scores: dict[str, float]  # by precision


class SetManifest(BaseModel):
    """What the sets of both stages have."""

    stage: ClassVar[str] = ""  # starts the names of the stage's folder and Redis keys

    format: int = FORMAT
    number: int
    created_at: datetime
    trained_through: date
    checksums: dict[str, str]  # of each graph, and of any other file

    @property
    def model_name(self) -> str:
        raise NotImplementedError

    @property
    def name(self) -> str:
        content = checksum("".join(sorted(self.checksums.values())).encode())
        return f"{self.number:04}-{self.model_name}-{self.trained_through}-{content[:8]}"

    @classmethod
    def read(cls, data: bytes) -> Self:
        try:
            version = json.loads(data)["format"]
            if version > FORMAT:
                raise CopytasterError(f"the model set has format {version}, newer than {FORMAT}: upgrade copytaster")
            return cls.model_validate_json(data)
        except (ValueError, KeyError, TypeError, ValidationError):
            raise CopytasterError("the model set's manifest is damaged, or is the other stage's") from None


class Manifest(SetManifest):
    recipe: Recipe
    features: Features
    members: list[str]  # the name of each column of the attention
    threshold: float | None
    probes: list[Probe]

    @property
    def model_name(self) -> str:
        return self.recipe.model


class ReaderManifest(SetManifest):
    stage: ClassVar[str] = "reader-"

    model: str
    views: str
    nets: list[str]  # the kind of each snapshot
    weights: dict[str, tuple[float, float]]  # each member's, without live clicks and with them
    blend: Literal["scores", "ranks"]
    exposure: bool
    digest: str = ""  # of the settings and impressions that a night learned from

    @property
    def model_name(self) -> str:
        return self.model


STAGES: tuple[type[SetManifest], ...] = (Manifest, ReaderManifest)
M = TypeVar("M", bound=SetManifest, default=Manifest)


@dataclass(frozen=True)
class ModelSet(Generic[M]):
    """A manifest with some of its graphs. It cannot be made from a graph that is cut short or altered."""

    manifest: M
    graphs: dict[str, bytes]

    def __post_init__(self) -> None:
        for name, graph in self.graphs.items():
            if checksum(graph) != self.manifest.checksums[name]:
                raise CopytasterError(f"the {name} graph of model set {self.manifest.name} fails its checksum")


def checksum(graph: bytes) -> str:
    return sha256(graph).hexdigest()
