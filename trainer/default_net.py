"""The default model's net: one long memory and K cheap daily models, under the paper's attention."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from copytaster.features import SOURCES, Features
from trainer.nets import Attention, CharCNN
from trainer.subject import COLUMNS, Subject

VOCABULARY = 2**19
KERNELS = ((2, 16), (4, 16))
# Added to the squared lengths of the text's vector and the title's. A title counts for more the more it says.
NORM_FLOORS = (25, 10_000)
# The columns of the table of tokens. The daily models' weights follow them, newest first.
SQUARED_IDF, LINEAR, ODDS, DAILY = range(4)
SIGNALS, RECORDS = 26, slice(6, 20)


class Head(nn.Module):
    """Joins the signals. The first is the linear model's logit, which passes through when the head knows nothing."""

    mean: Tensor
    scale: Tensor

    def __init__(self, hidden: int = 16) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(SIGNALS, hidden), nn.Linear(hidden, 1, bias=False)
        self.direct = nn.Linear(SIGNALS, 1)
        self.register_buffer("mean", torch.zeros(SIGNALS))
        self.register_buffer("scale", torch.ones(SIGNALS))

    @torch.no_grad()
    def reset(self) -> None:
        self.hidden.reset_parameters()
        self.output.reset_parameters()
        for tensor in (self.direct.weight, self.direct.bias, self.scale):
            tensor.zero_()
        self.output.weight *= 0.3

    @torch.no_grad()
    def lean_on_sources(self) -> None:
        """For the first days. A fit to a few picks does harm, and a source's record is what shows soonest."""
        sources = slice(RECORDS.start, RECORDS.start + len(SOURCES))
        self.output.weight.zero_()
        self.mean[sources], self.scale[sources], self.direct.weight[:, sources] = 0, 1, 0.3

    def forward(self, signals: Tensor) -> Tensor:
        x = ((signals - self.mean) * self.scale).clamp(-5, 5)
        return signals[:, :1] + self.direct(x) + self.output(self.hidden(x).relu())


