"""NRMS on titles, at the size of Microsoft's `recommenders`, beside that library. One core.

python -m benchmarks.nrms TRAIN DEV PYTHON

PYTHON has `recommenders==1.2.1` (without its dependencies), `tensorflow-cpu==2.15.1`, `numpy<2`, pandas,
scikit-learn, pyyaml, tqdm, requests and retrying. Evaluation is timed from the files to the scores.
"""

import argparse
import subprocess
import time
from itertools import islice
from pathlib import Path

from benchmarks.measure import print_turns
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
    parser.add_argument("peer", metavar="python")
    arguments = parser.parse_args()
    settings = read_settings(reader_model="nrms", reader_views="T", reader_refit=False, threads=1, device="cpu")
    training = ReaderTraining(settings, read_log(arguments.train, settings), lives=[False], size=Size(300, 20, 20, 200))
    fitting.MOST_CHECKS = fitting.LEAST_STEPS = 1  # one snapshot, like the peer's; its weights do not bear on the time
    model_set = training.model_set()

    def ours() -> list[float]:
        trainee, clicks, start = training.trainee("nrms"), 0, time.process_time()
        for cases in islice(trainee.batches(training.cases), 10):
            trainee.step(cases)
            clicks += sum(case.clicked.sum() for case in cases)
        trained = clicks / (time.process_time() - start)
        ranker, start = Ranker(model_set), time.process_time()
        scores = list(ranker.replay(read_log(arguments.dev, settings), live=False))
        return [trained, len(scores) / (time.process_time() - start)]

    def theirs() -> list[float]:
        command = [arguments.peer, Path(__file__).with_name("recommenders_nrms.py"), arguments.train, arguments.dev]
        return list(map(float, subprocess.check_output(command, stderr=subprocess.DEVNULL).split()[-2:]))

    turns = [list(zip(ours(), theirs(), strict=True)) for _ in range(3)]
    for name, *pairs in zip(("clicks trained", "impressions evaluated"), *turns, strict=True):
        print_turns(f"{name} per CPU-second", pairs)


if __name__ == "__main__":
    main()
