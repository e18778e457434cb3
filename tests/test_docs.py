import re
import shlex
import subprocess
import sys

from copytaster.settings import Settings
from docs.render import rendered
from launcher.cli import grammar
from tests import kit
from tests.reader.logs import write_log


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


def test_every_command_in_a_block_is_one_that_the_grammar_takes():
    text = "".join(page.read_text() for page in [kit.ROOT / "README.md", *kit.ROOT.glob("docs/*.md")])
    commands = re.findall(r"(?m)^copytaster (.*)", "".join(re.findall(r"(?s)```sh\n(.*?)```", text)))
    assert len(commands) > 15
    for command in commands:
        assert grammar().parse_args(shlex.split(command, comments=True)).runs


def test_history_and_a_rollback_go_as_the_docs_say(settings, tmp_path):
    def follow(commands):
        return [kit.run(*words[1:], settings=settings, cwd=tmp_path, check=True).stdout for words in commands]

    _, send, train, score = kit.documented("running.md", "From history to a live stream")
    for days in (3, 4):
        kit.write_jsonl(tmp_path / "history.jsonl", kit.newsroom(days=days))
        follow([send, train])
    follow([[*score, "--drain"]])
    assert len(kit.scores(settings)) == 7 * 60
    listed, pinned, unpinned, restored = follow(kit.documented("running.md", "Rolling back"))
    assert "current" in listed and (pinned[:4], unpinned[:4], restored[:4]) == ("0001", "0002", "0002")


def test_minds_files_go_as_the_docs_say(tmp_path, vectors):
    for name in ("MINDsmall_train", "MINDsmall_dev", "MINDlarge_test"):
        write_log(tmp_path / name)
    settings = Settings(reader_vectors=vectors, reader_model="xgboost")
    for words in kit.documented("readers.md", "On MIND's files"):
        kit.run(*words[1:], settings=settings, cwd=tmp_path, check=True)
    assert len((tmp_path / "prediction.txt").read_text().splitlines()) == 400