class DefaultNet(nn.Module):
    places: Tensor  # each token's row of `by_token`, or 0 for one that has none
    by_token: Tensor
    by_name: Tensor  # the linear model's weight, then the track record: articles and picks
    by_record: Tensor  # the linear model's weights on the signals from the track records
    rate: Tensor  # of picks
    by_context: Tensor  # the linear model's weight, then the daily models'
    bias: Tensor
    weekdays: Tensor  # which members' own day was each weekday
    daily: Tensor  # each daily model's trust in the long memory, and its bias

    def __init__(self, features: Features, models: int, alpha: float) -> None:
        super().__init__()
        self.register_buffer("places", torch.zeros(2**features.token_bits, dtype=torch.int32))
        self.register_buffer("by_token", torch.zeros(min(len(self.places), VOCABULARY), DAILY + models))
        self.register_buffer("by_name", torch.zeros(features.name_rows, 3))
        self.register_buffer("by_record", torch.zeros(RECORDS.stop - RECORDS.start, 1))
        self.register_buffer("rate", torch.ones(1))
        self.register_buffer("by_context", torch.zeros(features.context_rows, 1 + models))
        self.register_buffer("bias", torch.zeros(1))
        self.register_buffer("daily", torch.tensor([[1.0], [0.0]]).repeat(1, models))
        self.register_buffer("weekdays", torch.zeros(7, 1 + models))
        self.cnn = CharCNN(features.character_rows, KERNELS, embedding=16)
        self.subject, self.head = Subject(), Head()
        self.attention = Attention(features.context_rows, 1 + models, alpha, dense=4)

    def move_tokens(self, places: Tensor) -> None:
        """Each token takes its weights to its new place."""
        former = self.places.new_zeros(len(self.by_token)).index_put((places,), self.places * (places > 0))
        self.by_token, self.places = self.by_token.index_select(0, former), places

    def read(self, **inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The head's signals, and what each daily model makes of the article itself."""
        text, title = self._tf_idf(inputs["tokens"], inputs["counts"], inputs["owners"], inputs["names"].shape[0])
        words, names = text + title, embedding(inputs["names"], self.by_name)
        context = embedding(inputs["context"], self.by_context).sum(1)
        # Other names only ever add to a row, so the smaller of a name's two counts is the truer.
        counts = names - (names - embedding(inputs["aliases"], self.by_name)).relu()
        records = track_record(inputs["names"], counts[:, :, 1], counts[:, :, 2], self.rate)
        linear = words[:, LINEAR : LINEAR + 1] + names[:, :, 0].sum(1, keepdim=True) + context[:, :1] + self.bias
        subject = self.subject(words[:, -COLUMNS:])
        linear = linear + records @ self.by_record + subject[:, :1]
        signals = [linear, text[:, LINEAR:DAILY], title[:, LINEAR:DAILY], self.cnn(inputs["characters"])]
        signals += [records, inputs["measures"], subject]
        return torch.cat(signals, 1), words[:, DAILY:-COLUMNS] + context[:, 1:]

    def _tf_idf(self, tokens: Tensor, counts: Tensor, owners: Tensor, articles: int) -> tuple[Tensor, Tensor]:
        """Each column's weights, then the subject's, times the TF-IDF vectors of the whole text and of the title."""
        # ONNX Runtime looks up single numbers much faster with `gather` than with `embedding`.
        places = self.places.gather(0, tokens.flatten()).reshape(tokens.shape)
        sums = torch.stack([counts * counts, counts], 1) @ embedding(places, self.by_token)
        sums = torch.cat([sums[:, 0, :1], sums[:, 1, 1:], self.subject.sums(places, counts)], 1)
        # A product adds up each text's chunks, as ONNX Runtime's scatter is slow on so many columns.
        owned = sums.new_zeros(2 * articles, sums.shape[0]).scatter(0, owners[None], 1.0)
        both = (owned @ sums).reshape(articles, 2, -1)
        text, title = (both[:, i] / (both[:, i, :1] + floor).sqrt() for i, floor in enumerate(NORM_FLOORS))
        return text, title

    def members(self, signals: Tensor, recent: Tensor) -> Tensor:
        """The logits of the long memory and of each daily model."""
        long = self.head(signals)
        return torch.cat([long, self.daily[0] * long + self.daily[1] + recent], 1)

    def forward(
        self,
        characters: Tensor,
        names: Tensor,
        aliases: Tensor,
        tokens: Tensor,
        counts: Tensor,
        owners: Tensor,
        context: Tensor,
        measures: Tensor,
        weekday: Tensor,
    ) -> tuple[Tensor, Tensor]:
        chunks = {"tokens": tokens, "counts": counts, "owners": owners}
        logits = self.members(
            *self.read(
                characters=characters, names=names, aliases=aliases, context=context, measures=measures, **chunks
            )
        )
        return self.combine(logits, context, weekday)

    def combine(self, logits: Tensor, context: Tensor, weekday: Tensor) -> tuple[Tensor, Tensor]:
        return self.attention(context, opinions(logits, embedding(weekday, self.weekdays)), logits.sigmoid())


def opinions(logits: Tensor, same_weekday: Tensor) -> Tensor:
    """Each member's part of `o` in Eq. 6: its lead and lag on the long memory, its weekday, its gap to the newest."""
    lead, gap = (logits - logits[:, :1]) / 2, (logits - logits[:, 1:2]) / 2
    return torch.stack([lead.relu().tanh(), (-lead).relu().tanh(), same_weekday, gap.abs().tanh()], 2)


def track_record(ids: Tensor, articles: Tensor, picks: Tensor, rate: Tensor) -> Tensor:
    """Each source's rate; the authors' best, worst, mean and first; and how much evidence there is for them."""

    def relative(names: slice, smoothing: float) -> Tensor:
        """Log of a pick rate over the desk's, as if there were `smoothing` more articles at the desk's."""
        return ((picks[:, names] / rate + smoothing) / (articles[:, names] + smoothing)).log()

    sources, authors = slice(len(SOURCES)), slice(len(SOURCES), None)
    rates, present = relative(authors, 1), (ids[:, authors] > 0).float()
    count, written, picked = (own.sum(1) for own in (present, articles[:, authors], picks[:, authors]))
    share, anyone, absent = 1 / count.clamp(min=1), count.clamp(max=1), 9 - 9 * present
    signals = [
        (rates - absent).amax(1) * anyone,
        (rates + absent).amin(1) * anyone,
        rates.sum(1) * share,
        rates[:, 0],
        *((1 + own).log() for own in (count, written, picked)),
        *(own[:, authors].clamp(max=1).sum(1) * share for own in (articles, picks)),
        ((picked + 0.3) / (written + 3)).log(),
        anyone,
    ]
    return torch.cat([relative(sources, 10), torch.stack(signals, 1)], 1)
