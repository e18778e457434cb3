"""The way in for Python programs."""

import os
from pathlib import Path
from typing import Any

from copytaster.errors import CopytasterError
from copytaster.runtime import choose_device
from copytaster.settings import read_settings
from copytaster.shelf import read_set
from copytaster.store import Store
from copytaster.taster import Taster, precision_for


def load(folder: str | os.PathLike[str] | None = None, **settings: Any) -> Taster:
    """Load the current model set from Redis, or from a data folder, or the set in a set's own folder.

    Keywords override the COPYTASTER_* settings, as in `load(redis_url="redis://cache", device="cpu")`.
    """
    chosen = read_settings(**settings)
    device = choose_device(chosen.device)
    precisions = [precision_for(device)]
    if folder is None:
        store = Store(chosen)
        if (name := store.current()) is None:
            raise CopytasterError(f"Redis at {store.address} holds no model set: run `copytaster train`")
        model_set = store.read(name, precisions)
    else:
        model_set = read_set(Path(folder), precisions)
    return Taster(model_set, chosen.timezone, device, chosen.threads, chosen.audit_share)
