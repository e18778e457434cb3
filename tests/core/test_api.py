import pytest

import copytaster
from copytaster.runtime import choose_device
from copytaster.shelf import Shelf
from tests import kit


def test_a_set_loads_from_redis_or_a_folder_and_scores_alike(published, small_sets, tmp_path):
    Shelf(tmp_path).add(small_sets[0], b"")
    articles = [{"id": 7, "title": "Crypto rally", "category": "crypto"}, copytaster.Article(id="b", body="Soup")]
    tasters = [
        copytaster.load(redis_url=published.redis_url, topic_prefix=published.topic_prefix),
        copytaster.load(tmp_path),
        copytaster.load(tmp_path / "sets" / small_sets[0].manifest.name),
    ]
    first, *others = (taster.score(articles) for taster in tasters)
    assert others == [first, first]
    assert [score.id for score in first] == ["7", "b"]
    assert 1 > first[0].score > first[1].score > 0
    assert tasters[0].score([]) == []
    with pytest.raises(copytaster.CopytasterError, match="needs a title or a body"):
        tasters[0].score([{"id": "c"}])


def test_a_folder_without_a_set_is_named(tmp_path):
    with pytest.raises(copytaster.CopytasterError, match="holds no model set"):
        copytaster.load(tmp_path)


def test_cuda_is_either_really_there_or_refused_at_the_start(published):
    result = kit.run("score", "--drain", "--device", "cuda", settings=published)
    if choose_device("auto") == "cuda":
        assert "on the cuda" in result.stderr
    else:
        assert "DEVICE is cuda, but" in kit.one_line(result)
