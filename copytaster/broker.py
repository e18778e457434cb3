"""Kafka clients set up so that nothing is lost, and the topics that they use."""

import logging
import ssl
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.admin import ConfigResource
from kafka.errors import (
    KafkaError,
    KafkaTimeoutError,
    MessageSizeTooLargeError,
    RecordListTooLargeError,
    RequestTimedOutError,
    RetriableError,
    TopicAlreadyExistsError,
    UnknownError,
    UnknownTopicOrPartitionError,
    for_code,
)

from copytaster.errors import CopytasterError, Unavailable
from copytaster.settings import TOPICS, Settings

PATIENCE = 15  # seconds that one request may take
POLL_INTERVAL = 300  # seconds that one batch may take before the group gives up on its consumer
PARTITIONS = 6
RETENTION_MS = 30 * 86_400_000
LARGEST_RECORD = 32 * 2**20
TOPIC_CONFIGS = {
    "labels": {"retention.ms": "-1"},
    "forgotten": {"retention.ms": "-1"},
    "dead-letters": {"max.message.bytes": str(LARGEST_RECORD)},  # any record fits, with its headers
}


class Outgoing(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes
    partition: int | None = None  # by default the key decides
    headers: list[tuple[str, bytes]] | None = None


class _LastFailure(logging.Handler):
    """kafka-python raises a bare timeout whatever kept it from connecting. Only its log has the cause."""

    cause = ""

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args if isinstance(record.args, tuple) else ():
            # The last attempt is cut short by the deadline, which says nothing of why the others failed.
            if isinstance(argument, Exception) and not isinstance(argument, KafkaTimeoutError | RequestTimedOutError):
                self.cause = " ".join(str(argument).split())[:300]


_last_failure = _LastFailure()
_connection_log = logging.getLogger("kafka.net.manager")
_connection_log.addHandler(_last_failure)
_connection_log.setLevel(logging.WARNING)
_connection_log.propagate = False


def _connection(settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap_servers": [server.strip() for server in settings.kafka_bootstrap_servers.split(",")],
        "security_protocol": settings.kafka_security_protocol,
        "client_id": "copytaster",
        "bootstrap_timeout_ms": 5000,
        "request_timeout_ms": PATIENCE * 1000,
        "reconnect_backoff_ms": 250,
        "reconnect_backoff_max_ms": 2000,
    }
    if password := settings.kafka_sasl_password:
        options["sasl_mechanism"] = settings.kafka_sasl_mechanism
        options["sasl_plain_username"] = settings.kafka_sasl_username
        options["sasl_plain_password"] = password.get_secret_value()
    if "SSL" in settings.kafka_security_protocol:
        options["ssl_context"] = _tls(settings)
    return options


def _tls(settings: Settings) -> ssl.SSLContext:
    password = settings.kafka_ssl_password.get_secret_value() if settings.kafka_ssl_password else ""
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ssl_cafile)
        if settings.kafka_ssl_certfile:
            context.load_cert_chain(settings.kafka_ssl_certfile, settings.kafka_ssl_keyfile, password)
    except ssl.SSLError as error:
        raise CopytasterError(f"cannot read the KAFKA_SSL_* files, or the key's password is wrong: {error}") from None
    return context


@contextmanager
def talking(settings: Settings) -> Iterator[None]:
    """Turn kafka-python's errors into ours."""
    where, _last_failure.cause = f"Kafka at {settings.kafka_bootstrap_servers}", ""
    try:
        yield
    except KafkaTimeoutError:
        cause = _last_failure.cause or "it did not answer in time"
        if "disconnected" in cause:
            cause = "it hung up, as it does for a wrong KAFKA_SECURITY_PROTOCOL, password or client certificate"
        elif "SaslAuthenticationFailed" in cause:
            cause = "it refused the user or the password"
        raise Unavailable(f"cannot reach {where}: {cause}") from None
    except RetriableError as error:
        raise Unavailable(f"cannot use {where}: {error}") from None
    except KafkaError as error:
        raise CopytasterError(f"{where} refused: {error}") from None


@contextmanager
def admin(settings: Settings) -> Iterator[Any]:
    with talking(settings), closing(KafkaAdminClient(**_connection(settings))) as client:
        yield client


@contextmanager
def consumer(settings: Settings, group: str | None = None) -> Iterator[Any]:
    with talking(settings):
        client = KafkaConsumer(
            **_connection(settings),
            group_id=group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            metrics_enabled=False,
            session_timeout_ms=10_000,
            max_poll_interval_ms=POLL_INTERVAL * 1000,
            heartbeat_interval_ms=2000,
            fetch_max_bytes=8 * 2**20,
            fetch_max_wait_ms=2000 if group else 100,  # a group member idles for long; the others seek about
        )
        try:
            yield client
        finally:
            client.close(autocommit=False, timeout_ms=2000)


