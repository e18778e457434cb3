import html
import re
import unicodedata
from datetime import datetime

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from copytaster.features import Features, join, take
from copytaster.messages import Article
from copytaster.text import plain
from copytaster.tokens import MARKS, SPACES, UNSPACED, count_runs

FEATURES = Features(token_bits=20)
TEXT = st.text(st.sampled_from("ab É<&;é-\n中文😀") | st.characters(codec="utf-8", max_codepoint=0x2FFFF), max_size=40)
WORDS = st.lists(
    st.sampled_from(["café", "3 < 5", "R&D", "Ångström", "한국", "央行", '"news"', "a<b and c>d"]), min_size=1
)


def features(*texts):
    articles = [Article.model_construct(id="a", title=text, body=text, authors=[text]) for text in texts]
    return FEATURES.of(articles, [datetime(2026, 1, 1)] * len(texts))


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[name], other[name]) for name in one)


@given(TEXT)
def test_the_counts_are_those_of_a_plain_tokenizer(text):
    tokens = re.findall(f"[^{SPACES}{MARKS}{UNSPACED}]+|[{MARKS}{UNSPACED}]", text.lower())
    runs = [*tokens, *zip(tokens, tokens[1:], strict=False)]  # noqa: RUF007
    runs += [
        run
        for run in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if re.fullmatch(f"[{MARKS}{UNSPACED}]+", "".join(run))
    ]
    counts = count_runs([text], [False], 28)["counts"]
    assert sorted(np.exp(counts[counts > 0] - 1).round()) == sorted(runs.count(run) for run in set(runs))


@given(st.lists(TEXT, min_size=1, max_size=70))
def test_features_do_not_depend_on_the_batch(texts):
    together = features(*texts)
    assert same(together, join([features(text) for text in texts]))
    assert same(take(together, np.array([len(texts) - 1, 0])), features(texts[-1], texts[0]))


@given(WORDS)
def test_html_and_decomposed_text_give_the_features_of_plain_text(words):
    marked = "".join(f'<p class="x"><b>{html.escape(word)}</b></p>\n' for word in words)
    for form in (marked + "<script>var a</script>", html.escape(marked), unicodedata.normalize("NFD", " ".join(words))):
        assert same(features(form), features(" ".join(words)))


def test_text_is_not_taken_for_markup_nor_markup_for_text():
    forms = ["3 < 5", "a<b and c>d", "R&D ?x=1&copy=2", "<b>News</b>", "&amp;quot;"]
    assert [plain(form) for form in forms] == ["3 < 5", "a<b and c>d", "R&D ?x=1&copy=2", "News", '"']


def test_no_articles_give_no_rows():
    assert {len(array) for array in features().values()} == {0}


def test_letter_case_changes_no_token():
    texts = ["Élan in İzmir: ΟΔΟΣ Москва", "élan IN izmir: οδος МОСКВА"]
    assert same(*(count_runs([text], [True], 20) for text in texts))
