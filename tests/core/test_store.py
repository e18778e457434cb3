"""Model sets in Redis and on disk, when things go wrong."""

import json
import os
import subprocess
import sys

import pytest
import redis

from copytaster.errors import CopytasterError, Unavailable
from copytaster.modelset import Manifest, ModelSet
from copytaster.settings import Settings
from copytaster.shelf import KEPT, Shelf
from copytaster.store import Store
from copytaster.taster import Taster
from launcher.services import free_port, redis_server, running
from tests import kit


def test_a_failed_publish_leaves_the_old_set_current_and_names_the_cause(tmp_path, small_sets):
    with running(server := redis_server(tmp_path, free_port(), ["--proto-max-bulk-len", "1mb"])):
        store, client = (
            Store(Settings(redis_url=f"redis://127.0.0.1:{server.port}")),
            redis.Redis("127.0.0.1", server.port),
        )
        store.publish(old := small_sets[0])
        keys = sorted(client.keys())
        client.config_set("maxmemory", client.info()["used_memory"] + 2**21)
        with pytest.raises(Unavailable, match="maxmemory") as failure:
            store.publish(small_sets[1])
        assert len(str(failure.value)) < 200
        assert store.read(store.current(), ["float", "int8"]) == old
        assert sorted(client.keys()) == keys


@pytest.mark.parametrize("harm", [lambda r, key: r.hdel(key, "int8:1"), lambda r, key: r.hset(key, "int8:1", b"x")])
def test_half_a_set_is_never_loaded_and_restore_mends_it(published, small_sets, harm):
    store, name, shelf = Store(published), small_sets[0].manifest.name, Shelf(published.data_dir)
    harm(redis.Redis.from_url(published.redis_url.get_secret_value()), f"{published.topic_prefix}set:{name}")
    with pytest.raises(CopytasterError, match=name):
        store.read(name, ["int8"])
    shelf.add(small_sets[0], b"")
    store.restore(shelf)
    assert store.read(name, ["float", "int8"]) == small_sets[0]


def test_a_set_that_scores_its_probes_wrongly_is_refused(small_sets):
    first, second = small_sets
    with pytest.raises(CopytasterError, match="probes"):
        Taster(ModelSet(first.manifest.model_copy(update={"probes": second.manifest.probes}), first.graphs), kit.UTC)


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(CopytasterError, match="format 2, newer than 1"):
        Manifest.read(json.dumps({"format": 2}).encode())


def test_old_sets_are_pruned_but_not_a_pinned_one(tmp_path, small_sets):
    shelf, model_set = Shelf(tmp_path), small_sets[0]
    for number in range(1, KEPT + 4):
        shelf.add(ModelSet(model_set.manifest.model_copy(update={"number": number}), model_set.graphs), b"")
        if number == 2:
            shelf.roll_back()
    assert [int(name[:4]) for name in shelf.names()] == [1, *range(4, KEPT + 4)]
    assert len(list(tmp_path.glob("sets/*/state.npz"))) == 1


def test_telemetry_is_off_before_the_runtime_is_imported():
    spy = """import os, sys
sys.addaudithook(lambda e, a: e == "import" and a[0] == "onnxruntime" and print(os.getenv("ORT_DISABLE_TELEMETRY")))
import consumers.scorer
print("torch" in sys.modules)"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", spy], env=environment, cwd=kit.ROOT).split() == [
        b"1",
        b"False",
    ]
