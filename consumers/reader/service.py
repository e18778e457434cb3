"""POST /rank."""

import time
from collections.abc import Callable
from datetime import datetime
from threading import Event

import numpy as np
import orjson
from fastapi import FastAPI, HTTPException, Response
from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from consumers.access import Gate
from consumers.reader.front import Front
from consumers.web import serving
from copytaster.days import moment
from copytaster.errors import BadRecord
from copytaster.messages import MAX_SHOWN, Id
from copytaster.settings import Settings
from exporters.metrics import ReaderMetrics
from exporters.probes import watched


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    user: Id | None = Field(
        None, validation_alias=AliasChoices("user", "reader"), description="As in the impressions; none for a stranger."
    )
    candidates: list[Id] | None = Field(None, max_length=MAX_SHOWN, description="By default the whole pool.")
    limit: int | None = Field(None, ge=1, description="How many to return; by default all.")
    time: datetime | None = Field(None, description="By default now. Only for replaying a log in its order.")


class Ranked(BaseModel):
    id: str
    score: float = Field(description="It orders this answer, and means nothing beyond it.")
    title: str | None = Field(description="Of an article in the pool, as plain text.")
    url: str | None


class Answer(BaseModel):
    articles: list[Ranked] = Field(description="Best first.")
    model_set: str | None = Field(description="Null if the order is by freshness and popularity alone.")


def application(front: Front, gate: Gate) -> FastAPI:
    app = FastAPI(title="copytaster's reader ranker", version="1", docs_url=None, redoc_url=None)
    gate.guard(app)

    @app.post("/rank", response_model=Answer, responses={503: {"description": "It is still reading the topics."}})
    def rank(question: Question) -> Response:
        """Rank the editors' picks for a reader."""
        if not front.metrics.serving:
            raise HTTPException(503, "The topics are still being read.", {"retry-after": "5"})
        with front.metrics.ranking.time():
            now, picks = moment(question.time, time.time(), front.settings.timezone).timestamp(), front.pool.picks
            try:
                ids, scores, model_set = front.rank(question.user, question.candidates, now)
            except BadRecord as fault:
                raise HTTPException(422, str(fault)) from None
            order, articles = np.argsort(-scores, kind="stable")[: question.limit], []
            for place, score in zip(order.tolist(), scores[order].tolist(), strict=True):
                pick = picks.get(id := ids[place])
                articles.append({"id": id, "score": score, "title": pick and pick.title, "url": pick and pick.url})
            return Response(orjson.dumps({"articles": articles, "model_set": model_set}), media_type="application/json")

    return app


def serve(settings: Settings, stop: Event, on_ready: Callable[[str], None]) -> None:
    """`on_ready` is given the ranker's address."""

    def work() -> None:
        front = Front(settings, metrics)
        with front.sets.watching(), serving(application(front, gate), gate.host, settings.reader_port, stop) as address:
            on_ready(address)
            front.follow(stop)

    gate, metrics = Gate(settings, "reader"), ReaderMetrics()
    watched(settings, metrics, stop, work)
