"""Writes the parts of the docs that follow from the code: python -m docs.render"""

import json
from pathlib import Path

from copytaster.messages import Article, Label, Score, Seen
from copytaster.settings import Settings, shown_default

DOCS = Path(__file__).parent
MESSAGES = {"articles": Article, "labels": Label, "scores": Score, "seen": Seen}


def rendered() -> dict[Path, str]:
    files = {
        DOCS / f"schemas/{topic}.json": json.dumps(kind.model_json_schema(), indent=2, ensure_ascii=False) + "\n"
        for topic, kind in MESSAGES.items()
    }
    header = "| setting | default | meaning |\n| --- | --- | --- |\n"
    rows = "".join(
        f"| `{name.upper()}` | {shown_default(name) and f'`{shown_default(name)}`'} | {field.description} |\n"
        for name, field in Settings.model_fields.items()
    )
    before, _, rest = (DOCS / "reference.md").read_text().partition(header)
    return files | {DOCS / "reference.md": before + header + rows + rest[rest.index("\n#") :]}


if __name__ == "__main__":
    for path, text in rendered().items():
        path.write_text(text)
