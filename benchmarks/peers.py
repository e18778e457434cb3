"""What a good engineer would write instead. Each delivers at least once, and runs in the peers' own environment.

python peers.py tf-idf|quix|onnx FOLDER BROKER TOPIC PREFIX
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import orjson

Model = Callable[[list[dict[str, Any]]], Any]


def text(article: dict[str, Any]) -> str:
    return f"{article['title'] or ''} {article['body'] or ''}"


def names(article: dict[str, Any]) -> list[str]:
    sources = [f"{field}={article[field]}" for field in ("organization", "website", "category")]
    return sources + [f"author={name}" for name in article["authors"] or ()]


def vectorizers(history: list[dict[str, Any]]) -> tuple[Model, Model]:
    """For the text and for the metadata. The first takes characters where there are no spaces."""
    from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

    texts = [text(article) for article in history]
    spaced = sum(own.count(" ") for own in texts) > 0.08 * sum(map(len, texts))
    grams = {"ngram_range": (1, 2)} if spaced else {"analyzer": "char", "ngram_range": (1, 3)}
    words = TfidfVectorizer(min_df=3, sublinear_tf=True, dtype=np.float32, **grams).fit(texts)
    metadata = CountVectorizer(analyzer=names, binary=True, dtype=np.float32).fit(history)
    return lambda articles: words.transform(map(text, articles)), metadata.transform


def tf_idf(folder: Path) -> Model:
    """The peer that ranks best on ordinary days."""
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression

    history = orjson.loads((folder / "history.json").read_bytes())
    words, metadata = vectorizers(history)

    def features(articles: list[dict[str, Any]]) -> Any:
        return sparse.hstack([words(articles), 0.15 * metadata(articles)], "csr")

    model = LogisticRegression(C=2, class_weight="balanced").fit(features(history), [a["selected"] for a in history])
    return lambda articles: model.predict_proba(features(articles))[:, 1]


def seven_nets(folder: Path) -> Model:
    """It averages them, and so is spared the attention."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = [onnxruntime.InferenceSession(path, options) for path in folder.glob("plain-*.onnx")]

    def some(articles: list[dict[str, Any]]) -> Any:
        characters = np.array([text(article)[:100] for article in articles], "U100").view(np.int32).reshape(-1, 100)
        inputs = {"characters": characters % 16382, "names": np.zeros((len(articles), 48), np.int32)}
        for row, own in zip(inputs["names"], map(names, articles), strict=True):
            row[: len(own)] = [crc32(name.encode()) % 2**18 for name in own[:48]]
        return np.mean([session.run(None, inputs)[0][:, 0] for session in sessions], 0)

    return lambda articles: np.concatenate([some(articles[at : at + 32]) for at in range(0, len(articles), 32)])


def answer(article: dict[str, Any], score: float) -> dict[str, Any]:
    return {"id": article["id"], "title": article["title"], "url": article["url"], "score": score}


def in_batches(model: Model, broker: str, topic: str, prefix: str) -> None:
    from confluent_kafka import Consumer, Producer

    place = {"bootstrap.servers": broker}
    consumer = Consumer(place | {"group.id": prefix, "auto.offset.reset": "earliest", "enable.auto.commit": False})
    producer = Producer(place | {"enable.idempotence": True, "linger.ms": 20})
    consumer.subscribe([topic])
    while True:
        if records := consumer.consume(2000, 0.1):
            articles = [orjson.loads(record.value()) for record in records]
            for article, score in zip(articles, model(articles).tolist(), strict=True):
                producer.produce(f"{prefix}scores", orjson.dumps(answer(article, score)), article["id"])
            producer.flush()
            consumer.commit(asynchronous=False)


def with_quix(model: Model, broker: str, topic: str, prefix: str) -> None:
    from quixstreams import Application

    app = Application(broker, consumer_group=prefix, auto_offset_reset="earliest", loglevel="ERROR")
    stream = app.dataframe(app.topic(topic)).apply(lambda article: answer(article, float(model([article])[0])))
    stream.to_topic(app.topic(f"{prefix}scores"))
    app.run()


if __name__ == "__main__":
    kind, folder, broker, topic, prefix = sys.argv[1:]
    model = (seven_nets if kind == "onnx" else tf_idf)(Path(folder))
    (with_quix if kind == "quix" else in_batches)(model, broker, topic, prefix)
