from datetime import timedelta

import numpy as np
import pytest

from copytaster.errors import CopytasterError
from copytaster.messages import Label
from copytaster.settings import Settings
from launcher.figures import show_figures
from tests import kit
from trainer.backtest import backtest, scratch_archive
from trainer.figures import judge
from trainer.training import Training


def replay(messages, last_days, **options):
    settings = Settings(**options)
    with scratch_archive(messages, settings) as archive:
        return list(backtest(Training(settings, archive), last_days))


@pytest.mark.parametrize("model", ["default", "paper"])
def test_it_repeats_and_a_days_labels_change_only_later_scores(model):
    messages, day = kit.newsroom(days=5, per_day=40), kit.LAST_DAY - timedelta(days=1)
    flipped = [
        m.model_copy(update={"selected": not m.selected}) if isinstance(m, Label) and m.decided_at.date() == day else m
        for m in messages
    ]
    first, again, changed = (
        [judged.scores for judged in replay(version, 3, model=model, attention_days=2)]
        for version in (messages, messages, flipped)
    )
    assert first == again
    assert first[:2] == changed[:2]
    assert [s.score for s in first[2]] != [s.score for s in changed[2]]


def test_the_shortlist_is_everything_until_fifty_picks_are_judged():
    days = replay(kit.newsroom(days=8, per_day=100), 7, model="lr-meta")
    judged_picks = np.cumsum([0] + [day.picked.sum() for day in days[:-1]])
    assert judged_picks[-1] >= 50
    for day, picks in zip(days, judged_picks, strict=True):
        assert day.column("learning").all() == day.column("shortlisted").all() == (picks < 50)


def test_the_summary_gives_the_share_of_all_picks_that_were_listed(capsys):
    days = replay(kit.newsroom(days=10, per_day=100), 3, model="lr-meta")
    show_figures(days, "lr-meta")
    listed = [score.shortlisted for day in days for score, pick in zip(day.scores, day.picked, strict=True) if pick]
    assert 0 < sum(listed) < len(listed)
    assert f"held {sum(listed) / len(listed):.1%} of all picks" in capsys.readouterr().out


def test_a_file_of_one_day_says_why_it_cannot_be_judged():
    with pytest.raises(CopytasterError, match="no day after its first picks"):
        replay(kit.newsroom(days=1), 3)


def test_figures_of_a_case_small_enough_to_check_by_eye():
    picked, scores = np.array([True, False, True, False]), np.array([0.9, 0.8, 0.7, 0.1])
    figures = judge(picked, scores, shortlisted=scores > 0.75)
    assert figures.auc == 0.75
    assert figures.average_precision == pytest.approx((1 + 2 / 3) / 2)
    assert figures.hindsight == pytest.approx((0.8, 2 / 3, 1, 0.75))
    assert figures.shortlist == (0.5, 0.5, 0.5, 0.5)
    assert judge(np.ones(4, bool), scores, picked) is None
