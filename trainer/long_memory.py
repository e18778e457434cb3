"""Fits the default model's long memory: the linear model, the track records and the head that joins them."""

from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from copytaster.features import SOURCES, Array
from copytaster.selection import MIN_PICKS
from trainer.default_net import LINEAR, ODDS, RECORDS, SQUARED_IDF, DefaultNet, Head
from trainer.fitting import fit_logistic, log_odds, minimize, one_hot
from trainer.lessons import Lesson
from trainer.matrices import tf_idf
from trainer.subject import SubjectFit
from trainer.topics import find_topics
from trainer.vocabulary import list_tokens, placed

HALF_LIFE = 90  # days
IDF_POWER, EVIDENCE = 1.15, 4  # the latter is how much an article counts against the priors
NAME, CONTEXT, RECORD = 0.2, 0.1, 0.1  # the widths of their priors, beside 1 for the whole text
SLACK = 0.005  # it halves the fit's time, and moves a logit by about 0.03
HEAD_PASSES = 30_000  # more add time, and nothing to so small a net
HIDDEN_PENALTY, DIRECT_PENALTY, DAY_PENALTY = 25, 200, 2


def fit_linear(net: DefaultNet, replay: Lesson, rows: Array, signals: Array) -> None:
    """Logistic regression on tokens, topics, names, context and track records, from last night's weights.

    The track records are those that `rows` of the replay had on their own day. With them in the fit, the words
    need only explain what the authors' records do not.
    """
    inputs, weight, rate = replay.inputs, replay.weight, _pick_rate(replay)
    seen, articles, picks = list_tokens(net, replay)
    idf = ((np.log((weight.sum() + 1) / (articles + 1)) + 1) ** IDF_POWER * (seen > 0)).astype(np.float32)
    names, context = one_hot(inputs["names"], len(net.by_name)), one_hot(inputs["context"], len(net.by_context))
    records = np.zeros((len(replay), len(net.by_record)), np.float32)
    usual = signals[:, RECORDS].mean(0) if len(rows) else records[0].copy()
    if len(rows):
        records[rows] = signals[:, RECORDS] - usual
    words = tf_idf(placed(net, inputs), idf)
    subject = SubjectFit(net.subject, find_topics(words, seen, net.bias.device), idf, replay.picked)
    x = sparse.hstack([words, NAME * names, CONTEXT * context], "csr")
    x.eliminate_zeros()
    typical = subject.columns.mean(0)
    dense = np.hstack([RECORD * records, subject.columns - typical, np.ones_like(records[:, :1])])
    # Last night's topics were others, so their weights start from nothing.
    by_subject = net.bias.new_zeros(len(typical))
    tables = [net.by_token[:, LINEAR], net.by_name[:, 0], net.by_context[:, 0], net.by_record[:, 0], by_subject]
    priors = zip(tables[1:], (NAME, CONTEXT, RECORD, 1), strict=True)
    scales = np.concatenate([idf, *(np.full(len(table), width) for table, width in priors)], dtype=np.float32)
    start = np.divide(torch.cat(tables).cpu().numpy(), scales, np.zeros_like(scales), where=scales > 0)
    start = np.append(start, np.float32(log_odds(replay) / 2 - (x @ start[: x.shape[1]]).mean()))
    # Picks are weighted half way up to the passes, as rare ones would otherwise barely move the weights.
    evidence = EVIDENCE * min(10 * rate, 1) ** 0.5  # each of very rare picks would otherwise be learned by heart
    shares = np.sqrt([1 - rate, rate])
    balanced = evidence * replay.faded(HALF_LIFE) / (shares * shares.sum())[replay.picked.astype(int)]
    fitted = fit_logistic(x, replay.picked, balanced, net.bias.device, start=start, dense=dense, slack=SLACK)
    parts = torch.from_numpy(scales * fitted[:-1]).split([len(table) for table in tables])
    for table, part in zip(tables, parts, strict=True):
        table.copy_(part)
    centre = usual @ net.by_record[:, 0].cpu().numpy() + typical @ by_subject.cpu().numpy()
    net.bias.fill_(float(fitted[-1] + log_odds(replay) / 2 - centre))
    net.by_token[:, SQUARED_IDF] = torch.from_numpy(idf**2)
    net.by_token[:, ODDS] = torch.from_numpy(idf * np.log((picks + 2) / (articles * rate + 2)))
    subject.store(by_subject)


def count_track_records(net: DefaultNet, replay: Lesson) -> None:
    """Authors share an article. One among forty has little to do with its fate, and one of two has much."""
    names, authors = replay.inputs["names"], slice(len(SOURCES), None)
    team, credit = np.count_nonzero(names[:, authors], axis=1), np.ones(names.shape, np.float32)
    if team.any():
        share = 1 / team.clip(min=1)
        credit[:, authors] = share[:, None] / np.average(share, weights=replay.weight * (team > 0))
    both = one_hot(np.hstack([names, replay.inputs["aliases"]]), len(net.by_name))
    both.data *= np.tile(credit, 2)[np.tile(names, 2) > 0]
    net.by_name[:, 1:] = torch.from_numpy(both.T @ np.stack([replay.weight, replay.weight * replay.picked], 1))
    net.rate.fill_(_pick_rate(replay))


def fit_head(head: Head, lesson: Lesson, signals: Array) -> None:
    """`signals` are those that each article got before it was learned.

    Each day has a level of its own here, or the head would learn to tell busy days from quiet ones.
    """
    device = head.mean.device
    step = np.where(lesson.picked, 1, (~lesson.picked).sum() // HEAD_PASSES + 1)
    kept = (lesson.keys >> 32) % step == 0
    lesson, signals = replace(lesson, weight=lesson.weight * step)[kept], signals[kept]
    days, day = np.unique(lesson.days, return_inverse=True)
    x, picked, weight = (
        torch.tensor(a, device=device).float() for a in (signals, lesson.picked, lesson.faded(HALF_LIFE))
    )
    levels = torch.zeros(len(days), device=device, requires_grad=True)
    head.reset()
    if lesson.picked.sum() < MIN_PICKS:
        return head.lean_on_sources()
    spread = x.std(0, correction=0)
    head.mean.copy_(x.mean(0))
    head.scale.copy_(torch.where(spread > 1e-3, 1 / spread, 0))
    direct = torch.full_like(spread, DIRECT_PENALTY)
    direct[0] = 3  # how far to trust the linear model is the first thing to learn

    def loss() -> Tensor:
        fit = binary_cross_entropy_with_logits(head(x)[:, 0] + levels[day], picked, weight, reduction="sum")
        hidden = HIDDEN_PENALTY * (head.hidden.weight.square().sum() + head.output.weight.square().sum())
        penalty = hidden + (direct * head.direct.weight.square()).sum() + DAY_PENALTY * levels.square().sum()
        return (fit + (penalty + head.direct.bias.square().sum()) / 2) / weight.sum()

    minimize([*head.parameters(), levels], loss, steps=40)


def _pick_rate(lesson: Lesson) -> float:
    return float(1 / (1 + np.exp(-log_odds(lesson))))
