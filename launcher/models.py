"""`copytaster models`."""

from copytaster.disk import locked
from copytaster.errors import CopytasterError
from copytaster.logbook import Logbook
from copytaster.modelset import STAGES
from copytaster.settings import Settings
from copytaster.shelf import Shelf
from copytaster.store import Store
from launcher.terminal import console, table


def show(settings: Settings) -> None:
    shelf = Shelf(settings.data_dir)
    serving, pinned = Store(settings).current(), shelf.pinned()
    listing = table("model set", "made (UTC)", "threshold", "")
    for name in shelf.names():
        manifest = shelf.manifest(name)
        threshold = "learning" if manifest.threshold is None else f"{manifest.threshold:.4f}"
        marks = ["current"] * (name == serving) + ["pinned"] * (name == pinned)
        listing.add_row(name, f"{manifest.created_at:%Y-%m-%d %H:%M}", threshold, ", ".join(marks))
    console.print(listing if listing.rows else f"{shelf.folder} holds no model set")
    if serving not in shelf.names():
        console.print(f"Redis holds {serving or 'no model set'}")


def quality(settings: Settings) -> None:
    logbook = Logbook.read(settings.data_dir)
    listing = table("day", "served by", "pool", "picks", "AUC", "AP", "shortlisted", "recall")
    for day, q in sorted(logbook.days.items()):
        figures = f"{q.auc:.3f}", f"{q.average_precision:.3f}", f"{q.share:.0%}", f"{q.recall:.0%}"
        listing.add_row(str(day), q.model_set, str(q.articles), str(q.picks), *figures)
    console.print(listing if listing.rows else "no day has been scored, picked from and then read by `train` yet")
    if recall := logbook.recall:
        interval = "{:.0%} to {:.0%}".format(*recall.interval) if recall.interval else "unverified: no seen records"
        console.print(
            f"Recall over {recall.days} days: {recall.estimate:.0%} ({interval}); {recall.missed:.0f} picks missed."
        )


def rollback(settings: Settings, name: str | None) -> None:
    store = Store(settings)
    store.current()  # fail before anything is pinned
    with locked(settings.data_dir):
        shelf = Shelf(settings.data_dir)
        name = shelf.roll_back(name)
        store.restore(shelf)
    print(f"{name} is current, and pinned until `copytaster models unpin`")


def unpin(settings: Settings) -> None:
    with locked(settings.data_dir):
        Shelf(settings.data_dir).unpin()
    restore(settings)


def restore(settings: Settings) -> None:
    with locked(settings.data_dir):
        shelf = Shelf(settings.data_dir)
        if shelf.current() is None:
            raise CopytasterError(f"{shelf.folder} holds no model set: run `copytaster train`")
        for kind in STAGES:
            Store(settings, kind=kind).restore(Shelf(settings.data_dir, kind))
        print(f"{shelf.current()} is current")
