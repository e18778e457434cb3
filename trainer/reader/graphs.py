"""The reader models as ONNX graphs, each held against the model that it came from."""

from collections.abc import Sequence

import numpy as np
import torch
import xgboost
from torch import nn

from copytaster.errors import CopytasterError
from copytaster.features import Array, Inputs
from copytaster.reader.ranker import Encoded, known_readers, matches, pack, rank_inputs
from copytaster.reader.views import TOKENS, batch
from copytaster.runtime import Session
from exporters.graphs import check, export
from exporters.trees import export_trees
from trainer.reader.cases import Case
from trainer.reader.fitting import Material, Snapshot
from trainer.reader.nets import MEMORY, ArticleGraph, RankGraph
from trainer.reader.trees import table

SIZES = (7, 1, 2, 64)


def graphs_of(
    snapshots: Sequence[Snapshot],
    booster: xgboost.Booster | None,
    material: Material,
    cases: Sequence[Case],
    encoded: Encoded,
) -> dict[str, bytes]:
    """The readers' long-term vectors stay outside the graphs, so that one can be erased."""
    articles = ArticleGraph(material.vectors, [snapshot.net for snapshot in snapshots]).cpu().eval()
    count = len(encoded.plain)
    batches = [batch(material.views, np.arange(size) % count) for size in SIZES]
    parts = {"articles": _checked("articles", articles, batches, ["vectors", "plain"], list(TOKENS))}
    known = slice(None if any(snapshot.net.kind == "lstur" for snapshot in snapshots) else 1)
    long_terms = np.zeros((len(material.readers[known]), len(snapshots), MEMORY), np.float32)
    for number, snapshot in enumerate(snapshots):
        long_terms[:, number] = snapshot.long_terms[known].cpu().numpy()
    parts["readers.npz"] = pack({"keys": material.readers[known], "vectors": long_terms})
    if snapshots:
        batches = []
        for offers in ([case.offer for case in (*cases[-size:-1], cases[0])] for size in SIZES):
            inputs = rank_inputs(offers, matches(offers, material.wording))
            inputs["read"] = np.append(inputs["read"], 0)  # a length of 1 would be traced as a constant
            inputs |= {name: _run(articles, batch(material.views, inputs[name]))[0] for name in ("read", "offered")}
            batches.append(inputs | {"long_terms": long_terms[known_readers(material.readers[known], offers)]})
        nets = RankGraph([snapshot.net for snapshot in snapshots])
        parts["nets"] = _checked("nets", nets, batches, ["scores"], ["history"])
    if booster:
        parts["trees"], columns = export_trees(bytes(booster.save_raw("json"))), table(cases[-200:], encoded)
        _check("trees", parts["trees"], [({"columns": columns}, [booster.inplace_predict(columns)[:, None]])])
    return parts


@torch.no_grad()
def _run(module: nn.Module, inputs: Inputs) -> list[Array]:
    return [output.numpy() for output in module(**{name: torch.from_numpy(array) for name, array in inputs.items()})]


def _checked(name: str, module: nn.Module, batches: list[Inputs], outputs: list[str], ragged: list[str]) -> bytes:
    graph = export(module, batches[0], outputs, ragged)
    _check(name, graph, [(inputs, _run(module, inputs)) for inputs in batches])
    return graph


def _check(name: str, graph: bytes, cases: list[tuple[Inputs, list[Array]]]) -> None:
    try:
        check(Session(graph), cases)
    except CopytasterError as fault:
        raise CopytasterError(f"the reader model was not published, because of its {name}: {fault}") from None
