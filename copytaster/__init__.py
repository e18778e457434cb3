"""Load a model set and score articles: `copytaster.load().score([{"id": "1", "title": "..."}])`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from copytaster.api import load
    from copytaster.errors import CopytasterError
    from copytaster.messages import Article, Score
    from copytaster.taster import Taster

__all__ = ["Article", "CopytasterError", "Score", "Taster", "load"]

_MODULES = {"Article": "messages", "CopytasterError": "errors", "Score": "messages", "Taster": "taster", "load": "api"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a command pays only for the libraries that it needs.
    if name not in _MODULES:
        raise AttributeError(f"module 'copytaster' has no attribute {name!r}")
    return getattr(import_module(f"copytaster.{_MODULES[name]}"), name)
