import numpy as np
import torch
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from trainer.attention import Prior, Served, fit_attention
from trainer.fitting import fit_logistic
from trainer.lessons import Lesson
from trainer.nets import Attention


def test_the_logistic_fit_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    x = sparse.random_array((400, 30), density=0.2, format="csr", dtype=np.float32, rng=random)
    picked, weight = x @ random.normal(0, 3, 30) > 1, random.uniform(0.5, 2, 400)
    expected = LogisticRegression(fit_intercept=False, tol=1e-8).fit(x, picked, weight).coef_[0]
    np.testing.assert_allclose(fit_logistic(x, picked, weight, torch.device("cpu")), expected, atol=0.02)
    parted = fit_logistic(x[:, :20], picked, weight, torch.device("cpu"), dense=x[:, 20:].toarray())
    np.testing.assert_allclose(parted, expected, atol=0.02)


def test_speciality_follows_a_model_as_it_ages():
    """Model 10 is right about source 1, and model 11 about source 2."""
    random = np.random.default_rng(0)
    picked, source = random.random(400) < 0.3, random.integers(1, 3, 400)
    right, wrong = np.where(picked, 0.9, 0.1), random.random(400)
    predictions = np.stack([np.where(source == 2, right, wrong), np.where(source == 1, right, wrong), wrong], 1)
    lesson = Lesson(np.arange(400), np.zeros(400), {"names": source[:, None]}, picked, np.ones(400), np.ones(400))
    attention = Attention(rows=3, models=3, alpha=1)
    fit_attention(
        attention,
        [Served(lesson, source[:, None], np.zeros((400, 3, 1)), predictions, [11, 10])],
        [12, 11, 10],
        Prior(1, (1,), 1),
    )
    _, rho = attention(torch.tensor([[1], [2]]), torch.zeros(2, 3, 1), torch.zeros(2, 3))
    assert rho.argmax(1).tolist() == [2, 1]


def shares(picked, predictions, prior):
    """The attention that two models earn on one day."""
    count = len(picked)
    names, dense, ones = np.zeros((count, 1), int), np.zeros((count, 2, 1)), np.ones(count)
    lesson, attention = Lesson(np.arange(count), np.zeros(count), {}, picked, ones, ones), Attention(2, 2, 1)
    fit_attention(attention, [Served(lesson, names, dense, np.stack(predictions, 1), [1, 2])], [1, 2], prior)
    return attention(torch.tensor(names[:1]), torch.zeros(1, 2, 1), torch.zeros(1, 2))[1][0].tolist()


def test_attention_goes_to_the_model_that_ranks_and_not_to_the_one_that_guessed_the_pick_rate():
    random = np.random.default_rng(0)
    merit = random.normal(size=2000)
    picked = random.random(2000) < expit(0.5 * merit - 1)
    predictions = expit(0.5 * merit - 3), np.full(2000, picked.mean())
    without, with_levels = (shares(picked, predictions, Prior(1, (1,), 3, level=level))[0] for level in (0, 1))
    assert without < 0.5 < 0.8 < with_levels


def test_attention_stays_even_until_the_evidence_is_enough():
    picked, prior = np.arange(200) % 2 == 0, Prior(1, (1,), 3, evidence=5)
    predictions = np.stack([np.where(picked, 0.7, 0.3), np.full(200, 0.5)])
    assert shares(picked[:20], predictions[:, :20], prior) == [0.5, 0.5]
    assert shares(picked, predictions, prior)[0] > 0.9
