"""`copytaster check`: can the services be used, and do the topics hold what the models need?"""

from collections import Counter
from contextlib import suppress
from typing import Any

from copytaster import broker
from copytaster.errors import BadRecord, CopytasterError
from copytaster.fields import FIELDS, Fields, read_json
from copytaster.messages import KINDS, Message
from copytaster.offsets import partitions
from copytaster.settings import INPUTS, TOPICS, Settings
from copytaster.store import Store
from launcher.terminal import printable

SAMPLE = 200  # records from the end of each partition
SHORTEST_RETENTION = 3  # days: enough to miss a weekend's nights
NEEDED = {"articles": ["id", "title", "body"], "labels": ["id", "selected"]}


def check(settings: Settings) -> None:
    problems = []
    with broker.admin(settings):
        print(f"Kafka at {settings.kafka_bootstrap_servers} answers")
    for name in TOPICS:
        try:
            problems += _topic(settings, name)
        except CopytasterError as error:
            problems.append(str(error))
    try:
        store = Store(settings)
        print(f"Redis at {store.address} holds {store.current() or 'no model set yet'}")
    except CopytasterError as error:
        problems.append(str(error))
    for problem in problems:
        print(printable(f"problem: {problem}"))
    if problems:
        raise CopytasterError(f"found {len(problems)} problem{'s' * (len(problems) > 1)}")
    print("all is well")


def _topic(settings: Settings, name: str) -> list[str]:
    topic, problems = broker.describe_topics(settings, [name])[name], []
    configs = broker.topic_configs(settings, [topic["name"]])[topic["name"]]
    days = int(configs["retention.ms"]) / 86_400_000
    access = [word for word in ("READ", "WRITE") if word in topic.get("authorized_operations", ["READ", "WRITE"])]
    kept = "for ever" if days < 0 else f"{days:g} days"
    may = " and ".join(access).lower() or "only look"
    print(f"{topic['name']}: {len(topic['partitions'])} partitions, kept {kept}, may {may}")
    needed = "READ" if name in INPUTS else "WRITE"
    if needed not in access:
        problems.append(f"this user may not {needed.lower()} {topic['name']}")
    if name in NEEDED and 0 <= days < SHORTEST_RETENTION:
        problems.append(f"{topic['name']} is kept only {kept}, so a few missed nights would lose records")
    if name == "labels" and "compact" in configs["cleanup.policy"]:
        problems.append(f"{topic['name']} is compacted, so one editor's pass can erase another's pick")
    if name in NEEDED and "READ" in access:
        sample = _sample(settings, topic["name"])
        problems += _fields(settings.mapping(), topic["name"], KINDS[name], NEEDED[name], sample)
    return problems


def _sample(settings: Settings, topic: str) -> list[bytes]:
    with broker.consumer(settings) as consumer:
        every = partitions(consumer, [topic])
        firsts, ends = consumer.beginning_offsets(every), consumer.end_offsets(every)
        samples = [broker.records_from(consumer, p, max(firsts[p], ends[p] - SAMPLE), SAMPLE) for p in every]
    return [record.value for records in samples for record in records if record.value is not None]


def _fields(fields: Fields, topic: str, kind: type[Message], needed: list[str], sample: list[bytes]) -> list[str]:
    if not sample:
        print("  it is empty")
        return []
    filled: Counter[str] = Counter()
    unmapped: Counter[str] = Counter()  # by the length of their text
    faults = []
    for record in sample:
        try:
            fields.decode(kind, record)
        except BadRecord as fault:
            faults.append(fault)
        row: Any = None
        with suppress(BadRecord):
            row = read_json(record)
        if isinstance(row, dict):
            found = fields.find(row, FIELDS)
            filled.update(field for field, (_, value) in found.items() if value not in (None, "", []))
            used = {name.partition(".")[0] for name, _ in found.values()}
            unmapped.update({name: len(str(value)) for name, value in row.items() if name not in used})
    print(
        f"  in {len(sample):,} records:",
        ", ".join(f"{name} {filled[name] / len(sample):.0%}" for name in kind.model_fields),
    )
    others = [name for name, _ in unmapped.most_common(12)]
    if others:
        print(printable(f"  not mapped: {', '.join(others)}"))
    problems = []
    for field in needed:
        if filled[field] < len(sample) / 2 and (others or field != "title"):
            guess = others[0] if others and field == "body" else "NAME"
            problems.append(f"most records of {topic} have no {field}: map it, as in COPYTASTER_FIELDS={field}={guess}")
    if faults:
        report = (
            f"{len(faults)} of {len(sample)} records of {topic} would go to the dead letters, such as for {faults[0]}"
        )
        if len(faults) > len(sample) / 20:
            problems.append(report)
        else:
            print(printable(f"  {report}"))
    return problems
