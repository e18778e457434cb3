import re
from datetime import datetime

import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import TfidfTransformer
from torch.nn.functional import normalize

from copytaster.errors import CopytasterError
from copytaster.messages import Article
from copytaster.reader.figures import judge, ranks, teaches
from copytaster.reader.logs import read_log
from copytaster.reader.ranker import Ranker
from copytaster.reader.views import Views
from copytaster.reader.wording import match, wording_of, wording_table
from copytaster.settings import Settings
from tests import kit
from tests.reader.logs import write_log
from trainer.reader.cases import auc
from trainer.reader.fitting import best_snapshots, predict
from trainer.reader.nets import MEMORY, Net, Size
from trainer.reader.pretrained import Pretrained, file_of
from trainer.reader.training import ReaderTraining
from trainer.reader.vectors import WordVectors

SMALL, LATER = Size(32, 2, 16, 16), datetime(2019, 11, 14)


def training(folder, vectors, **options):
    settings = Settings(reader_vectors=vectors, threads=1, **{f"reader_{k}": v for k, v in options.items()})
    return ReaderTraining(settings, read_log(folder, settings), size=SMALL)


@pytest.mark.parametrize("view", "TABCSFE")
def test_each_view_is_learned_where_it_alone_carries_the_signal(tmp_path, vectors, view):
    def held_out_auc(views):
        own = training(tmp_path, vectors, views=views)
        cases, cut = own.cases[0], len(own.cases[0]) // 2
        best = best_snapshots(own.trainee("nrms"), [cases[:cut]], cases[cut:])[0]
        return auc(cases[cut:], predict(best, own.material, [case.offer for case in cases[cut:]]))

    write_log(tmp_path, view, visits=100 if view == "F" else 60, articles=800, readers=400, shown=12)
    other = "A" if view == "T" else "T"
    assert held_out_auc(other + view) > 0.75 > 0.65 > held_out_auc(other)


@pytest.mark.parametrize(("kind", "recurrence"), [("nrms", "gru"), ("lstur", "gru"), ("lstur", "lstm")])
def test_more_padding_changes_no_score_and_no_history_is_finite(kind, recurrence):
    torch.manual_seed(0)
    net, words = Net(kind, "TF", SMALL, recurrence).eval(), torch.randn(9, SMALL.word)
    for weights in net.parameters():
        weights.data.normal_(0, 0.3)
    titles, history = torch.tensor([[1, 2, 3], [4, 0, 0], [0, 0, 0], [5, 6, 0]]), torch.tensor([[1, 3], [0, 0]])
    rest = torch.tensor([0, 0, 1, 1]), torch.rand(4, 5), torch.rand(4), torch.randn(2, MEMORY)

    def scores(padding):
        articles = net.articles(words, {"title": torch.nn.functional.pad(titles, (0, padding))})
        return net(articles, torch.nn.functional.pad(history, (0, padding)), articles, *rest)

    assert scores(0).isfinite().all()
    torch.testing.assert_close(scores(30), scores(0))


@pytest.fixture(scope="module")
def ranker(tmp_path_factory, vectors):
    folder = write_log(tmp_path_factory.mktemp("log"))
    return Ranker(training(folder, vectors, views="TCF", recurrence="lstm", blend="ranks").model_set())


def test_batches_agree_with_one_at_a_time_and_a_second_file_is_encoded_anew(ranker, tmp_path, monkeypatch):
    def scores(log):
        return np.concatenate([own for _, own in sorted(ranker.replay(log, live=True))])

    log = read_log(write_log(tmp_path, visits=70, start=LATER), Settings())
    together = scores(log)
    retitled = [Article(id=own.id, title="opera", category=own.category) for own in log.articles]
    assert not np.allclose(scores(log._replace(articles=retitled)), together, atol=0.1)
    monkeypatch.setattr("copytaster.reader.ranker.OFFERS_AT_ONCE", 1)
    monkeypatch.setattr("copytaster.reader.ranker.TOKENS_AT_ONCE", 1)
    np.testing.assert_allclose(scores(log)[:, 1:], together[:, 1:], atol=1e-4)


def test_what_training_counted_is_not_used_on_a_file_that_begins_earlier(ranker, tmp_path):
    log = read_log(write_log(tmp_path), Settings())
    first = dict(ranker.replay(log._replace(visits=log.visits[:1]), live=True))[0]
    ranker._audiences = dict.fromkeys(ranker._audiences)
    np.testing.assert_allclose(dict(ranker.replay(log, live=True))[0][:, 1:], first[:, 1:], atol=1e-4)