class Sender:
    """Sends a batch and waits for every answer, which also keeps the client's unbounded buffer to one batch."""

    def __init__(self, settings: Settings, patience: int | None = None) -> None:
        self._settings, self._patience = settings, patience or PATIENCE
        self._client = self._connect()

    def partitions(self, topic: str) -> int:
        return len(self._client.partitions_for(topic))

    def attempt(self, batch: Sequence[Outgoing]) -> list[int]:
        """Returns the places of the messages that are too large for their topic. All others are confirmed."""
        # One such message disables the client, which then fails its neighbours with the same error.
        return [place for place in self._try(batch) if self._try([batch[place]])]

    def send(self, batch: Sequence[Outgoing]) -> None:
        for place in self.attempt(batch):
            topic, size = batch[place].topic, len(batch[place].value)
            raise CopytasterError(f"topic {topic} refused a message of {size:,} bytes: raise its max.message.bytes")

    def close(self) -> None:
        try:
            self._client.close(timeout=0.5)
        except (KafkaTimeoutError, UnknownError):  # it gave up before it stopped its thread, which would go on sending
            self._client._sender.force_close()
            self._client._closed = True

    def _try(self, batch: Sequence[Outgoing]) -> list[int]:
        send, futures, refused = self._client.send, {}, []
        for place, (topic, key, value, partition, headers) in enumerate(batch):
            try:
                futures[place] = send(topic, value, key, headers, partition)
            except MessageSizeTooLargeError:
                refused.append(place)
        # Only the futures tell: flush() returns normally after a failed send, and raises for a batch that was split.
        with suppress(UnknownError):
            self._client.flush(2 * self._patience)
        for place, future in futures.items():
            try:
                if not future.succeeded():
                    future.get(2 * self._patience)
            except (MessageSizeTooLargeError, RecordListTooLargeError):
                refused.append(place)
        if refused:
            self.close()
            self._client = self._connect()
        return sorted(refused)

    def _connect(self) -> Any:
        return KafkaProducer(
            **_connection(self._settings) | {"request_timeout_ms": self._patience * 1000},
            enable_idempotence=True,
            allow_auto_create_topics=False,
            metrics_enabled=False,
            batch_size=2**18,
            linger_ms=100,  # never waited out: each batch ends with a flush
            max_request_size=LARGEST_RECORD,
            max_block_ms=self._patience * 1000,
            delivery_timeout_ms=2 * self._patience * 1000,
        )


@contextmanager
def sender(settings: Settings) -> Iterator[Sender]:
    with talking(settings), closing(Sender(settings)) as own:
        yield own


def records_from(consumer: Any, partition: Any, offset: int, most: int) -> list[Any]:
    """Up to `most` of the records that a partition holds now, from `offset` on. It reassigns the consumer."""
    consumer.assign([partition])
    consumer.seek(partition, offset)
    end = consumer.end_offsets([partition])[partition]
    records: list[Any] = []
    while len(records) < most and consumer.position(partition) < end:
        records += consumer.poll(200, most - len(records)).get(partition, [])
    return records


def describe_topics(settings: Settings, names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Kafka's description of each of our topics, all of which must exist."""
    wanted = {settings.topic(name): name for name in names}
    with admin(settings) as client:
        topics = client.describe_topics(list(wanted))
    for topic in topics:
        if topic["error_code"] == UnknownTopicOrPartitionError.errno:
            raise Unavailable(f"topic {topic['name']} does not exist: run `copytaster topics`")
        if topic["error_code"]:
            raise CopytasterError(f"cannot use topic {topic['name']}: {for_code(topic['error_code']).__name__}")
    return {wanted[topic["name"]]: topic for topic in topics}


def topic_configs(settings: Settings, topics: Iterable[str]) -> dict[str, dict[str, str]]:
    with admin(settings) as client:
        described = client.describe_configs([ConfigResource("topic", topic) for topic in topics], config_filter="all")
    return {topic: {key: entry["value"] for key, entry in own.items()} for topic, own in described["topic"].items()}


def create_topics(settings: Settings) -> list[str]:
    """Create the topics that are missing, with the cluster's own replication, and return their names."""
    created = []
    with admin(settings) as client:
        existing = client.list_topics()
        for name in TOPICS:
            if (topic := settings.topic(name)) in existing:
                continue
            configs = {"cleanup.policy": "delete", "retention.ms": str(RETENTION_MS), **TOPIC_CONFIGS.get(name, {})}
            try:
                client.create_topics({topic: {"num_partitions": PARTITIONS, "configs": configs}})
                created.append(topic)
            except TopicAlreadyExistsError:
                continue
        client.wait_for_topics(created)
    return created
