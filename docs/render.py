"""Writes the files that follow from others: python -m docs.render"""

import json
from pathlib import Path
from textwrap import indent

from copytaster.messages import KINDS
from copytaster.settings import Settings, shown_default

DOCS = Path(__file__).parent
MONITORING = DOCS.parent / "k8s/components/monitoring"
RULE = """# Written from alerts.yaml by `python -m docs.render`.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: copytaster
spec:
"""


def rendered() -> dict[Path, str]:
    files = {
        DOCS / f"schemas/{topic}.json": json.dumps(kind.model_json_schema(), indent=2, ensure_ascii=False) + "\n"
        for topic, kind in KINDS.items()
        if topic != "forgotten"  # only `reader forget` writes it
    }
    rules = (MONITORING / "alerts.yaml").read_text().partition("\n")[2]
    files[MONITORING / "prometheusrule.yaml"] = RULE + indent(rules, "  ")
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
