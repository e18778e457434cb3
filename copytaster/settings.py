"""Every setting, described where it is declared. Flags beat COPYTASTER_* variables, which beat a .env file."""

from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from copytaster.errors import CopytasterError

Device = Literal["auto", "cuda", "cpu"]
ModelName = Literal["default", "paper", "wide-deep", "cnn-text", "lr-meta"]
TOPICS = ("articles", "labels", "scores", "seen", "dead-letters")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="COPYTASTER_", env_file=".env", env_ignore_empty=True, extra="ignore", frozen=True
    )

    kafka_bootstrap_servers: str = Field("127.0.0.1:9092", description="Kafka's brokers, as host:port,host:port")
    topic_prefix: str = Field("copytaster.", description="starts the name of each topic, consumer group and Redis key")
    articles_topic: str | None = Field(None, description="the article topic's whole name")
    labels_topic: str | None = Field(None, description="the label topic's whole name")
    scores_topic: str | None = Field(None, description="the score topic's whole name")
    seen_topic: str | None = Field(None, description="the seen topic's whole name")
    dead_letters_topic: str | None = Field(None, description="the dead-letter topic's whole name")
    scorer_group: str | None = Field(None, description="the whole name of the scorers' consumer group")
    redis_url: SecretStr = Field(SecretStr("redis://127.0.0.1:6379"), description="redis://[:password@]host:port[/db]")

    data_dir: Path = Field(Path("copytaster-data"), description="the folder of the archive and the model sets")
    timezone: ZoneInfo = Field(ZoneInfo("UTC"), description="the newsroom's time zone, which decides an article's day")
    device: Device = Field("auto", description="auto, cuda or cpu")
    threads: int | None = Field(None, ge=1, description="CPU threads for a model; by default 1 to score, all to train")
    metrics_host: str = Field("127.0.0.1", description="the address that Prometheus metrics are served on")
    metrics_port: int = Field(9464, ge=0, le=65535, description="the port of the metrics; 0 turns them off")

    model: ModelName = Field("default", description="default, paper, wide-deep, cnn-text or lr-meta")
    attention_days: int = Field(7, ge=1, le=14, description="K: how many daily models the attention combines")
    attention_alpha: float = Field(0.8, ge=0, le=1, description="α: the attention's share of speciality")
    target_recall: float = Field(0.9, gt=0, le=1, description="the share of the picks that the shortlist should hold")
    reading_budget: int | None = Field(
        None, ge=1, description="articles a day to shortlist, in place of a target recall"
    )

    def topic(self, name: str) -> str:
        """The cluster's name for one of TOPICS."""
        return getattr(self, f"{name.replace('-', '_')}_topic") or self.topic_prefix + name

    def group(self, role: str) -> str:
        return getattr(self, f"{role}_group") or self.topic_prefix + role

    def elsewhere(self, **place: Any) -> "Settings":
        """The same newsroom and models on other services, with nothing of the configured cluster."""
        cluster = ("kafka_", "redis_", "topic_", "_topic", "_group")
        fields = Settings.model_fields
        defaults = {name: fields[name].default for name in fields if name.startswith(cluster) or name.endswith(cluster)}
        return Settings(**dict(self) | defaults | place)


def read_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise CopytasterError(f"setting COPYTASTER_{str(first['loc'][0]).upper()}: {first['msg']}") from None


def shown_default(name: str) -> str:
    default = Settings.model_fields[name].default
    return (
        "" if default in (None, {}) else str(default.get_secret_value() if isinstance(default, SecretStr) else default)
    )
