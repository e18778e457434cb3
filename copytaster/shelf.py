"""The model sets in DATA_DIR: the lasting copy, from which Redis can always be filled again."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Generic

from copytaster.disk import rename, write_whole
from copytaster.errors import CopytasterError
from copytaster.modelset import M, Manifest, ModelSet

KEPT = 14


def read_set(folder: Path, names: Iterable[str] | None = None, kind: type[M] = Manifest) -> ModelSet[M]:  # type: ignore[assignment]
    """From a set's own folder, or the current set of a data folder. By default with all its graphs."""
    if name := (shelf := Shelf(folder, kind)).current():
        folder = shelf.folder / name
    if not (folder / "manifest.json").exists():
        raise CopytasterError(f"{folder} holds no model set: run `copytaster {kind.stage.replace('-', ' ')}train`")
    manifest = kind.read((folder / "manifest.json").read_bytes())
    return ModelSet(manifest, {name: _path(folder, name).read_bytes() for name in names or manifest.checksums})


def _path(folder: Path, name: str) -> Path:
    return folder / (name if "." in name else f"{name}.onnx")


def _number(name: str) -> int:
    return int(name.split("-")[0])


class Shelf(Generic[M]):
    def __init__(self, data_dir: Path, kind: type[M] = Manifest) -> None:  # type: ignore[assignment]
        self.folder, self._kind = data_dir / f"{kind.stage}sets", kind
        self._pin = self.folder / "pinned"

    def names(self) -> list[str]:
        """Oldest first."""
        return sorted((path.name for path in self.folder.glob("[0-9]*-*")), key=_number)

    def newest(self) -> str | None:
        return next(reversed(self.names()), None)

    def next_number(self) -> int:
        return _number(self.newest() or "0") + 1

    def pinned(self) -> str | None:
        return self._pin.read_text() if self._pin.exists() else None

    def current(self) -> str | None:
        """The set that should be serving."""
        return self.pinned() or self.newest()

    def manifest(self, name: str) -> M:
        return self._kind.read((self.folder / name / "manifest.json").read_bytes())

    def read(self, name: str, graphs: Iterable[str] | None = None) -> ModelSet[M]:
        return read_set(self.folder / name, graphs, self._kind)

    def state(self, name: str) -> Path:
        """What the trainer knew when it made the set. Only the newest set keeps it."""
        return self.folder / name / "state.npz"

    def add(self, model_set: ModelSet[M], state: bytes | None = None, kept: int = KEPT) -> None:
        """One rename commits the set together with the trainer's state."""
        draft = self.folder / ".draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            for name, graph in model_set.graphs.items():
                write_whole(_path(draft, name), graph)
            write_whole(draft / "manifest.json", model_set.manifest.model_dump_json(indent=1).encode())
            if state is not None:
                write_whole(draft / "state.npz", state)
            rename(draft, self.folder / model_set.manifest.name)
            names = self.names()
            for name in names[:-1]:
                self.state(name).unlink(missing_ok=True)
            for name in set(names[:-kept]) - {self.pinned()}:
                rename(self.folder / name, draft)  # a kill must not leave half a set under its own name
                shutil.rmtree(draft)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def roll_back(self, name: str | None = None) -> str:
        """Pin the named set, or the one before the current one, so that no night replaces it."""
        names, current = self.names(), self.current()
        if name is None:
            if current is None or current == names[0]:
                raise CopytasterError(f"{self.folder} holds no earlier model set to roll back to")
            name = names[names.index(current) - 1]
        elif name not in names:
            raise CopytasterError(f"{self.folder} holds no model set {name}: see `copytaster models list`")
        self.read(name)  # a damaged set must not be pinned
        write_whole(self._pin, name.encode())
        return name

    def unpin(self) -> None:
        self._pin.unlink(missing_ok=True)
