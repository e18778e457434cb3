"""Which day an article belongs to."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

CLOCK_SKEW = 3600  # seconds


def moment(stated: datetime | None, arrived: float, zone: ZoneInfo) -> datetime:
    """A message's own time in the newsroom's zone, or its arrival (a Unix time) if that is missing or absurd."""
    if stated is not None and 1970 < stated.year < 9999:  # years 1 and 1970 are how programs write "no time"
        local = stated.astimezone(zone) if stated.tzinfo else stated.replace(tzinfo=zone)
        if local.timestamp() <= arrived + CLOCK_SKEW:
            return local
    return datetime.fromtimestamp(arrived, zone)


def last_ended_day(now: float, zone: ZoneInfo) -> date:
    return datetime.fromtimestamp(now, zone).date() - timedelta(days=1)
