"""kafka-python's own ceilings, with no model, for benchmarks.stream. It takes its settings from the environment.

python -m benchmarks.ceiling [FILE]

With FILE it sends each line to the article topic, and a label for it. Without, it parses each article and answers it.
"""

import sys
from pathlib import Path

from copytaster import broker
from copytaster.messages import Article
from copytaster.settings import read_settings

settings = read_settings()
producer = broker.Sender(settings)._client
if sys.argv[1:]:
    with Path(sys.argv[1]).open("rb") as lines:
        for number, line in enumerate(lines):
            producer.send(settings.topic("articles"), line, b"%010d" % number)
            producer.send(settings.topic("labels"), bytes(100), b"%010d" % number)
            if number % 2000 == 0:
                producer.flush()
    producer.flush()
else:
    with broker.consumer(settings, settings.group("scorer")) as consumer:
        consumer.subscribe([settings.topic("articles")])
        while True:
            for records in consumer.poll(1000, 2000).values():
                for record in records:
                    key = Article.model_validate_json(record.value).id.encode()
                    producer.send(settings.topic("scores"), bytes(400), key, partition=record.partition)
            producer.flush()
            consumer.commit()
