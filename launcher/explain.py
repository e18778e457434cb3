"""`copytaster explain`."""

import math
from pathlib import Path

from rich.text import Text

from copytaster.api import load
from copytaster.errors import CopytasterError
from copytaster.explain import Explanation
from copytaster.files import Source, read_messages
from copytaster.messages import Article
from copytaster.settings import Settings
from copytaster.shelf import Shelf
from copytaster.text import plain
from launcher.terminal import console, printable, table
from trainer.archive import open_archive
from trainer.intake import find_in_topic


def explain(settings: Settings, id: str, file: Path | None, model_set: str | None, json: bool) -> None:
    taster = load(Shelf(settings.data_dir).folder / model_set if model_set else None, **dict(settings))
    explanation = taster.explain(_find(settings, id, file))
    if json:
        print(explanation.model_dump_json())
    else:
        _show(explanation)


def _find(settings: Settings, id: str, file: Path | None) -> Article:
    if file:
        versions = [
            message
            for message in read_messages(Source(file, skip_bad_rows=True), settings)
            if isinstance(message, Article) and message.id == id
        ]
    else:
        versions = []
        if (settings.data_dir / "archive").exists():
            with open_archive(settings.data_dir, settings.timezone) as archive:
                versions = archive.find([id])
        versions = versions or find_in_topic(settings, id)
    if not versions:
        raise CopytasterError(f"there is no article {id} in {file or 'the archive or the article topic'}")
    return versions[-1]


def _show(explanation: Explanation) -> None:
    score = explanation.score
    console.print(printable(plain(score.title) or score.id), style="bold")
    console.print(f"{score.score:.3f} by {score.model_set}: {'' if score.shortlisted else 'not '}shortlisted")
    reasons = table("what moved it", "", "odds")
    for reason in explanation.reasons:
        odds = Text(f"× {math.exp(reason.effect):.2f}", "green" if reason.effect > 0 else "red")
        reasons.add_row(printable(reason.text), reason.kind, odds)
    weights = table("model", "attention")
    for name, weight in score.attention.items():
        weights.add_row(name, f"{weight:.0%}")
    console.print(reasons, weights)
