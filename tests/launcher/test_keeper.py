from datetime import datetime, timedelta

from copytaster.settings import Settings
from launcher.keeper import RETRY, Schedule
from tests import kit


def test_run_trains_once_a_day_on_waking_and_tries_a_failed_night_again():
    schedule, evening = Schedule(Settings()), datetime(2026, 3, 2, 22, tzinfo=kit.UTC)
    assert schedule.due(evening.timestamp())
    schedule.ran(evening.timestamp(), succeeded=True)
    assert not schedule.due(evening.timestamp() + 3600)
    woken = (evening + timedelta(days=2, hours=11)).timestamp()
    assert schedule.due(woken)
    schedule.ran(woken, succeeded=False)
    assert (schedule.due(woken + 60), schedule.due(woken + RETRY)) == (False, True)
