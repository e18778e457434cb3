"""NRMS and LSTUR, on one news encoder with attentive multi-view pooling.

Each attention or recurrence adds to its input, so an untrained net already matches articles by their words.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize, pad

from copytaster.reader.tally import REPORTED
from copytaster.reader.views import LABEL_ROWS, LABELS, TOKENS, VIEWS

HIDDEN, MEMORY = -1e4, 64  # the logit of padding; the size of LSTUR's state and of a long-term vector
DROPOUT = 0.2
SHARP, LITERAL = 6, 20  # where the weights of the vectors' likeness and of the words' match start


class Size(NamedTuple):
    word: int = 256
    heads: int = 8
    head: int = 32
    query: int = 64

    @property
    def vector(self) -> int:
        return self.heads * self.head


def additive_attention(size: Size) -> nn.Module:
    """Gives each item's logit."""
    query = nn.Linear(size.query, 1, bias=False)
    nn.init.zeros_(query.weight)
    return nn.Sequential(nn.Linear(size.vector, size.query), nn.Tanh(), query)


def unpadded(encode: Callable[[Tensor], Tensor], places: Tensor) -> Tensor:
    """Encodes rows of like length together, each group cut to its longest."""
    if torch.compiler.is_exporting() or len(places) < 32:
        return encode(places)
    lengths, order = (places > 0).sum(1).sort()
    sizes = (2.5 * lengths.clamp(min=6).log2()).ceil().unique_consecutive(return_counts=True)[1].tolist()
    groups = zip(places[order].split(sizes), lengths.split(sizes), strict=True)
    return torch.cat([encode(rows[:, : max(int(own[-1]), 1)]) for rows, own in groups])[order.argsort()]


class SelfAttention(nn.Module):
    """NRMS's encoder of a text's words, or of a reader's articles: self-attention, then additive attention."""

    def __init__(self, inputs: int, size: Size) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(inputs, size.vector, bias=False) for _ in range(3))
        self.size, self.weigh = size, additive_attention(size)
        with torch.no_grad():
            self.value.weight *= 0.1

    def forward(self, items: Tensor, places: Tensor) -> Tensor:
        """`places` is [sequences, length], in `items`, with 0 for padding. An empty sequence gives zeros."""
        size, real = self.size, (torch.arange(items.shape[0], device=items.device) > 0).float()[:, None]
        # NRMS has no positions, so an item's projections are the same wherever it stands.
        q, k, v = (
            own(items).unflatten(1, (size.heads, -1)).transpose(0, 1) for own in (self.query, self.key, self.value)
        )
        # One more column hides the padding, and spares a pass over all the logits.
        q = pad(q * size.head**-0.5, (0, 1), value=1)
        k = torch.cat([k, (HIDDEN * (1 - real)).expand(size.heads, -1, -1)], 2)
        v, items = v.contiguous(), pad(items, (0, size.vector - items.shape[1]))

        def encode(places: Tensor) -> Tensor:
            def taken(table: Tensor) -> Tensor:
                return table.index_select(1, places.flatten()).unflatten(1, places.shape)

            attended = (taken(q) @ taken(k).transpose(2, 3)).softmax(3) @ taken(v)
            states, used = embedding(places, items) + attended.permute(1, 2, 0, 3).flatten(2), (places > 0).float()
            weights = (self.weigh(states)[:, :, 0] + HIDDEN * (1 - used)).softmax(1) * used
            return (weights[:, None] @ states)[:, 0]

        return unpadded(encode, places)


class Recurrence(nn.Module):
    """LSTUR's reader: a GRU or an LSTM over the history, starting from the long-term vector."""

    def __init__(self, kind: str, size: Size) -> None:
        super().__init__()
        self.enter, self.leave = nn.Linear(size.vector, MEMORY), nn.Linear(2 * MEMORY, size.vector, bias=False)
        self.cell = (nn.LSTM if kind == "lstm" else nn.GRU)(MEMORY, MEMORY, batch_first=True)
        nn.init.zeros_(self.leave.weight)

    def forward(self, items: Tensor, places: Tensor, long_term: Tensor) -> Tensor:
        real, start = (places > 0).float()[:, :, None], long_term[None].contiguous()
        steps = embedding(places, self.enter(items))
        states, _ = self.cell(steps, (start, start) if isinstance(self.cell, nn.LSTM) else start)
        last = real - pad(real[:, 1:], (0, 0, 0, 1))
        mean = (real * embedding(places, items)).sum(1) / real.sum(1).clamp(min=1)
        return mean + self.leave(torch.cat([(last * states).sum(1), long_term], 1))


