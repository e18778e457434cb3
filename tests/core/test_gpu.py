import numpy as np
import pytest

from copytaster.features import BATCH
from copytaster.gpu import CHUNKS, BoundSession
from copytaster.messages import Article
from copytaster.runtime import Session, choose_device
from copytaster.taster import Taster
from tests import kit
from trainer.lessons import features_of

needs_gpu = pytest.mark.skipif(choose_device("auto") != "cuda", reason="needs a GPU")


def trained(model, device):
    with kit.training(kit.newsroom(days=2, per_day=70), model=model, attention_days=2, device=device) as training:
        training.advance(kit.LAST_DAY)
        assert training.learner.device.type == device
        return training.model_set(1), training.lessons.archive.articles(kit.LAST_DAY)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, needs_gpu])])
def test_padding_to_bound_shapes_changes_no_score(device):
    model_set, articles = trained("default", "cpu")
    graph, features = model_set.graphs["float"], model_set.manifest.features
    bound, plain = BoundSession(graph, features_of(features, articles[:1]), device), Session(graph)
    text = "".join(map(chr, np.random.default_rng(0).integers(0x4E00, 0x9FFF, features.text_limit)))
    longest = [Article(id="long", title=text, crawled_at=articles[0].crawled_at)] * BATCH
    assert CHUNKS[-2] < len(features_of(features, longest)["owners"]) <= CHUNKS[-1]
    for batch in (articles[:BATCH], articles[:9], articles[:8], articles[:1], longest):
        inputs = features_of(features, batch)
        for got, wanted in zip(bound.run(inputs), plain.run(inputs), strict=True):
            np.testing.assert_allclose(got, wanted, atol=1e-4)


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("model", ["default", "paper"])
def test_a_set_trained_on_cuda_scores_there_as_on_the_cpu(model):
    model_set, articles = trained(model, "cuda")
    on_gpu, on_cpu = ([s.score for s in Taster(model_set, kit.UTC, own).score(articles)] for own in ("cuda", "cpu"))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.01)
