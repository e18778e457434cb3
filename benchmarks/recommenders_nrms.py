"""Microsoft's NRMS on a log, for benchmarks.nrms. It runs in an environment of its own, with TensorFlow 2.15.

python recommenders_nrms.py TRAIN DEV
"""

import pickle
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tensorflow as tf
from recommenders.models.newsrec.io.mind_iterator import MINDIterator
from recommenders.models.newsrec.models.nrms import NRMSModel
from recommenders.models.newsrec.newsrec_utils import prepare_hparams, word_tokenize

STEPS = 8

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
train, dev = map(Path, sys.argv[1:])
titles = [line.split("\t")[3] for log in (train, dev) for line in (log / "news.tsv").read_text().split("\n") if line]
words = {word: n for n, word in enumerate({word for title in titles for word in word_tokenize(title)}, 1)}
with tempfile.TemporaryDirectory() as folder:
    # Its only way in for a vocabulary is a pickle. Random vectors cost what GloVe's do.
    Path(folder, "words").write_bytes(pickle.dumps(words))
    Path(folder, "users").write_bytes(pickle.dumps({}))
    np.save(f"{folder}/vectors.npy", np.random.default_rng(0).normal(0, 0.1, (len(words) + 1, 300)))
    files = {"wordDict_file": f"{folder}/words", "userDict_file": f"{folder}/users"}
    size = {"word_emb_dim": 300, "head_num": 20, "head_dim": 20, "attention_hidden_dim": 200, "title_size": 30}
    recipe = {"his_size": 50, "npratio": 4, "dropout": 0.2, "batch_size": 32, "learning_rate": 1e-4}
    kind = {"model_type": "nrms", "data_format": "news", "loss": "cross_entropy_loss", "support_quick_scoring": True}
    options = prepare_hparams(
        None, wordEmb_file=f"{folder}/vectors.npy", metrics=["group_auc"], **files, **size, **recipe, **kind
    )
    random.seed(0)
    model = NRMSModel(options, MINDIterator, seed=0)
batches = model.train_iterator.load_data_from_file(str(train / "news.tsv"), str(train / "behaviors.tsv"))
model.train(next(batches))
start = time.process_time()
for _ in range(STEPS):
    model.train(next(batches))
trained = time.process_time()
judged = model.run_fast_eval(str(dev / "news.tsv"), str(dev / "behaviors.tsv"))[0]
print(32 * STEPS / (trained - start), len(judged) / (time.process_time() - trained))
