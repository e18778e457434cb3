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
    by_place: Tensor  # only the commonest tokens have a row; the rest share the last, which is empty
    landmarks: Tensor
    weights: Tensor  # on what `describe` gives

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("by_place", torch.zeros(2 + MOST_TOKENS, COLUMNS))
        self.register_buffer("landmarks", torch.zeros(GIST, LANDMARKS))
        self.register_buffer("weights", torch.zeros(LANDMARKS + 2, 1))

    def sums(self, places: Tensor, counts: Tensor) -> Tensor:
        """Of each chunk."""
        rows = embedding(places.minimum(places.new_tensor(1 + MOST_TOKENS)), self.by_place)
        return (counts.unsqueeze(1) @ rows).squeeze(1)

    def describe(self, topics: Tensor, gist: Tensor, focus: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The topics over the focus, the nearness to each landmark, and the logs of the gist's length and the focus.

        The gist is short for its focus where an article's words are seldom seen together.
        """
        length, focus = ((gist * gist).sum(1, keepdim=True) + FLOOR).sqrt(), focus + FLOOR
        return topics / focus, _nearness(gist / length, self.landmarks), torch.cat([length, focus], 1).log()

    def forward(self, sums: Tensor) -> Tensor:
        """The subject's part of the linear model's logit, then those two logs."""
        topical, near, logs = self.describe(sums[:, GIST:-1], sums[:, :GIST], sums[:, -1:])
        return torch.cat([topical + torch.cat([near, logs], 1) @ self.weights, logs], 1)


class SubjectFit:
    """Gives the linear model its columns for tonight's topics, and takes back their weights."""

    def __init__(self, subject: Subject, topics: Topics, idf: Array, picked: Array) -> None:
        self._subject, self._topics = subject, topics
        self._idf = topics.focus.new_tensor(idf[1 : 1 + len(topics.focus)])
        gists = topics.sums[:, -GIST:]
        subject.landmarks.copy_(landmarks := _find_landmarks(gists, picked))
        variances, axes = torch.linalg.eigh(_nearness(landmarks.T, landmarks))
        whitening = axes * variances.clamp(min=0.01).rsqrt()
        self._priors = torch.block_diag(NEARNESS * whitening, LENGTH * torch.eye(2).to(axes))
        focused, *rest = subject.describe(topics.sums, gists, topics.focused)
        self.columns = torch.cat([TOPIC * focused, torch.cat(rest, 1) @ self._priors], 1).cpu().numpy()

    def store(self, weights: Tensor) -> None:
        subject, topics, end = self._subject, self._topics, 1 + len(self._idf)
        subject.weights[:, 0] = self._priors @ weights[TOPICS:]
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
