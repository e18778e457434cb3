import json
import os
import re
import shutil
import uuid

import numpy as np
import pytest
from hypothesis import settings as hypothesis_settings
from playwright.sync_api import sync_playwright
from safetensors.numpy import save_file

from copytaster import broker
from copytaster.settings import Settings
from copytaster.store import Store
from launcher.services import local_services
from tests import kit
from tests.reader import logs

hypothesis_settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

Settings.model_config["env_file"] = None  # a developer's own cluster is never touched
for name in [name for name in os.environ if name.startswith("COPYTASTER_")]:
    del os.environ[name]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"only a GPU test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def services(tmp_path_factory):
    with local_services(tmp_path_factory.mktemp("services")) as running:
        yield running


@pytest.fixture
def settings(services, tmp_path):
    """A desk of its own on the shared services."""
    prefix = f"{uuid.uuid4().hex[:8]}."
    own = Settings(
        **services.settings, topic_prefix=prefix, data_dir=tmp_path / "data", metrics_port=0, model="lr-meta"
    )
    broker.create_topics(own)
    return own


@pytest.fixture(scope="session")
def small_sets():
    """Two quick sets, a day apart."""
    with kit.training(kit.newsroom(days=4), model="lr-meta") as training:
        sets = []
        for number, day in enumerate(list(training.lessons.days)[-2:], 1):
            training.advance(day)
            sets.append(training.model_set(number))
    return sets


@pytest.fixture
def published(settings, small_sets):
    Store(settings).publish(small_sets[0])
    return settings


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


@pytest.fixture(scope="session")
def vectors(tmp_path_factory):
    """A folder like a pretrained model's, with a random vector for each word of the generated texts."""
    folder, texts = tmp_path_factory.mktemp("vectors"), f"{kit.newsroom(days=2)} {logs.TOPICS} {logs.FILLER}"
    words = {word: n for n, word in enumerate(["?", *sorted(set(re.findall(r"\w+", texts)))])}
    model = {"type": "WordPiece", "vocab": words, "unk_token": "?", "continuing_subword_prefix": "##"}
    parts = {"model": model | {"max_input_chars_per_word": 100}, "pre_tokenizer": {"type": "BertPreTokenizer"}}
    (folder / "tokenizer.json").write_text(json.dumps({"version": "1.0", "added_tokens": [], **parts}))
    table = np.random.default_rng(0).normal(size=(len(words), 48)).astype(np.float32)
    save_file({"embeddings.word_embeddings.weight": table}, folder / "model.safetensors")
    return str(folder)