class Net(nn.Module):
    def __init__(self, kind: str, letters: str, size: Size, recurrence: str) -> None:
        super().__init__()
        views = [view for letter, view in VIEWS.items() if letter in letters]
        self.kind, self.length = kind, size.vector**0.5
        self.texts = nn.ModuleDict({view: SelfAttention(size.word, size) for view in views if view in TOKENS})
        self.labels = nn.ModuleDict({view: nn.Linear(64, size.vector) for view in views if view in LABELS})
        self.label_vectors = nn.Embedding(LABEL_ROWS if self.labels else 1, 64)
        dense = nn.Linear(REPORTED, size.query), nn.ReLU(), nn.Linear(size.query, size.vector)
        self.popularity = nn.Sequential(*dense) if "F" in letters else None
        self.weigh = additive_attention(size)
        self.reader = SelfAttention(size.vector, size) if kind == "nrms" else Recurrence(recurrence, size)
        self.dropout, self.shared_taste = nn.Dropout(DROPOUT), nn.Parameter(torch.zeros(size.vector))
        self.sharpness, self.literalness = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))

    def articles(self, words: Tensor, views: dict[str, Tensor]) -> Tensor:
        """The views pooled by attention, then the log of the softmax's sum, by which popularity can join them later."""
        words = self.dropout(words)
        vectors = [encoder(words, views[view]) for view, encoder in self.texts.items()]
        vectors += [dense(self.label_vectors(views[view])) for view, dense in self.labels.items()]
        absent = [views[view][:, 0] == 0 for view in self.texts] + [views[view] == 0 for view in self.labels]
        stacked = self._unit(torch.stack(vectors, 1))
        logits = self.weigh(stacked) + HIDDEN * torch.stack(absent, 1)[:, :, None]
        return torch.cat([(logits.softmax(1) * stacked).sum(1), logits.logsumexp(1)], 1)

    def forward(
        self,
        read: Tensor,
        history: Tensor,
        offered: Tensor,
        owners: Tensor,
        popularity: Tensor,
        match: Tensor,
        long_term: Tensor,
    ) -> Tensor:
        read, (offered, mass) = self.dropout(self._unit(read[:, :-1])), offered.split(offered.shape[1] - 1, 1)
        if self.popularity is not None:
            view = self._unit(self.popularity(popularity))
            offered = offered + (self.weigh(view) - mass).sigmoid() * (view - offered)
        taste = self.reader(read, history) if self.kind == "nrms" else self.reader(read, history, long_term)
        taste = embedding(owners, taste + self.shared_taste)
        likeness = (taste * self._unit(offered)).sum(1) / self.length**2
        return SHARP * self.sharpness.exp() * likeness + LITERAL * self.literalness.exp() * match

    def _unit(self, vectors: Tensor) -> Tensor:
        return self.length * normalize(vectors, dim=-1, eps=1e-4)


class ArticleGraph(nn.Module):
    """Each net's vector for each article, and the plain mean of its words for the trees."""

    def __init__(self, vectors: nn.Module, nets: Sequence[Net]) -> None:
        super().__init__()
        self.vectors, self.nets = vectors, nn.ModuleList(nets)

    def forward(self, **views: Tensor) -> tuple[Tensor, Tensor]:
        words = self.vectors(views["words"])
        plain = words[:1].expand(views["category"].shape[0], -1)
        for view in ("title", "abstract"):
            plain = plain + embedding(views[view], words).sum(1) if view in views else plain
        vectors = [net.articles(words, views) for net in cast(list[Net], self.nets)] or [plain[:, :1]]
        return torch.stack(vectors, 1), normalize(plain, eps=1e-4)


class RankGraph(nn.Module):
    """Each net's score for each candidate."""

    def __init__(self, nets: Sequence[Net]) -> None:
        super().__init__()
        self.nets = nn.ModuleList(nets)

    def forward(self, read: Tensor, offered: Tensor, long_terms: Tensor, **shared: Tensor) -> tuple[Tensor]:
        scores = [
            net(read=read[:, n], offered=offered[:, n], long_term=long_terms[:, n], **shared)
            for n, net in enumerate(self.nets)
        ]
        return (torch.stack(scores, 1),)
