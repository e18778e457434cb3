"""`copytaster reader`. Only `train` needs torch."""

from pathlib import Path

import numpy as np

from copytaster import broker
from copytaster.broker import Outgoing
from copytaster.disk import locked, write_whole
from copytaster.errors import CopytasterError
from copytaster.features import Array
from copytaster.messages import Forgotten
from copytaster.modelset import ModelSet, ReaderManifest, checksum
from copytaster.reader.figures import judge, ranks, teaches
from copytaster.reader.histories import Histories
from copytaster.reader.logs import Log, read_log, reader_key
from copytaster.reader.ranker import Ranker, pack, unpack
from copytaster.settings import Settings
from copytaster.shelf import Shelf, read_set
from copytaster.store import Store
from launcher.operate import stop_signal
from launcher.terminal import console, table
from trainer.reader.impressions import erase, open_impressions


def train(settings: Settings, dir: Path, out: Path, seed: int) -> None:
    from trainer.reader.training import ReaderTraining

    log = read_log(dir, settings)
    with locked(out):
        shelf = Shelf(out, ReaderManifest)
        shelf.add(model_set := ReaderTraining(settings, log, seed).model_set(shelf.next_number()), kept=1)
    print(f"wrote {model_set.manifest.name} to {out}")


def _scores(settings: Settings, model: Path, log: Log, live: bool) -> tuple[ReaderManifest, list[Array]]:
    ranker = Ranker(read_set(model, kind=ReaderManifest), settings.threads)
    scores = dict(ranker.replay(log, live))
    return ranker.manifest, [scores[number] for number in range(len(scores))]


def evaluate(settings: Settings, model: Path, dir: Path, live: bool) -> None:
    log = read_log(dir, settings)
    judged = {n: own.clicked for n, own in enumerate(log.visits) if own.clicked is not None and teaches(own.clicked)}
    if not judged:
        raise CopytasterError(f"no impression in {dir} has both a click and a pass: `reader predict` needs no labels")
    manifest, scores = _scores(settings, model, log, live)
    listing = table("model", "AUC", "MRR", "nDCG@5", "nDCG@10", "weight")
    members = {name: f"{weights[live]:.2f}" for name, weights in manifest.weights.items()}
    for column, (name, weight) in enumerate(({manifest.model: ""} | members).items()):
        figures = judge(list(judged.values()), [scores[number][:, column] for number in judged])
        listing.add_row(name, *(f"{figure:.4f}" for figure in figures), weight)
    console.print(listing, f"{len(judged):,} of {len(log.visits):,} impressions have both a click and a pass.")


def predict(settings: Settings, model: Path, dir: Path, out: Path, live: bool) -> None:
    if out.resolve() in {path.resolve() for path in dir.glob("*.tsv")}:
        raise CopytasterError(f"cannot write {out}: it is a file to be read")
    log = read_log(dir, settings)
    scores = zip(log.visits, _scores(settings, model, log, live)[1], strict=True)
    lines = (f"{visit.id} [{','.join(map(str, ranks(own[:, 0]).tolist()))}]\n" for visit, own in scores)
    write_whole(out, "".join(lines).encode())
    print(f"wrote {len(log.visits):,} impressions to {out}")


def serve(settings: Settings) -> None:
    stop = stop_signal()
    from consumers.reader import service

    service.serve(settings, stop, lambda address: print(f"The ranker is at {address}rank", flush=True))


def forget(settings: Settings, user: str) -> None:
    """Each step can be repeated. The first is the lasting one: every later reading of the topics starts from it."""
    reader, store = reader_key(user.strip()), Store(settings, kind=ReaderManifest)
    broker.describe_topics(settings, ["forgotten"])
    with broker.sender(settings) as sender:
        sender.send([Outgoing(settings.topic("forgotten"), b"%d" % reader, Forgotten(id=str(reader)).encode())])
    Histories(settings).forget([reader])
    if store.current() and not Shelf(settings.data_dir, ReaderManifest).newest():
        raise CopytasterError(
            f"their history is gone, but {settings.data_dir} is not the trainer's DATA_DIR: run it there"
        )
    with locked(settings.data_dir):
        with open_impressions(settings) as database, database:
            erase(database, reader)
        shelf = Shelf(settings.data_dir, ReaderManifest)
        if name := shelf.newest():
            shelf.add(model_set := _without(shelf.read(name), reader), kept=1)
            store.publish(model_set, grace=0)
    print(
        "forgotten: their history, impressions and long-term vector are gone, and the next `train` starts without them"
    )


def _without(model_set: ModelSet[ReaderManifest], reader: int) -> ModelSet[ReaderManifest]:
    readers, manifest = unpack(model_set.graphs["readers.npz"]), model_set.manifest
    others = np.flatnonzero(readers["keys"] != reader)
    parts = model_set.graphs | {"readers.npz": pack({name: array[others] for name, array in readers.items()})}
    changes = {"number": manifest.number + 1, "checksums": {name: checksum(part) for name, part in parts.items()}}
    return ModelSet(manifest.model_copy(update=changes), parts)
