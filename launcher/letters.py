"""`copytaster dead-letters`. A consumer group marks how far they have been replayed."""

import base64
import json as jsonlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from copytaster import broker
from copytaster.broker import Outgoing, Sender
from copytaster.consume import FIRST_ARRIVAL, Delivery, Loop
from copytaster.offsets import GroupBookmark, partitions
from copytaster.settings import INPUTS, Settings
from launcher.terminal import printable


def _facts(record: Any) -> dict[str, str]:
    return {name: (value or b"").decode(errors="replace") for name, value in record.headers}


def _waiting(settings: Settings) -> Iterator[Any]:
    broker.describe_topics(settings, ["dead-letters"])
    with broker.consumer(settings, settings.group("replay")) as group, broker.consumer(settings) as reader:
        for partition, first in reader.beginning_offsets(partitions(reader, [settings.topic("dead-letters")])).items():
            offset = max(first, group.committed(partition) or 0)
            while records := broker.records_from(reader, partition, offset, 2000):
                yield from records
                offset = records[-1].offset + 1


def show(settings: Settings, json: bool) -> None:
    reasons: Counter[str] = Counter()
    for record in _waiting(settings):
        facts, value = _facts(record), record.value or b""
        key = (record.key or b"").decode(errors="replace")
        reasons[facts.get("reason", "unknown")] += 1
        if json:
            print(jsonlib.dumps(facts | {"key": key, "value_base64": base64.b64encode(value).decode()}))
        else:
            place = ":".join(facts.get(name, "?") for name in ("topic", "partition", "offset"))
            print(printable(f"{place}  key {key[:60]}  {facts.get('detail')}  {value[:80].decode(errors='replace')}"))
    if not json:
        print(
            f"{reasons.total():,} dead letters", *(f"{count:,} {reason}" for reason, count in reasons.items()), sep=", "
        )


def replay(settings: Settings) -> None:
    """One that still cannot be used comes back as a new dead letter."""
    ours, sent = set(map(settings.topic, INPUTS)), 0

    def resend(batch: Sequence[Delivery], _: Sender) -> list[Outgoing]:
        nonlocal sent
        answers = []
        for record, value in batch:
            facts = _facts(record)
            if facts.get("topic") in ours and value:
                first = [(FIRST_ARRIVAL, facts.get("timestamp", "").encode())]
                answers.append(Outgoing(facts["topic"], record.key, value, headers=first))
                sent += 1
            else:  # nothing to send back, or nowhere to: it goes to the end of the line
                answers.append(Outgoing(record.topic, record.key, value, headers=record.headers))
        return answers

    broker.describe_topics(settings, ["dead-letters"])
    Loop(settings, {"dead-letters": bytes}, resend, GroupBookmark(settings.group("replay"))).run_once(drain=True)
    print(f"replayed {sent:,} dead letters")
