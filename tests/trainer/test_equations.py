"""Eqs. 1 to 7, worked through in plain NumPy from the paper's own notation."""

import numpy as np
import torch
from torch import nn

from copytaster.runtime import Session
from exporters.graphs import export
from trainer.nets import PAPER_KERNELS, CharCNN, PaperNet

CHARACTERS, NAMES, K, ALPHA = 6, 5, 3, 0.8


def sigma(z):
    return 1 / (1 + np.exp(-z))


def o_deep(w, text):
    D = w["embedding.weight"][text].T
    x = []
    for layer in range(2):
        for kernel, b in zip(w[f"convolutions.{layer}.weight"], w[f"convolutions.{layer}.bias"], strict=True):
            width = kernel.shape[1]
            m = [np.tanh((D[:, i : i + width] * kernel).sum() + b) for i in range(len(text) - width + 1)]  # Eq. 1
            x.append(max(m))  # Eq. 2
    x = np.array(x)
    eta = sigma(w["gate.weight"] @ x + w["gate.bias"])  # Eq. 3
    x = eta * np.maximum(w["transform.weight"] @ x + w["transform.bias"], 0) + (1 - eta) * x
    return sigma(w["output.weight"] @ x + w["output.bias"])


def by_hand(weights, text, names, models):
    def linear(part, t, o):
        return np.append(weights[f"{part}.names"][1:, t], weights[f"{part}.dense"][t]) @ o + weights[f"{part}.bias"][t]

    predictions, relevance = [], []
    for t in range(models):
        cnn = {name.removeprefix(f"cnns.{t}."): value for name, value in weights.items()}
        o = np.append([name in names for name in range(1, NAMES)], o_deep(cnn, text))  # Eq. 4
        predictions.append(sigma(linear("wide", t, o)))  # Eq. 5
        speciality, timeliness = linear("attention.speciality", t, o), linear("attention.timeliness", t, o)
        relevance.append(np.exp(ALPHA * speciality + (1 - ALPHA) * timeliness))
    rho = np.array(relevance) / sum(relevance)  # Eq. 6
    return rho @ predictions, rho  # Eq. 7


def tiny_net():
    torch.manual_seed(1)
    net = PaperNet(CHARACTERS, NAMES, K, ALPHA, text=False, meta=True)
    net.cnns = nn.ModuleList(CharCNN(CHARACTERS, [(1, 2), (3, 2)], embedding=3) for _ in range(K))
    with torch.no_grad():
        for name, parameter in net.named_parameters():
            parameter.normal_()
            if name.endswith("names"):
                parameter[0] = 0
    return net.eval()


def test_torch_and_onnx_compute_the_papers_equations_with_all_days_or_fewer():
    net = tiny_net()
    inputs = {
        "characters": np.array([[1, 4, 2, 5, 3], [2, 2, 0, 0, 0]], np.int32),
        "names": np.array([[1, 3, 4], [0, 0, 0]], np.int32),
    }
    for models in (K, K - 1):
        net.attention.absent[models:] = 1
        weights = {name: tensor.double().numpy() for name, tensor in net.state_dict().items()}
        in_torch = [output.detach().numpy() for output in net(*map(torch.from_numpy, inputs.values()))]
        for scores, attention in (in_torch, Session(export(net, inputs)).run(inputs)):
            for row, (text, names) in enumerate(zip(*inputs.values(), strict=True)):
                score, rho = by_hand(weights, text, names, models)
                np.testing.assert_allclose(scores[row], score, atol=1e-6)
                np.testing.assert_allclose(attention[row], np.pad(rho, (0, K - models)), atol=1e-6)


def test_the_cnn_has_the_papers_1050_kernels():
    assert sum(count for _, count in PAPER_KERNELS) == CharCNN(10).output.in_features == 1050
