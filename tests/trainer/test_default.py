"""The default model's mechanics, on generated data. Its quality is measured on real picks, in benchmarks/."""

from datetime import timedelta

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.metrics import roc_auc_score

from copytaster.features import Features
from copytaster.messages import Article, Label
from copytaster.settings import Settings
from copytaster.taster import Taster
from tests import kit
from trainer.backtest import backtest, pooled, scratch_archive
from trainer.default_net import LINEAR, SIGNALS, SQUARED_IDF, DefaultNet
from trainer.figures import calibration_error, found_by_reading
from trainer.lessons import Lesson
from trainer.long_memory import count_track_records, fit_linear
from trainer.matrices import tf_idf
from trainer.report import report
from trainer.subject import SubjectFit
from trainer.topics import find_topics
from trainer.training import NOON, Training
from trainer.vocabulary import placed


@pytest.fixture(scope="module")
def changed():
    """A desk that dropped crypto for the drought three days ago, and its last five days judged."""
    settings = Settings()
    with scratch_archive(kit.newsroom(days=12, per_day=150, changed_days=3), settings) as archive:
        training = Training(settings, archive)
        yield training, list(backtest(training, 5))


def test_a_change_of_taste_is_learned_in_a_day_and_moves_the_attention(changed):
    *_, surprise, next_day, _ = changed[1]
    assert surprise.figures.auc < 0.75 < next_day.figures.auc
    attention = np.mean([list(score.attention.values()) for score in next_day.scores], axis=0)
    assert list(next_day.scores[0].attention)[attention.argmax()] == str(surprise.day), "the one that knows"
    assert sum(next_day.scores[0].attention.values()) == pytest.approx(1, abs=1e-3)


def test_the_net_reads_the_vectors_that_the_linear_model_was_fitted_on(changed):
    training, _ = changed
    net, lesson = training.learner.net, training.lessons.of(kit.LAST_DAY)
    idf = net.by_token[:, SQUARED_IDF].sqrt().numpy()
    fitted = tf_idf(placed(net, lesson.inputs), idf) @ (net.by_token[:, LINEAR].numpy() / np.maximum(idf, 1e-9))
    signals = signals_of(net, lesson)
    np.testing.assert_allclose(signals[:, 1] + signals[:, 3], fitted, atol=1e-4)


def test_an_explanation_names_what_the_desk_likes_and_dislikes(changed):
    taster = Taster(changed[0].model_set(1), kit.UTC)
    article = {"id": "a", "title": "Exclusive: Drought costs farms 8m", "website": "buzz.example", "authors": ["New"]}
    explanation = taster.explain(article)
    effects = {(reason.kind, reason.text): reason.effect for reason in explanation.reasons}
    assert effects["word", "drought"] > 0 > effects["website", "buzz.example"]
    assert explanation.score.score == taster.score([article])[0].score
    assert len(explanation.score.attention) == 8


def test_a_reading_budget_sets_the_length_of_the_shortlist():
    settings = Settings(model="lr-meta", reading_budget=30)
    with scratch_archive(kit.newsroom(days=12, per_day=150), settings) as archive:
        lengths = [day.column("shortlisted").sum() for day in backtest(Training(settings, archive), 4)]
    assert np.mean(lengths) == pytest.approx(30, rel=0.3)


def test_the_report_opens_with_its_headline_and_loads_nothing(changed, page, tmp_path):
    training, days = changed
    path, requests = tmp_path / "report.html", []
    path.write_text(report(days, training.lessons.archive, training.settings, "<script>x</script>.csv"))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    read, found = (int(word[:-1]) for word in page.inner_text("h1").split() if word.endswith("%"))
    assert 0 < read < 90 <= found
    assert page.locator("svg").count() == 6
    assert "<script>x</script>.csv" in page.inner_text(".lead")
    assert requests == [path.as_uri()]


def test_odd_days_train_and_give_finite_scores():
    """One pick, none, only picks, no metadata, and then another language."""
    messages = []
    for age, picks in enumerate([3, 6, 1, 3, 0, 6, 1]):
        when = f"{kit.LAST_DAY - timedelta(days=age)}T09:00"
        for n in range(6):
            title = f"央行宣布降准{n}个百分点" if age < 3 else f"Council votes on plan {n}"
            messages.append(Article(id=f"{age}-{n}", title=title, crawled_at=when))
            messages.append(Label(id=f"{age}-{n}", selected=n < picks, decided_at=when))
    with kit.training(messages) as training:
        days = list(backtest(training, 6))
    assert len(days) == 6
    assert all(0 < score.score < 1 for day in days for score in day.scores)
    assert len(pooled(days)[0]) == 3 * 6, "a day of no picks, or only picks, says nothing of the shortlist"


