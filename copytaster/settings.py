"""Every setting, described where it is declared. Flags beat COPYTASTER_* variables, which beat a .env file."""

from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, FilePath, SecretStr, StringConstraints, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from copytaster.dates import DateOrder
from copytaster.errors import CopytasterError
from copytaster.fields import Fields, read_mapping

Device = Literal["auto", "cuda", "cpu"]
ModelName = Literal["default", "paper", "wide-deep", "cnn-text", "lr-meta"]
MAX_ATTENTION_DAYS = 14
INPUTS = ("articles", "labels", "seen", "impressions", "forgotten")  # the topics that a newsroom writes
TOPICS = (*INPUTS, "scores", "dead-letters")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="COPYTASTER_",
        env_file=".env",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        hide_input_in_errors=True,
    )

    kafka_bootstrap_servers: str = Field("127.0.0.1:9092", description="Kafka's brokers, as host:port,host:port")
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        "PLAINTEXT", description="PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL"
    )
    kafka_sasl_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = Field(
        "SCRAM-SHA-512", description="SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN"
    )
    kafka_sasl_username: str | None = Field(None, description="the SASL user")
    kafka_sasl_password: SecretStr | None = Field(None, description="its password; other users can see a flag")
    kafka_ssl_cafile: FilePath | None = Field(None, description="the brokers' CA, in PEM; by default the system's")
    kafka_ssl_certfile: FilePath | None = Field(None, description="the client's certificate, for mutual TLS")
    kafka_ssl_keyfile: FilePath | None = Field(None, description="its key, if that is in another file")
    kafka_ssl_password: SecretStr | None = Field(None, description="the key's password")
    topic_prefix: str = Field("copytaster.", description="starts the name of each topic, consumer group and Redis key")
    articles_topic: str | None = Field(None, description="the article topic's whole name")
    labels_topic: str | None = Field(None, description="the label topic's whole name")
    scores_topic: str | None = Field(None, description="the score topic's whole name")
    seen_topic: str | None = Field(None, description="the seen topic's whole name")
    dead_letters_topic: str | None = Field(None, description="the dead-letter topic's whole name")
    impressions_topic: str | None = Field(None, description="the impression topic's whole name")
    forgotten_topic: str | None = Field(None, description="that of the topic of forgotten readers")
    scorer_group: str | None = Field(None, description="the whole name of the scorers' consumer group")
    replay_group: str | None = Field(None, description="that of the group that marks the dead letters as replayed")
    redis_url: SecretStr = Field(
        SecretStr("redis://127.0.0.1:6379"), description="redis://[:password@]host:port[/db], or rediss:// for TLS"
    )
    redis_ssl_cafile: FilePath | None = Field(None, description="Redis's CA, in PEM; by default the system's")

    fields: str = Field("", description="your names for our fields, in files and topics, as body=content,id=guid")
    date_order: DateOrder | None = Field(None, description="dmy or mdy, for dates like 03/04/2026")
    encoding: str = Field("utf-8", description="the encoding of the files that are read")

    data_dir: Path = Field(Path("copytaster-data"), description="the folder of the archive and the model sets")
    timezone: ZoneInfo = Field(ZoneInfo("UTC"), description="the newsroom's time zone, which decides an article's day")
    device: Device = Field("auto", description="auto, cuda or cpu")
    threads: int | None = Field(None, ge=1, description="CPU threads for a model; by default 1 to score, all to train")
    expect_gpu: bool = Field(False, description="tells the alerts that a scorer on the CPU is a fault")
    metrics_host: str = Field("127.0.0.1", description="the address of the Prometheus metrics and the probes")
    metrics_port: int | None = Field(
        None, ge=0, le=65535, description="their port, or 0 for none; by default 9464 for score and 9465 for keep"
    )
    wait_for_services: bool = Field(
        False, description="a service that starts during an outage waits, and does not exit"
    )

    model: ModelName = Field("default", description="default, paper, wide-deep, cnn-text or lr-meta")
    attention_days: int = Field(
        7, ge=1, le=MAX_ATTENTION_DAYS, description="K: how many daily models the attention combines"
    )
    attention_alpha: float = Field(0.8, ge=0, le=1, description="α: the attention's share of speciality")
    target_recall: float = Field(0.9, gt=0, le=1, description="the share of the picks that the shortlist should hold")
    reading_budget: int | None = Field(
        None, ge=1, description="articles a day to shortlist, in place of a target recall"
    )

    audit_share: float = Field(
        0.05, ge=0, le=1, description="the share of held-back articles that editors get to check"
    )

    poll_seconds: int = Field(600, ge=1, description="how often each feed is polled")
    desk_host: str = Field("127.0.0.1", description="the desk's address; any but loopback needs a password or a proxy")
    desk_port: int = Field(8420, ge=0, le=65535, description="the desk's port")
    desk_password: SecretStr | None = Field(None, description="the password that editors give with their own name")
    desk_proxy_header: str | None = Field(None, description="the header in which a proxy names the signed-in editor")
    desk_proxies: str = Field("127.0.0.1,::1", description="the addresses or networks that this proxy calls from")

    reader_model: Literal["ensemble", "nrms", "lstur", "xgboost"] = Field(
        "ensemble", description="ensemble, nrms, lstur or xgboost"
    )
    reader_views: Annotated[str, StringConstraints(to_upper=True, pattern="(?i)^[TABCSFE]+$")] = Field(
        "TACSE", description="any of Title, Abstract, Body, Category, Subcategory, popularity Features and Entities"
    )
    reader_vectors: str = Field(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        description="a folder or a Hugging Face model, with tokenizer.json, model.safetensors and config.json",
    )
    reader_recurrence: Literal["gru", "lstm"] = Field("gru", description="LSTUR's: gru or lstm")
    reader_blend: Literal["scores", "ranks"] = Field(
        "scores", description="what the ensemble averages: scores or ranks"
    )
    reader_refit: bool = Field(True, description="after early stopping, train again with the held-out impressions")
    reader_exposure: bool | None = Field(
        None, description="count how often articles were shown; by default, unless the log's passes look sampled"
    )
    reader_pool_days: float = Field(3, gt=0, description="how long before the newest pick a pick is still in the pool")
    reader_host: str = Field("127.0.0.1", description="the ranker's address; the desk's rule holds")
    reader_port: int = Field(8430, ge=0, le=65535, description="the ranker's port")
    reader_password: SecretStr | None = Field(None, description="the password that callers give, under any name")
    reader_proxy_header: str | None = Field(None, description="the header in which a proxy names the signed-in caller")
    reader_proxies: str = Field("127.0.0.1,::1", description="the addresses or networks that this proxy calls from")

    @field_validator("desk_proxies", "reader_proxies")
    @classmethod
    def _are_networks(cls, text: str) -> str:
        return ",".join(str(ip_network(part.strip())) for part in text.split(","))

    @field_validator("fields")
    @classmethod
    def _is_a_mapping(cls, text: str) -> str:
        read_mapping(text)
        return text

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"there is no text encoding {name}") from None
        return name

    @model_validator(mode="after")
    def _credentials_fit_the_protocol(self) -> Self:
        protocol, user = self.kafka_security_protocol, (self.kafka_sasl_username, self.kafka_sasl_password)
        if ("SASL" in protocol and not all(user)) or ("SASL" not in protocol and any(user)):
            raise ValueError("KAFKA_SASL_USERNAME and KAFKA_SASL_PASSWORD go with a KAFKA_SECURITY_PROTOCOL of SASL_*")
        # Else the certificates would be ignored, and the articles sent in the clear.
        if "SSL" not in protocol and (self.kafka_ssl_cafile or self.kafka_ssl_certfile):
            raise ValueError("the KAFKA_SSL_* files go with a KAFKA_SECURITY_PROTOCOL of SSL or SASL_SSL")
        return self

    def mapping(self) -> Fields:
        return Fields(self.fields, self.date_order)

    def topic(self, name: str) -> str:
        """The cluster's name for one of TOPICS."""
        return getattr(self, f"{name.replace('-', '_')}_topic") or self.topic_prefix + name

    def group(self, role: str) -> str:
        return getattr(self, f"{role}_group") or self.topic_prefix + role

    def variables(self) -> dict[str, str]:
        """These settings as a child process's environment."""
        values = {name: v.get_secret_value() if isinstance(v, SecretStr) else v for name, v in self if v is not None}
        return {f"COPYTASTER_{name.upper()}": str(value) for name, value in values.items()}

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
        name = "".join(f" COPYTASTER_{part}".upper() for part in first["loc"][:1])
        raise CopytasterError(f"setting{name}: {first['msg'].removeprefix('Value error, ')}") from None


def shown_default(name: str) -> str:
    default = Settings.model_fields[name].default
    return "" if default is None else str(default.get_secret_value() if isinstance(default, SecretStr) else default)
