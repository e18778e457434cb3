"""The tuned CPU path of `paper` against K plain ONNX exports, on one core, and what int8 costs in AUC.

python -m benchmarks.int8 FILE [--timezone TZ] [--last-days N]
"""

import time
import warnings
from collections.abc import Callable
from datetime import timedelta

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn

from benchmarks.replay import command_line
from copytaster.features import Inputs
from copytaster.files import Source, read_messages
from copytaster.runtime import Session
from copytaster.settings import read_settings
from trainer.backtest import judged_days, scratch_archive
from trainer.nets import PaperNet
from trainer.training import Training


class OneNet(nn.Module):
    """One day's wide & deep net, as anyone would export it."""

    def __init__(self, net: PaperNet, age: int) -> None:
        super().__init__()
        assert net.wide
        self.cnn = net.cnns[age]
        self.names = nn.Embedding.from_pretrained(net.wide.names[:, age, None].detach().clone())
        self.deep, self.bias = net.wide.dense[age].item(), net.wide.bias[age].item()

    def forward(self, characters: Tensor, names: Tensor) -> Tensor:
        return (self.names(names).sum(1) + self.deep * self.cnn(characters).sigmoid() + self.bias).sigmoid()


def plain_exports(net: PaperNet, example: Inputs) -> list[bytes]:
    graphs = []
    for age in range(len(net.cnns)):
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                OneNet(net, age).cpu().eval(),
                kwargs={name: torch.from_numpy(array) for name, array in example.items()},
                dynamic_shapes={name: {0: torch.export.Dim.DYNAMIC} for name in example},
                verbose=False,
            )
        assert program
        graphs.append(program.model_proto.SerializeToString())
    return graphs


def best_rate(run: Callable[[Inputs], object], inputs: Inputs) -> float:
    """Articles per CPU-second, at whichever batch size suits the contestant best."""
    rates = []
    for size in (8, 16, 32, 64, 128) * 2:
        batches = [{name: array[at : at + size] for name, array in inputs.items()} for at in range(0, 512, size)]
        start = time.process_time()
        for batch in batches:
            run(batch)
        rates.append(sum(len(batch["names"]) for batch in batches) / (time.process_time() - start))
    return max(rates)


def main() -> None:
    arguments = command_line(__doc__, last_days=7)
    settings = read_settings(model="paper", timezone=arguments.timezone)
    with scratch_archive(read_messages(Source(arguments.file), settings), settings) as archive:
        days, training = judged_days(archive, arguments.last_days), Training(settings, archive)
        training.advance(days[0] - timedelta(days=1))
        sessions = {precision: Session(graph) for precision, graph in training.model_set(1).graphs.items()}
        unseen = training.lessons.replay(days[-1], days=(days[-1] - days[0]).days + 1)
    net = training.learner.net
    assert isinstance(net, PaperNet)
    plain = [Session(graph) for graph in plain_exports(net, unseen[:4].inputs)]
    peer = best_rate(lambda batch: [session.run(batch) for session in plain], unseen.inputs)
    print(f"{len(plain)} plain exports  {peer:7,.0f} articles per CPU-second")
    for precision, session in sessions.items():
        scores = np.concatenate([session.run(unseen[at : at + 64].inputs)[0] for at in range(0, len(unseen), 64)])
        rate, auc = best_rate(session.run, unseen.inputs), roc_auc_score(unseen.picked, scores)
        print(f"one {precision:5} graph  {rate:7,.0f}  {rate / peer:.2f}×  AUC {auc:.4f}")


if __name__ == "__main__":
    main()
