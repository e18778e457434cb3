"""Files of articles, as messages."""

import gzip
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from copytaster.errors import BadRecord, CopytasterError
from copytaster.messages import Article, Label, parse

LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


def read_messages(path: Path) -> Iterator[Article | Label]:
    """Each row's article, followed by its label if it has `selected`."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        try:
            for number, line in enumerate(lines, 1):
                if not line.strip():
                    continue
                try:
                    article = parse(Article, line)
                    article.crawled_at = article.crawled_at or article.published_at
                    yield article
                    if (selected := json.loads(line).get("selected")) is not None:
                        # Dated to the article, so that importing a file again undoes no later correction.
                        decided = article.crawled_at or LONG_AGO
                        yield parse(Label, {"id": article.id, "selected": selected, "decided_at": decided})
                except BadRecord as fault:
                    raise CopytasterError(f"{path}, line {number}: {fault}") from None
        except (EOFError, gzip.BadGzipFile) as error:
            raise CopytasterError(f"{path}: {error}") from None
