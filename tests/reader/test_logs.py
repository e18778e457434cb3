import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score, roc_auc_score

from copytaster.errors import CopytasterError
from copytaster.reader.audience import Audience
from copytaster.reader.figures import judge, ranks
from copytaster.reader.logs import read_log
from copytaster.reader.tally import Tally
from copytaster.reader.views import BODY_WORDS, opening, summary
from copytaster.settings import Settings
from tests.reader.logs import write_log

NEWS = 'N1\tnews\tus\t"An open quote\t\turl\t[]\t[]\nN2\t\t\tNA\tAn abstract\t\t[{"Label": "Oslo"}]\t\nN3\t\t\tShort\n'
VISIT = "1\tU1\t11/14/2019 3:54:46 PM\tN3\tN1-1 N2-0\n"


def read(folder, behaviors=VISIT, news=NEWS):
    (folder / "news.tsv").write_text(news)
    (folder / "behaviors.tsv").write_bytes(behaviors.encode())
    return read_log(folder, Settings())


def test_quotes_empty_cells_and_na_lose_no_row_and_a_resaved_file_reads_the_same(tmp_path):
    log = read(tmp_path)
    assert [(a.title, a.entities) for a in log.articles] == [('"An open quote', []), ("NA", ["Oslo"]), ("Short", [])]
    resaved = "\ufeff" + VISIT.replace("11/14/2019 3:54:46 PM", "2019-11-14 15:54:46").replace("\n", "\r\n\t\t\r\n")
    assert repr(read(tmp_path, resaved)) == repr(log)
    assert repr(read(tmp_path, '"' + VISIT.strip().replace("\t", '"\t"') + '"')) == repr(log)
    assert read(tmp_path, VISIT.replace("-1", "").replace("-0", "")).visits[0].clicked is None


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("N2-0", "N9-0", "'N9' is not in news.tsv"),
        ("N2-0", "N2-2", "'N2-2' is neither"),
        ("U1", "", "lacks its id, its user"),
        ("\tN3", "", "4 columns"),
        ("11/14/2019 3:54:46 PM", "soon", "'soon' is not a date"),
        ("11/14/2019 3:54:46 PM", "11/12/2019 15:54", "day first or month first"),
    ],
)
def test_a_bad_row_is_named(tmp_path, old, new, cause):
    with pytest.raises(CopytasterError, match=f"behaviors.tsv, line 2: .*{cause}"):
        read(tmp_path, VISIT + VISIT.replace(old, new))


@given(st.lists(st.lists(st.booleans(), max_size=20), min_size=1, max_size=5), st.integers(0, 99))
def test_the_figures_are_minds(impressions, seed):
    clicked = [np.array([True, False, *own]) for own in impressions]
    scores = [np.random.default_rng(seed).random(len(own)) for own in clicked]
    expected = [
        (roc_auc_score(y, s), (y / ranks(s)).sum() / y.sum(), *(ndcg_score([y], [s], k=k) for k in (5, 10)))
        for y, s in zip(clicked, scores, strict=True)
    ]
    np.testing.assert_allclose(judge(clicked, scores), np.mean(expected, 0))


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(0, 10**6)), min_size=1, max_size=20), st.randoms())
def test_the_tally_does_not_depend_on_the_order_of_events(events, chance):
    def popularity(events):
        rows = (tally := Tally()).rows("abc")
        for row, time in events:
            tally.clicked(np.array([row]), time, 1.7e9 + time, [0])
            tally.shown(rows, 1.7e9 + time)
        return tally.popularity(rows, rows, 1.7e9 + 10**6, 0)

    np.testing.assert_allclose(popularity(chance.sample(events, len(events))), popularity(events), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("live", [False, True])
def test_only_strictly_earlier_events_count_and_only_a_live_audience_sees_labels(tmp_path, live):
    def offers(visits):
        replayed = dict(Audience(live, exposure=True).replay(log._replace(visits=visits)))
        return [(replayed[n].history.tolist(), replayed[n].popularity.tolist()) for n in range(61)]

    def flipped(visits):
        return [visit._replace(clicked=~visit.clicked) for visit in visits]

    log = read_log(write_log(tmp_path, visits=100, articles=40, readers=5), Settings())
    visits = [visit._replace(time=visit.time // 120 * 120) for visit in log.visits]  # in pairs, of one moment each
    assert offers(visits[:62]) == offers(visits) == offers(visits[:60] + flipped(visits[60:]))
    assert (offers(flipped(visits)) == offers(visits)) != live


def test_a_summary_keeps_the_sentences_on_the_subject_in_order_and_is_cut():
    text = " ".join(f"Reservoir levels dropped {n}. Cats nap{n} lots{n} here{n}." for n in range(200))
    assert summary(text) == " ".join(f"Reservoir levels dropped {n}." for n in range(BODY_WORDS // 4))
    assert (opening("a b  c", 2), opening("央行宣布降准", 2), summary("")) == ("a b", "央行宣布", "")
