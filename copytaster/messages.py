"""The JSON messages of each topic. Unknown fields are ignored."""

from datetime import date, datetime
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from copytaster.errors import BadRecord

MAX_BYTES = 1_000_000  # of one message as JSON, which keeps it within Kafka's default limit
MAX_AUTHORS, MAX_SHOWN = 20_000, 10_000
Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4096)]


class Message(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Id = Field(description="The article's id, which is also the record's key.")

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self)


class Article(Message):
    """An article that the crawler found. It needs a title or a body."""

    title: str | None = None
    body: str | None = Field(None, description="Plain text or HTML.")
    authors: list[str] | None = Field(None, max_length=MAX_AUTHORS)
    organization: str | None = None
    website: str | None = None
    category: str | None = None
    url: str | None = None
    published_at: datetime | None = None
    crawled_at: datetime | None = Field(None, description="Decides the article's day; by default the record's time.")
    abstract: str | None = None
    subcategory: str | None = None
    entities: list[str] | None = None
    backlog: bool | None = Field(
        None, description="It was old when it was found, so it is no pass unless someone saw it."
    )

    @model_validator(mode="after")
    def _has_text(self) -> Self:
        if not ((self.title or "").strip() or (self.body or "").strip()):
            raise ValueError("an article needs a title or a body")
        return self


class Label(Message):
    """An editor's decision on an article."""

    selected: bool | None = Field(description="True is a pick, false a pass, and null takes the decision back.")
    editor: str | None = None
    decided_at: datetime | None = Field(None, description="By default the record's time.")


class Seen(Message):
    """An editor had this article on screen."""

    seen_at: datetime | None = None


class Impression(Message):
    """A list that a reader was shown. The record's key is the reader's id. It may be sent again with more clicks."""

    id: Id = Field(description="The impression's own id.")
    user: Id
    time: datetime | None = Field(None, description="By default the record's time.")
    shown: list[Id] = Field([], max_length=MAX_SHOWN)
    clicked: list[Id] = Field([], max_length=MAX_SHOWN, description="These count as shown too.")

    @model_validator(mode="after")
    def _is_a_list(self) -> Self:
        self.shown, self.clicked = list(dict.fromkeys(self.shown + self.clicked)), sorted(set(self.clicked))
        if not self.shown:
            raise ValueError("an impression needs an article in shown")
        return self


class Forgotten(Message):
    """A reader whose impressions are never used again."""

    id: Id = Field(pattern=r"^\d{1,19}$", description="A hash of the reader's id.")


class Score(Message):
    """The model set's verdict on an article."""

    title: str | None
    url: str | None
    day: date
    score: float = Field(ge=0, le=1, description="The probability of a pick.")
    shortlisted: bool
    audit: float | None = Field(None, gt=0, le=1, description="On the sample from below the threshold: its chance.")
    learning: bool = Field(description="Too few picks have been judged to set a threshold, so all is shortlisted.")
    model_set: str
    trained_through: date
    attention: dict[str, float] = Field(description="The weight of each model in the score, by its name.")


# Each topic's messages.
KINDS: dict[str, type[Message]] = {
    "articles": Article,
    "labels": Label,
    "scores": Score,
    "seen": Seen,
    "impressions": Impression,
    "forgotten": Forgotten,
}
M = TypeVar("M", bound=Message)


def parse(kind: type[M], source: bytes | dict[str, Any]) -> M:
    """Read a record's bytes or a row's fields, or raise BadRecord."""
    try:
        validator = kind.__pydantic_validator__
        return validator.validate_json(source) if isinstance(source, bytes) else validator.validate_python(source)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        field = f"{first['loc'][0]}: " if first["loc"] else ""
        reason = {"json_invalid": "not-json", "too_long": "too-large"}.get(first["type"], "invalid")
        cause = "it is missing" if first["type"] == "missing" else first["msg"].removeprefix("Value error, ")
        raise BadRecord(reason, field + cause) from None
