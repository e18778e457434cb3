"""NRMS on titles, at the size of Microsoft's `recommenders`, beside that library. One core.

python -m benchmarks.nrms TRAIN DEV [--peer PYTHON]

PYTHON has `recommenders==1.2.1` (without its dependencies), `tensorflow-cpu==2.15.1`, `numpy<2`, pandas,
scikit-learn, pyyaml, tqdm, requests and retrying. Evaluation is timed from the files to the scores.
"""

import argparse
import subprocess
import time
from itertools import islice
from pathlib import Path

from copytaster.reader.logs import read_log
from copytaster.reader.ranker import Ranker
from copytaster.settings import read_settings
from trainer.reader import fitting
from trainer.reader.nets import Size
from trainer.reader.training import ReaderTraining


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("dev", type=Path)
    parser.add_argument("--peer", metavar="PYTHON")
    arguments = parser.parse_args()
    settings = read_settings(reader_model="nrms", reader_views="T", reader_refit=False, threads=1, device="cpu")
    training = ReaderTraining(settings, read_log(arguments.train, settings), lives=[False], size=Size(300, 20, 20, 200))
    trainee, clicks, start = training.trainee("nrms"), 0, time.process_time()
    for cases in islice(trainee.batches(training.cases), 10):
        trainee.step(cases)
        clicks += sum(case.clicked.sum() for case in cases)
    own = [clicks / (time.process_time() - start)]
    fitting.MOST_CHECKS = fitting.LEAST_STEPS = 1  # one snapshot, like the peer's; its weights do not bear on the time
    ranker, start = Ranker(training.model_set()), time.process_time()
    own.append(len(list(ranker.replay(read_log(arguments.dev, settings), live=False))) / (time.process_time() - start))
    peer = [float("nan")] * 2
    if arguments.peer:
        command = [arguments.peer, Path(__file__).with_name("recommenders_nrms.py"), arguments.train, arguments.dev]
        peer = list(map(float, subprocess.check_output(command, stderr=subprocess.DEVNULL).split()[-2:]))
    for name, ours, theirs in zip(("clicks trained", "impressions evaluated"), own, peer, strict=True):
        print(f"{name} per CPU-second: {ours:.0f}, against {theirs:.0f}: {ours / theirs:.1f} times")


if __name__ == "__main__":
    main()
