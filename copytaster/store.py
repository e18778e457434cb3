"""The current model set in Redis. It is written in pieces, then made current by one change of a pointer."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

import redis
from pydantic import BaseModel
from redis.backoff import NoBackoff
from redis.retry import Retry

from copytaster.errors import CopytasterError, Unavailable
from copytaster.modelset import M, Manifest, ModelSet
from copytaster.settings import Settings
from copytaster.shelf import Shelf

Report = TypeVar("Report", bound=BaseModel)

PIECE = 2**19  # under the smallest limit that Redis can put on a value
GRACE = 120  # seconds that a replaced set stays readable, for scorers that are halfway through it
UPLOAD = 900  # seconds until an abandoned upload expires


class Store(Generic[M]):
    """A set is one Redis hash, so eviction takes all of it or none."""

    def __init__(self, settings: Settings, patience: float = 5, kind: type[M] = Manifest) -> None:  # type: ignore[assignment]
        url, ca = settings.redis_url.get_secret_value(), settings.redis_ssl_cafile
        if ca and not url.startswith("rediss:"):
            raise CopytasterError("REDIS_SSL_CAFILE goes with a REDIS_URL that starts with rediss://")
        try:
            if url.count("@") != urlsplit(url).netloc.count("@"):  # a part of the password would pass for the host
                raise ValueError
            self.redis: Any = redis.Redis.from_url(
                url,
                socket_timeout=patience,
                socket_connect_timeout=patience,
                retry=Retry(NoBackoff(), 1),
                **({"ssl_ca_certs": str(ca)} if ca else {}),
            )
        except ValueError:
            form = "redis://[:password@]host:port[/db], with any / ? # in the password percent-encoded"
            raise CopytasterError(f"COPYTASTER_REDIS_URL should be like {form}") from None
        where = self.redis.connection_pool.connection_kwargs
        self.address = where.get("path") or f"{where.get('host', 'localhost')}:{where.get('port', 6379)}"
        self._prefix, self._kind = settings.topic_prefix + kind.stage, kind
        self._pointer = f"{self._prefix}current-set"

    def current(self) -> str | None:
        with self.talking():
            name = self.redis.get(self._pointer)
            return name.decode() if name and self.redis.exists(self._key(name.decode())) else None

    def read(self, name: str, graphs: Iterable[str] | None = None) -> ModelSet[M]:
        """By default with all its graphs."""
        with self.talking():
            manifest = self._kind.read(self._field(name, "manifest"))
            return ModelSet(manifest, {part: self._graph(name, part) for part in graphs or manifest.checksums})

    def publish(self, model_set: ModelSet[M], grace: int = GRACE) -> None:
        name = model_set.manifest.name
        key = self._key(name)
        draft = f"{key}:draft"
        fields: dict[str, bytes | memoryview] = {"manifest": model_set.manifest.model_dump_json().encode()}
        for part, graph in model_set.graphs.items():
            starts = range(0, len(graph), PIECE)
            fields[f"{part}:pieces"] = b"%d" % len(starts)
            fields |= {f"{part}:{i}": memoryview(graph)[at : at + PIECE] for i, at in enumerate(starts)}
        with self.talking():
            try:
                for field, value in fields.items():
                    self.redis.pipeline(transaction=False).hset(draft, field, value).expire(draft, UPLOAD).execute()
                if self.redis.hlen(draft) != len(fields):
                    raise Unavailable(
                        f"Redis at {self.address} evicted the model set as it was written: raise maxmemory"
                    )
                old = self.current()
                self.redis.rename(draft, key)
            except (redis.ResponseError, Unavailable):
                self.redis.delete(draft)
                raise
            swap = self.redis.pipeline().persist(key).set(self._pointer, name)
            if old not in (None, name):
                swap.expire(self._key(old), grace)
            swap.execute()

    def restore(self, shelf: Shelf[M]) -> str | None:
        """Make Redis hold the shelf's current set. Returns the set's name if it had to be written."""
        name = shelf.current()
        if self.current() == name and name:
            with suppress(CopytasterError):  # a set that is there but damaged is written again
                self.read(name)
                return None
        if name is None:
            return None
        self.publish(shelf.read(name))
        return name

    def post(self, name: str, report: BaseModel) -> None:
        with self.talking():
            self.redis.set(f"{self._prefix}report:{name}", report.model_dump_json())

    def posted(self, name: str, kind: type[Report]) -> Report | None:
        with self.talking():
            data = self.redis.get(f"{self._prefix}report:{name}")
        return kind.model_validate_json(data) if data else None

    def _key(self, name: str | None) -> str:
        return f"{self._prefix}set:{name}"

    def _graph(self, name: str, part: str) -> bytes:
        pieces = int(self._field(name, f"{part}:pieces"))
        return b"".join(self._field(name, f"{part}:{i}") for i in range(pieces))

    def _field(self, name: str, field: str) -> bytes:
        if (value := self.redis.hget(self._key(name), field)) is None:
            raise Unavailable(f"Redis at {self.address} no longer holds all of model set {name}")
        return value

    @contextmanager
    def talking(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            # A pipeline's error quotes its command, and with it a piece of the model.
            cause = str(error).rpartition("caused error: ")[2]
            raise Unavailable(f"cannot use Redis at {self.address}: {cause}") from None
