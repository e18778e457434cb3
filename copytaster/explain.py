"""Why an article got its score. Each word or name is hidden in turn and the article is scored again, so this
holds for any model, and says what the served graph really does."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from pydantic import BaseModel

from copytaster.features import SOURCES, Array, Features
from copytaster.messages import Article, Score
from copytaster.text import plain
from copytaster.tokens import MARKS, SPACES, UNSPACED

WORDS_TRIED = 400  # the first distinct ones
UNKNOWN = "\ue000"  # a private-use character, which no model has learned
# In scripts without spaces, each pair of characters is tried as a word.
_WORD = re.compile(f"[^{SPACES}{MARKS}{UNSPACED}]+|(?=([{UNSPACED}]{{2}}))")


class Reason(BaseModel):
    """`kind` is word, author, organization, website or category. `effect` is in log odds: above 0 raised the score."""

    kind: str
    text: str
    effect: float


class Explanation(BaseModel):
    score: Score
    reasons: list[Reason]  # strongest first


def reasons(
    article: Article, predict: Callable[[Sequence[Article]], Array], features: Features, most: int
) -> list[Reason]:
    title, body = plain(article.title)[: features.text_limit], plain(article.body)[: features.text_limit]
    article = article.model_copy(update={"title": title, "body": body})
    hidden = list(_hidden(article, features))
    scores = predict([article, *(without for *_, without in hidden)]).astype(float).clip(1e-9, 1 - 1e-7)
    odds = np.log(scores / (1 - scores))
    found = [
        Reason(kind=kind, text=text, effect=odds[0] - other)
        for (kind, text, _), other in zip(hidden, odds[1:], strict=True)
    ]
    return sorted((reason for reason in found if abs(reason.effect) >= 0.005), key=lambda r: -abs(r.effect))[:most]


def _hidden(article: Article, features: Features) -> Iterator[tuple[str, str, Article]]:
    for field in SOURCES:
        if name := getattr(article, field):
            yield field, name, article.model_copy(update={field: None})
    authors = (article.authors or [])[: features.authors]
    for author in dict.fromkeys(authors):
        yield "author", author, article.model_copy(update={"authors": [UNKNOWN if a == author else a for a in authors]})
    fields = {"title": article.title or "", "body": article.body or ""}
    places: dict[str, list[tuple[str, int, int]]] = {}
    for field, text in fields.items():
        for match in _WORD.finditer(text):
            start, end = match.span(1) if match[1] else match.span()
            places.setdefault(text[start:end].lower(), []).append((field, start, end))
    for word, spans in list(places.items())[:WORDS_TRIED]:
        blanked = fields.copy()
        for field, start, end in spans:
            blanked[field] = blanked[field][:start] + UNKNOWN * (end - start) + blanked[field][end:]
        yield "word", word, article.model_copy(update=blanked)
