"""Generated logs in MIND's layout, in which one view alone says what a reader likes."""

import json
import random
from datetime import datetime, timedelta

TOPICS = ("cricket", "harvest", "inflation", "opera")
FILLER = [f"word{n}" for n in range(60)]


def write_log(folder, view="T", visits=400, articles=200, readers=40, start=datetime(2019, 11, 9), seed=0, shown=8):
    """For the view F, all readers prefer the articles that others have in their histories."""
    chance, topics = random.Random(seed), [TOPICS[n % len(TOPICS)] for n in range(articles)]

    def text(letter, topic):
        return " ".join(chance.sample(FILLER, 4) + [topic] * 2 * (letter == view))

    def label(letter, topic):
        return topic if letter == view else chance.choice(TOPICS)

    news, bodies, behaviors = [], [], []
    for n, topic in enumerate(topics):
        entities = json.dumps([{"Label": label("E", topic)}])
        cells = label("C", topic), label("S", topic), text("T", topic), text("A", topic), "", entities, "[]"
        news.append((f"N{seed}x{n}", *cells))
        bodies.append((f"N{seed}x{n}", f"{text('', topic)}. " * 9 + f"{text('B', topic)}."))
    for number in range(visits):
        reader = chance.randrange(readers)
        taste = 0 if view == "F" else reader % len(TOPICS)
        liked = range(taste, articles, len(TOPICS))
        history = random.Random(reader).sample(liked, 10)
        candidates = chance.sample(range(articles), shown)
        when = start + timedelta(minutes=number)
        behaviors.append(
            (
                str(number + 1),
                f"U{reader}",
                f"{when.month}/{when.day}/{when:%Y %I:%M:%S %p}",
                " ".join(news[n][0] for n in history),
                " ".join(f"{news[n][0]}-{int(n in liked)}" for n in candidates),
            )
        )
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (("news", news), ("bodies", bodies), ("behaviors", behaviors)):
        (folder / f"{name}.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    return folder
