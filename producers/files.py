"""Sends articles, labels and impressions to their topics."""

from collections import Counter
from collections.abc import Iterable, Iterator

from copytaster import broker
from copytaster.broker import Outgoing
from copytaster.errors import CopytasterError
from copytaster.messages import Article, Impression, Message
from copytaster.settings import Settings

BATCH_BYTES = 4 * 2**20


def produce(settings: Settings, messages: Iterable[Message]) -> Counter[str]:
    """Returns how many messages Kafka confirmed, by topic. No record is backdated, or retention would take it."""
    broker.describe_topics(settings, ["articles", "labels"])
    sent: Counter[str] = Counter()
    with broker.sender(settings) as sender:
        try:
            for batch in _batches(settings, messages):
                sender.send(batch)
                sent.update(outgoing.topic for outgoing in batch)
        except CopytasterError as fault:
            articles = sent[settings.topic("articles")]
            if articles:
                fault.args = (f"{fault} ({articles:,} articles were sent)",)
            raise
    return sent


def _batches(settings: Settings, messages: Iterable[Message]) -> Iterator[list[Outgoing]]:
    fields, articles, labels = settings.mapping(), settings.topic("articles"), settings.topic("labels")
    batch, size = [], 0
    try:
        for message in messages:
            if isinstance(message, Impression):
                batch.append(Outgoing(settings.topic("impressions"), message.user.encode(), message.encode()))
            else:
                topic = articles if isinstance(message, Article) else labels
                batch.append(Outgoing(topic, message.id.encode(), fields.encode(message)))
            size += len(batch[-1].value)
            if size >= BATCH_BYTES:
                yield batch
                batch, size = [], 0
    except CopytasterError:
        yield batch  # the rows before a fault are good
        raise
    yield batch
