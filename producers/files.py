"""Sends articles and labels to their topics."""

from collections import Counter
from collections.abc import Iterable

from copytaster import broker
from copytaster.broker import Outgoing
from copytaster.messages import Article, Label, Message
from copytaster.settings import Settings

BATCH_BYTES = 4 * 2**20


def produce(settings: Settings, messages: Iterable[Message]) -> Counter[str]:
    """Returns how many messages Kafka confirmed, by topic. No record is backdated, or retention would take it."""
    broker.describe_topics(settings, ["articles", "labels"])
    topics = {Article: settings.topic("articles"), Label: settings.topic("labels")}
    sent: Counter[str] = Counter()
    with broker.sender(settings) as sender:
        batch, size = [], 0
        for message in messages:
            batch.append(Outgoing(topics[type(message)], message.id.encode(), message.encode()))
            sent[batch[-1].topic] += 1
            size += len(batch[-1].value)
            if size >= BATCH_BYTES:
                sender.send(batch)
                batch, size = [], 0
        sender.send(batch)
    return sent
