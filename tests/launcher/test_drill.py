import sys

import pytest

from copytaster.errors import CopytasterError
from copytaster.settings import Settings
from launcher.drill import drill
from launcher.faults import FAULTS, kill_scorer

# A scorer with the classic mistake, and a pause that lets a kill fall between its commit and its send.
COMMITS_FIRST = """
import time
from copytaster import consume, offsets
from launcher.cli import main

join, process = offsets.GroupBookmark.join, consume.Loop._process

def remember(self, consumer, topics):
    self.consumer = consumer
    join(self, consumer, topics)

def commit_first(self, records, sender):
    self.bookmark.commit(self.bookmark.consumer, consume._positions(self.bookmark.consumer))
    time.sleep(2)
    process(self, records, sender)

offsets.GroupBookmark.join, consume.Loop._process = remember, commit_first
main()
"""


@pytest.mark.timeout(600)
def test_a_short_drill_fires_each_fault_and_loses_nothing(capsys):
    faults = list(dict.fromkeys(FAULTS))
    drill(Settings(), articles=5000, seed=1, faults=faults)
    lines = capsys.readouterr().out.splitlines()
    assert sum(line.startswith("fault ") for line in lines) == 6
    assert lines[-1] == "nothing was lost"


def test_the_drill_fails_if_offsets_are_committed_before_the_send():
    with pytest.raises(CopytasterError, match="articles never scored"):
        drill(Settings(), 3000, seed=0, faults=[kill_scorer], scorer=[sys.executable, "-c", COMMITS_FIRST, "score"])