def test_calibration_and_the_reading_curve_on_cases_small_enough_to_check_by_eye():
    picked = np.arange(20) >= 18
    assert calibration_error(picked, np.where(picked, 0.5, 0.1)) == pytest.approx((9 * 0.1 + 0.5) / 10)
    day = np.array([False, True, False, True]), np.array([0.1, 0.9, 0.5, 0.3])
    assert found_by_reading([day], np.array([0, 0.25, 0.5, 0.75])).tolist() == [0, 0.5, 0.5, 1]


def test_topics_put_articles_together_that_share_no_word():
    random, size = np.random.default_rng(0), 1000
    subject = np.arange(600) % 4
    present = (random.random((600, 4 * size)) < 0.05) & (np.arange(4 * size) // size == subject[:, None])
    present[:, 0] = False  # as place 0 always is
    topics = find_topics(sparse.csr_array(present.astype(np.float32)), present.sum(0), torch.device("cpu"))
    alike, strangers = (topics.sums @ topics.sums.T).numpy(), present.astype(int) @ present.T == 0
    same = subject[:, None] == subject
    assert alike[strangers & same].mean() > 0 > alike[strangers & ~same].mean()


@pytest.fixture
def two_subjects():
    """Each article has words of subject a or b, then of c or d. The desk likes a with c, and b with d."""
    random, features = np.random.default_rng(0), Features(token_bits=16)
    firsts, seconds = random.integers(2, size=(2, 1200))
    bodies = [
        " and ".join(" ".join(f"{subject}{n}" for n in random.integers(150, size=15)) for subject in own)
        for own in zip(np.take(["a", "b"], firsts), np.take(["c", "d"], seconds), strict=True)
    ]
    inputs, ones = features.of([Article(id="a", body=body) for body in bodies], [NOON] * 1200), np.ones(1200, "f4")
    lesson = Lesson(np.arange(1200), np.zeros(1200), inputs, firsts == seconds, ones, ones)
    net = DefaultNet(features, 1, 0.8)
    fit_linear(net, lesson[:800], np.zeros(0, int), np.zeros((0, SIGNALS), np.float32))
    return net, lesson[:800], lesson[800:]


def signals_of(net, lesson):
    return net.read(**{name: torch.from_numpy(array) for name, array in lesson.inputs.items()})[0].detach().numpy()


def test_landmarks_learn_a_taste_that_no_weights_on_words_can(two_subjects):
    net, _, unseen = two_subjects
    linear, words = signals_of(net, unseen)[:, :2].T
    assert roc_auc_score(unseen.picked, words) < 0.6 < 0.95 < roc_auc_score(unseen.picked, linear)


def test_the_net_reads_the_subjects_that_the_linear_model_was_fitted_on(two_subjects):
    net, lesson, _ = two_subjects
    words = tf_idf(placed(net, lesson.inputs), idf := net.by_token[:, SQUARED_IDF].sqrt().numpy())
    topics = find_topics(words, np.bincount(words.indices, words.data > 0, words.shape[1]), torch.device("cpu"))
    fit = SubjectFit(net.subject, topics, idf, lesson.picked)
    fit.store(weights := torch.randn(fit.columns.shape[1], generator=torch.Generator().manual_seed(0)))
    np.testing.assert_allclose(signals_of(net, lesson)[:, -3], fit.columns @ weights.numpy(), atol=1e-3)


def test_authors_share_an_article_and_a_source_has_all_of_it():
    team = [f"Member {n}" for n in range(10)]
    articles = [
        Article(id=id, title="Vote", website="a.example", authors=own) for id, own in (("a", ["Solo"]), ("b", team))
    ]
    features = Features(token_bits=10)
    inputs, ones = features.of(articles, [NOON] * 2), np.ones(2, np.float32)
    net = DefaultNet(features, 1, 0.8)
    count_track_records(net, Lesson(np.arange(2), np.zeros(2), inputs, np.array([True, False]), ones, ones))
    (*_, website, _, solo), (*_, member) = net.by_name[inputs["names"][:, :4], 1:].tolist()
    assert website == [2, 1]
    assert solo == pytest.approx([10 * member[0]] * 2)
    assert member[1] == 0
