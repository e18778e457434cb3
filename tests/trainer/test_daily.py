"""What a daily model makes of a change of taste, given a long memory that expects every tenth article to be picked."""

import itertools
from datetime import timedelta

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, logit

from copytaster.features import Features
from copytaster.messages import Article, Label
from tests import kit
from trainer.daily import SURPRISE, DailyFit
from trainer.default_net import DAILY, SQUARED_IDF, DefaultNet
from trainer.lessons import Lesson, Lessons
from trainer.surprise import surprises
from trainer.training import NOON
from trainer.vocabulary import list_tokens

FEATURES = Features(token_bits=16, name_rows=16, character_rows=8)
SUBJECTS = ["drought", "budget", "football", "opera", "crypto"]


def inputs_of(bodies):
    return FEATURES.of([Article(id="a", body=body) for body in bodies], [NOON] * len(bodies))


def fitted(bodies, picked):
    """On four days of equal size, oldest first."""
    net, count, ones = DefaultNet(FEATURES, 1, 0.8), len(bodies), np.ones(len(bodies), np.float32)
    lesson = Lesson(np.arange(count), np.arange(count) * 4 // count, inputs_of(bodies), picked, ones, ones)
    net.by_token[:, SQUARED_IDF] = torch.from_numpy(list_tokens(net, lesson)[0] > 0)
    fit = DailyFit(net, lesson, ones * np.float32(logit(0.1)))
    fit.store(0)
    return net, fit


def predicted(net, *bodies):
    _, recent = net.read(**{name: torch.from_numpy(array) for name, array in inputs_of(bodies).items()})
    return (net.daily[0] * logit(0.1) + net.daily[1] + recent).sigmoid()[:, 0].tolist()


@pytest.fixture
def calm():
    return np.tile(SUBJECTS, 160), np.arange(800) // 5 % 10 == 0


def test_calm_days_give_no_feature_a_weight(calm):
    net, _ = fitted(*calm)
    assert not net.by_token[:, DAILY].any()
    assert predicted(net, *SUBJECTS) == pytest.approx([0.1] * 5, abs=0.01)


def test_the_days_before_a_change_do_not_dilute_it(calm):
    bodies, picked = calm
    net, fit = fitted(bodies, picked | (bodies == "drought") & (np.arange(800) >= 600))
    drought, *others = predicted(net, *SUBJECTS)
    assert drought > 0.95, "and not the third of its articles that the four days picked"
    assert others == pytest.approx([0.1] * 4, abs=0.02)
    keys, logits = fit.rehearse()
    assert keys.tolist() == list(range(600, 800))
    assert (expit(logits) > 0.9).tolist() == (bodies[600:] == "drought").tolist()


def test_a_word_that_only_keeps_a_change_company_gets_no_weight(calm):
    bodies, picked = calm
    company = np.isin(bodies, ["drought", "budget"]) & (np.arange(800) // 5 % 2 == 0)
    net, _ = fitted(np.char.add(bodies, np.where(company, " farm", "")), picked | (bodies == "drought"))
    assert predicted(net, "farm") == predicted(net, "opera")


def surprise_of(picked, due, ages, weight=1.0):
    each = np.ones(len(picked))
    errors, onset = surprises(sparse.csc_array(each[:, None]), np.array(picked), due * each, weight * each, ages)
    return errors[0], onset[0]


@given(st.integers(0, 3), st.booleans(), st.integers(12, 40))
def test_the_day_of_a_change_is_found_whichever_way_it_goes(age, liked, pairs):
    ages = np.repeat(np.arange(4), 2 * pairs)
    errors, onset = surprise_of(np.where(ages <= age, liked, np.arange(len(ages)) % 2), 0.5, ages)
    assert errors > SURPRISE
    assert onset == age


@given(st.lists(st.booleans(), min_size=1, max_size=2), st.floats(0, 1), st.floats(0.01, 64))
def test_two_articles_are_never_a_surprise_however_many_they_stand_for(picked, due, weight):
    assert surprise_of(picked, due, np.zeros(len(picked), int), weight)[0] < SURPRISE


def test_a_late_label_refits_the_daily_models_that_learned_its_day_across_holidays():
    days = [kit.LAST_DAY - timedelta(days=age) for age in (21, 20, 15, 10, 2, 1, 0)]
    messages = []
    for day, n in itertools.product(days, range(8)):
        messages.append(Article(id=f"{day}-{n}", title=f"Council votes on plan {n}", crawled_at=f"{day}T09:00"))
        messages.append(Label(id=f"{day}-{n}", selected=n < 2, decided_at=f"{day}T10:00"))
    with kit.training(messages) as training:
        training.advance(kit.LAST_DAY)
        before, archive = training.learner.net.daily.clone(), training.lessons.archive
        archive.take([(Label(id=f"{days[1]}-7", selected=True, decided_at=f"{kit.LAST_DAY}T10:00"), 1.8e9)])
        archive.settle()
        training.lessons = Lessons(archive, training.learner.features)
        training.advance(kit.LAST_DAY)
    refitted = (training.learner.net.daily != before).any(0).tolist()
    assert refitted == [False, False, True, True, True, True, False], "newest first"
