"""XGBoost's trees as an ONNX graph, so that serving needs no XGBoost."""

import json
from collections import defaultdict
from typing import Any

from onnx import TensorProto, helper

from exporters.graphs import OPSET


def export_trees(booster: bytes) -> bytes:
    """From a booster saved as JSON, whose base score is 0, to a graph from "columns" to the sum of its leaves."""
    learner, own = json.loads(booster)["learner"], defaultdict[str, list[Any]](list)
    for number, tree in enumerate(learner["gradient_booster"]["model"]["trees"]):
        fields = (tree[name] for name in ("left_children", "right_children", "split_indices", "split_conditions"))
        for node, (left, right, column, value) in enumerate(zip(*fields, strict=True)):
            entry = {"nodes_treeids": number, "nodes_nodeids": node, "nodes_featureids": column}
            entry |= {"nodes_modes": "LEAF" if left < 0 else "BRANCH_LT", "nodes_values": float(value)}
            entry |= {"nodes_truenodeids": max(left, 0), "nodes_falsenodeids": max(right, 0)}
            if left < 0:
                entry |= {"target_treeids": number, "target_nodeids": node}
                entry |= {"target_ids": 0, "target_weights": float(value)}
            for name, item in entry.items():
                own[name].append(item)
    trees = helper.make_node("TreeEnsembleRegressor", ["columns"], ["score"], domain="ai.onnx.ml", n_targets=1, **own)  # type: ignore[arg-type]
    width = int(learner["learner_model_param"]["num_feature"])
    columns, score = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, size])
        for name, size in (("columns", width), ("score", 1))
    )
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph([trees], "trees", [columns], [score])
    return helper.make_model(graph, ir_version=10, opset_imports=opsets).SerializeToString()