def test_a_log_with_one_click_in_each_impression_gets_no_exposure_features(tmp_path, vectors):
    path = write_log(tmp_path) / "behaviors.tsv"
    assert training(tmp_path, vectors).exposure
    path.write_text("".join(re.findall(r"(?m)^[^-\n]*(?:-0[^-\n]*)*-1[^-\n]*(?:-0[^-\n]*)*\n", path.read_text())))
    assert not training(tmp_path, vectors).exposure
    assert training(tmp_path, vectors, exposure=True).exposure
    with pytest.raises(CopytasterError, match="no article has any of the views F"):
        training(tmp_path, vectors, views="F")


def test_train_evaluate_and_predict_with_the_default_pretrained_model(tmp_path):
    train, dev, model = write_log(tmp_path / "train"), write_log(tmp_path / "dev", start=LATER, seed=1), tmp_path / "m"
    trained = kit.run("reader", "train", train, "--out", model, "--model", "lstur", "--views", "t", "--refit", "no")
    assert trained.returncode == 0, trained.stderr
    assert float(re.search(r"lstur +(\S+)", kit.run("reader", "evaluate", model, dev).stdout)[1]) > 0.95
    kit.run("reader", "predict", model, dev, "--out", tmp_path / "labelled.txt", check=True)
    (dev / "behaviors.tsv").write_text(re.sub(r"-[01]\b", "", (dev / "behaviors.tsv").read_text()))
    kit.run("reader", "predict", model, dev, "--out", tmp_path / "prediction.txt", check=True)
    assert (text := (tmp_path / "prediction.txt").read_text()) == (tmp_path / "labelled.txt").read_text()
    assert [line.partition(" ")[0] for line in text.splitlines()] == [str(n) for n in range(1, 401)]
    assert all(re.fullmatch(r"\d+ \[(\d,){7}\d\]", line) for line in text.splitlines())
    assert ranks(np.array([0.1, 0.9, 0.5])).tolist() == [3, 1, 2]
    assert "predict` needs no labels" in kit.one_line(kit.run("reader", "evaluate", model, dev))


def test_a_model_needs_no_view_that_is_text(tmp_path, vectors):
    log = read_log(write_log(tmp_path, "C"), Settings())
    ranker = Ranker(training(tmp_path, vectors, views="C", model="nrms", refit=False).model_set())
    scores = dict(ranker.replay(log, live=False))
    judged = [(own.clicked, scores[n][:, 0]) for n, own in enumerate(log.visits) if teaches(own.clicked)]
    assert judge(*zip(*judged, strict=True)).auc > 0.9


def test_the_match_is_the_mean_cosine_of_tf_idf_beyond_the_usual():
    titles = np.zeros((5, 48), np.int32)
    titles[:, :3] = [[1, 2, 3], [1, 4, 0], [1, 5, 6], [2, 7, 0], [0, 0, 0]]
    wording = wording_of({"title": titles}, wording_table({"title": titles}))
    vectors = TfidfTransformer().fit_transform((titles[:, :, None] == np.arange(1, 8)).any(1)).toarray()
    expected = vectors[2:] @ (vectors[:2] - vectors.mean(0)).sum(0) / (2 + 2)
    np.testing.assert_allclose(match(wording[2:], wording[:2]), expected, atol=1e-6)
    assert match(wording, wording[:0]).tolist() == [0] * 5


def test_the_default_model_reads_meaning_and_its_word_vectors_keep_it():
    texts = ["The central bank raises interest rates", "O banco central aumenta os juros", "A late goal wins the cup"]
    source = Settings().reader_vectors
    model, viewer = Pretrained(source, torch.device("cpu")), Views(file_of(source, "tokenizer.json").read_bytes(), "T")
    views = viewer.of([Article(id="1", title=text) for text in texts])
    rows = [torch.from_numpy(row[row > 0]).long() for row in views["title"]]
    whole = normalize(torch.cat([model.text_vectors(row[None] - 1, viewer.ends()) for row in rows]))
    assert whole[0] @ whole[1] > 0.8 > 0.2 > whole[0] @ whole[2]
    words = WordVectors(model, viewer.ends(), views, 16)
    summed = normalize(torch.stack([words(row).sum(0) for row in rows]))
    assert summed[0] @ summed[1] > 0 > summed[0] @ summed[2]
