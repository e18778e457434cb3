import re
import subprocess
import sys

from docs.render import rendered
from tests import kit


def test_the_schemas_and_the_table_of_settings_follow_the_code():
    assert [path.name for path, text in rendered().items() if path.read_text() != text] == []


def test_every_link_leads_somewhere():
    for page in [kit.ROOT / "README.md", *kit.ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
                assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], anchor


def test_the_python_examples_run(published):
    (example,) = re.findall(r"(?s)```python\n(.*?)```", (kit.ROOT / "docs/running.md").read_text())
    output = subprocess.check_output([sys.executable, "-c", example], env=kit.environment(published), text=True)
    assert output.startswith("1 0.")
