"""How the model and the feeds are doing, for the desk's header and its second page."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from consumers.desk.desk import Desk
from copytaster.charts import PERCENT, Chart
from copytaster.errors import Unavailable
from copytaster.logbook import FeedReport, Logbook
from copytaster.modelset import Manifest

STALE_DAYS = 4  # a long weekend has no picks to learn from


@dataclass(frozen=True)
class Health:
    manifest: Manifest | None
    logbook: Logbook
    feeds: FeedReport | None
    today: date

    @property
    def age(self) -> int:
        return (self.today - self.manifest.trained_through).days if self.manifest else 0

    @property
    def stale(self) -> bool:
        return self.age > STALE_DAYS

    @property
    def crawler_stopped(self) -> bool:
        return self.feeds is not None and datetime.now(UTC) - self.feeds.at > timedelta(minutes=30)

    def charts(self) -> list[Chart]:
        days = [(day.toordinal(), quality) for day, quality in sorted(self.logbook.days.items())[-45:]]
        auc = "AUC: how often a pick was ranked above a pass. A coin scores 0.5, and a perfect ranking 1."
        shares = {
            "shortlisted": [(x, day.share) for x, day in days],
            "picked": [(x, day.picks / day.articles) for x, day in days],
        }
        return [
            Chart("Ranking quality", auc, {"AUC": [(x, day.auc) for x, day in days]}, from_zero=False),
            Chart("How much there was to read", "Shares of each day's pool.", shares, y_format=PERCENT),
        ]


def of(desk: Desk) -> Health:
    logbook = feeds = None
    with suppress(Unavailable):  # picking goes on without Redis
        logbook, feeds = desk.store.posted("logbook", Logbook), desk.store.posted("feeds", FeedReport)
    taster = desk.sets.current
    return Health(
        taster.manifest if taster else None, logbook or Logbook(), feeds, datetime.now(desk.settings.timezone).date()
    )
