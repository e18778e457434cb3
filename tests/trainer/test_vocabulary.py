from collections import Counter

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from copytaster.features import Features
from copytaster.messages import Article
from trainer.default_net import DefaultNet
from trainer.lessons import Lesson
from trainer.training import NOON
from trainer.vocabulary import list_tokens, placed

FEATURES = Features(token_bits=10, name_rows=16, context_rows=16, character_rows=8)
BODIES = st.lists(st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=6).map(" ".join), min_size=1, max_size=9)


def lesson_of(bodies):
    count, ones = len(bodies), np.ones(len(bodies), np.float32)
    inputs = FEATURES.of([Article(id="a", body=body) for body in bodies], [NOON] * count)
    return Lesson(np.arange(count), np.zeros(count), inputs, np.arange(count) % 2 == 0, ones, ones)


@given(BODIES, st.integers(1, 40))
def test_the_commonest_tokens_get_the_places_that_there_are(bodies, rows):
    net, lesson = DefaultNet(FEATURES, 1, 0.8), lesson_of(bodies)
    net.by_token = net.by_token[:rows]
    seen, *_ = list_tokens(net, lesson)
    present = lesson.inputs["counts"] > 0
    repeated = [count for _, count in Counter(lesson.inputs["tokens"][present]).most_common() if count > 1]
    assert seen.tolist() == [0, *repeated, *[0] * rows][:rows]
    assert np.bincount(placed(net, lesson.inputs)["tokens"][present], minlength=rows)[1:].tolist() == seen[1:].tolist()


@given(BODIES, BODIES)
def test_a_token_keeps_its_weights_while_it_keeps_a_place(earlier, later):
    net = DefaultNet(FEATURES, 1, 0.8)
    list_tokens(net, lesson_of(earlier))
    net.by_token[1:] = torch.arange(1, len(net.by_token))[:, None]
    before = net.by_token[net.places]
    list_tokens(net, lesson_of(later))
    assert torch.equal(net.by_token[net.places], before * (net.places > 0)[:, None])
