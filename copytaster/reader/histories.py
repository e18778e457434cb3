"""Each reader's clicks, in Redis. Writing a click twice changes nothing."""

from collections.abc import Iterable, Sequence

from copytaster.modelset import ReaderManifest
from copytaster.reader.audience import HISTORY
from copytaster.settings import Settings
from copytaster.store import Store

KEPT_CLICKS, KEPT_SECONDS = 1000, 30 * 86400  # the latter since the reader's last click was written


class Histories:
    def __init__(self, settings: Settings, patience: float = 5) -> None:
        self._store, self._prefix = Store(settings, patience, ReaderManifest), f"{settings.topic_prefix}history:"

    def add(self, clicks: Sequence[tuple[int, float, list[str]]]) -> list[dict[str, float]]:
        """For each reader, time and articles, returns when that reader first clicked each article so far."""
        pipeline = self._store.redis.pipeline(transaction=False)
        for reader, time, ids in clicks:
            key = f"{self._prefix}{reader}"
            pipeline.zadd(key, dict.fromkeys(ids, time), lt=True).zremrangebyrank(key, 0, -KEPT_CLICKS - 1)
            pipeline.expire(key, KEPT_SECONDS).zrangebyscore(key, "-inf", time, withscores=True)
        with self._store.talking():
            return [{id.decode(): time for id, time in past} for past in pipeline.execute()[3::4]]

    def before(self, reader: int, time: float) -> dict[str, float]:
        """The latest articles and the times of their clicks, oldest first."""
        with self._store.talking():
            latest = self._store.redis.zrevrangebyscore(
                f"{self._prefix}{reader}", f"({time!r}", "-inf", 0, HISTORY, True
            )
        return {id.decode(): time for id, time in reversed(latest)}

    def forget(self, readers: Iterable[int]) -> None:
        with self._store.talking():
            for reader in readers:
                self._store.redis.delete(f"{self._prefix}{reader}")

    def were_lost(self) -> bool:
        """Whether Redis has been emptied since anyone last asked."""
        with self._store.talking():
            return bool(self._store.redis.set(f"{self._prefix}kept", 1, nx=True))
