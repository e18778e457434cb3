"""What an article is about: its topics, and the landmarks that it lies near.

A weight on each topic can say that science is liked, and that sport is. Landmarks can add that the two together are
not. They are Nyström's approximation of a Gaussian process on an article's gist, which is its strongest topics.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize

from copytaster.features import Array
from trainer.topics import MOST_TOKENS, TOPICS, Topics

GIST, LANDMARKS, SHARPNESS = 30, 256, 3
COLUMNS = GIST + 2  # a token's gist, its weight by all the topics, and its focus
FLOOR = 0.1  # added to the focus and to the gist's squared length, for an article with no known word
TOPIC, NEARNESS, LENGTH = 0.45, 0.6, 0.6  # the widths of their priors, beside 1 for the whole text
SAMPLE = 8192


class Subject(nn.Module):
    places: Tensor  # each token's row of `by_place`
    by_place: Tensor  # only the commonest tokens have one
    landmarks: Tensor
    weights: Tensor  # on what `describe` gives

    def __init__(self, token_rows: int) -> None:
        super().__init__()
        self.register_buffer("places", torch.zeros(token_rows, dtype=torch.int32))
        self.register_buffer("by_place", torch.zeros(1 + MOST_TOKENS, COLUMNS))
        self.register_buffer("landmarks", torch.zeros(GIST, LANDMARKS))
        self.register_buffer("weights", torch.zeros(LANDMARKS + 2, 1))

    def sums(self, tokens: Tensor, counts: Tensor) -> Tensor:
        """Of each chunk. ONNX Runtime looks up single numbers much faster with `gather` than with `embedding`."""
        places = self.places.gather(0, tokens.flatten()).reshape(tokens.shape)
        return (counts.unsqueeze(1) @ embedding(places, self.by_place)).squeeze(1)

    def describe(self, gist: Tensor, focus: Tensor) -> tuple[Tensor, Tensor]:
        """The nearness to each landmark, and the logs of the gist's length and of the focus.

        The gist is short for its focus where an article's words are seldom seen together.
        """
        length = ((gist * gist).sum(1, keepdim=True) + FLOOR).sqrt()
        return _nearness(gist / length, self.landmarks), torch.cat([length, focus + FLOOR], 1).log()

    def forward(self, sums: Tensor) -> Tensor:
        """The subject's part of the linear model's logit, then those two logs."""
        gist, topical, focus = sums[:, :GIST], sums[:, GIST:-1], sums[:, -1:]
        near, logs = self.describe(gist, focus)
        return torch.cat([topical / (focus + FLOOR) + torch.cat([near, logs], 1) @ self.weights, logs], 1)


class SubjectFit:
    """Gives the linear model its columns for tonight's topics, and takes back their weights."""

    def __init__(self, subject: Subject, topics: Topics, idf: Array, picked: Array) -> None:
        self._subject, self._topics, self._idf = subject, topics, topics.focus.new_tensor(idf[topics.tokens])
        gists = topics.sums[:, -GIST:]
        subject.landmarks.copy_(landmarks := _find_landmarks(gists, picked))
        variances, axes = torch.linalg.eigh(_nearness(landmarks.T, landmarks))
        whitening = axes * variances.clamp(min=0.01).rsqrt()
        self._priors = torch.block_diag(NEARNESS * whitening, LENGTH * torch.eye(2).to(axes))
        described = torch.cat(subject.describe(gists, topics.focused), 1) @ self._priors
        self.columns = torch.cat([TOPIC * topics.sums / (topics.focused + FLOOR), described], 1).cpu().numpy()

    def store(self, weights: Tensor) -> None:
        subject, topics, end = self._subject, self._topics, 1 + len(self._idf)
        subject.weights[:, 0] = self._priors @ weights[TOPICS:]
        subject.places.zero_()[topics.tokens] = torch.arange(1, end).to(subject.places)
        columns = topics.vectors[:, -GIST:], topics.vectors @ (TOPIC * weights[:TOPICS]), topics.focus
        subject.by_place.zero_()[1:end] = self._idf[:, None] * torch.column_stack(columns)


def _nearness(directions: Tensor, landmarks: Tensor) -> Tensor:
    return (SHARPNESS * (directions @ landmarks - 1)).exp()


def _find_landmarks(gists: Tensor, picked: Array) -> Tensor:
    """Half are drawn among the picks, where detail matters most. Each then moves to the middle of its neighbours."""
    chance = 1 / np.bincount(picked)[picked.astype(int)]
    sample = normalize(gists[np.random.default_rng(0).choice(len(gists), SAMPLE, p=chance / chance.sum())])
    drawn = sample[:LANDMARKS]
    return normalize(drawn.index_add(0, (sample @ drawn.T).argmax(1), sample)).T
