"""The desk's addresses."""

import logging
from datetime import date, datetime
from importlib.resources import files
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field, StrictBool

from consumers.access import Gate
from consumers.desk import health
from consumers.desk.desk import Desk
from consumers.desk.lists import PAGE, View
from copytaster.charts import templates
from copytaster.errors import CopytasterError
from copytaster.messages import Id

log = logging.getLogger(__name__)

Number = Annotated[int, Query(ge=0, le=10**12)]


class Decision(BaseModel):
    id: Id
    selected: StrictBool | None


class OnScreen(BaseModel):
    ids: list[Id] = Field(max_length=1000)


def application(desk: Desk, gate: Gate) -> FastAPI:
    app, pages, settings = FastAPI(openapi_url=None), templates(__package__), desk.settings
    zone = settings.timezone
    pages.filters["clock"] = lambda when, form: datetime.fromtimestamp(when, zone).strftime(form)
    style = "\n".join(pages.get_template(name).render() for name in ("paper.css", "desk.css"))
    gate.guard(app)
    app.mount("/static", StaticFiles(directory=str(files(__package__) / "static")))

    def render(request: Request, name: str, **context: Any) -> HTMLResponse:
        signed_in = bool(settings.desk_password or settings.desk_proxy_header)
        shared = {"editor": request.state.name, "signed_in": signed_in, "health": health.of(desk)}
        return HTMLResponse(pages.get_template(name).render(**shared, **context))

    @app.exception_handler(CopytasterError)
    def unconfirmed(_: Request, error: CopytasterError) -> Response:
        log.warning("%s", error)
        return JSONResponse({"detail": "Kafka did not confirm it."}, 503)

    @app.get("/")
    def listing(
        request: Request, day: date | None = None, view: View = "shortlist", page: Number = 1, q: str = ""
    ) -> HTMLResponse:
        today, page = datetime.now(zone).date(), max(page, 1)
        with desk.lists() as lists:
            if day is None:  # just after midnight, or in a demo of old days, today is empty
                earlier = lists.neighbours(today)[0]
                day = date.fromisoformat(earlier) if earlier and not any(lists.counts(today).values()) else today
            entries = lists.search(q, page) if q.strip() else lists.page(day, view, page)
            facts = {"counts": lists.counts(day), "neighbours": lists.neighbours(day), "change": lists.last_change()}
        place = {"day": day, "today": today, "view": view, "page": page, "q": q.strip()}
        return render(request, "list.html", entries=entries[:PAGE], more=len(entries) > PAGE, **facts, **place)

    @app.get("/model")
    def model(request: Request) -> HTMLResponse:
        return render(request, "model.html", q="")

    @app.get("/style.css")
    def stylesheet() -> Response:
        return Response(style, media_type="text/css")

    @app.get("/changes")
    def changes(since: Number, day: date) -> dict[str, Any]:
        with desk.lists() as lists:
            change, standings = lists.changes(since)
            return {"change": change, "standings": standings, "counts": lists.counts(day)}

    @app.get("/why")
    def why(id: str) -> dict[str, Any]:
        with desk.lists() as lists:
            found, taster = lists.article(id), desk.sets.current
        if not (found and taster):
            raise HTTPException(404, "There is no such article, or no model yet.")
        article, crawled = found
        return {"reasons": taster.explain(article, most=8, arrived=crawled).reasons}

    @app.post("/decisions")
    def decide(request: Request, decision: Decision) -> dict[str, bool]:
        with desk.lists() as lists:
            if not lists.article(decision.id):
                raise HTTPException(404, "There is no such article.")
        desk.decide(decision.id, decision.selected, request.state.name)
        with desk.lists() as lists:
            return lists.standing(decision.id)

    @app.post("/seen", status_code=204)
    def seen(screen: OnScreen) -> None:
        desk.report_seen(screen.ids)

    return app
