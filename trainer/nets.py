"""The equations of Wang et al., "Dynamic Attention Deep Model for Article Recommendation" (KDD 2017)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

PAPER_KERNELS = tuple((width, 50 * width) for width in range(1, 7))  # 1,050 in all


class CharCNN(nn.Module):
    """Eqs. 1 to 3: from an article's characters to the logit of o_D."""

    def __init__(self, rows: int, kernels: Sequence[tuple[int, int]] = PAPER_KERNELS, embedding: int = 15) -> None:
        super().__init__()
        size = sum(count for _, count in kernels)
        self.embedding = nn.Embedding(rows, embedding, padding_idx=0)
        self.convolutions = nn.ModuleList(nn.Conv1d(embedding, count, width) for width, count in kernels)
        self.gate, self.transform, self.output = nn.Linear(size, size), nn.Linear(size, size), nn.Linear(size, 1)
        self.dropout = nn.Dropout(0.3)
        nn.init.constant_(self.gate.bias, -2)  # the highway starts by carrying
        with torch.no_grad():
            self.embedding.weight.mul_(0.5)

    def pooled(self, characters: Tensor) -> Tensor:
        """Eqs. 1 and 2. tanh is increasing, so the maximum over time can be taken first."""
        document = self.embedding(characters).transpose(1, 2)
        maps = (convolution(document) for convolution in self.convolutions)
        # The two agree; max() has the faster gradient, and amax() the plainer graph.
        return torch.cat([m.max(2).values if self.training else m.amax(2) for m in maps], 1).tanh()

    def highway(self, x: Tensor) -> Tensor:
        """Eq. 3, with one layer and g = ReLU."""
        gate = self.gate(x).sigmoid()
        return x + gate * (self.transform(x).relu() - x)

    def forward(self, characters: Tensor) -> Tensor:
        return self.output(self.dropout(self.highway(self.pooled(characters))))


class Wide(nn.Module):
    """w·o + b for several models at once, where o (Eq. 4) is the one-hot names and each model's own dense values."""

    def __init__(self, rows: int, models: int, dense: int = 1) -> None:
        super().__init__()
        self.names = nn.Parameter(torch.zeros(rows, models))
        self.dense = nn.Parameter(torch.zeros(models, dense))
        self.bias = nn.Parameter(torch.zeros(models))

    def forward(self, names: Tensor, dense: Tensor) -> Tensor:
        """`names` is [articles, slots] and `dense` is [articles, models, values]."""
        return (
            nn.functional.embedding(names, self.names, padding_idx=0).sum(1) + (dense * self.dense).sum(2) + self.bias
        )


class Attention(nn.Module):
    """Eqs. 6 and 7. Column k of `speciality` belongs to the model of age k tonight, and of `timeliness` to that age."""

    absent: Tensor

    def __init__(self, rows: int, models: int, alpha: float, dense: int = 1) -> None:
        super().__init__()
        self.alpha = alpha
        self.speciality, self.timeliness = Wide(rows, models, dense), Wide(rows, models, dense)
        self.register_buffer("absent", torch.zeros(models))  # 1 for the ages that have no model yet

    def forward(self, names: Tensor, dense: Tensor, predictions: Tensor) -> tuple[Tensor, Tensor]:
        return attend(
            self.speciality(names, dense), self.timeliness(names, dense), self.alpha, self.absent, predictions
        )


def attend(
    speciality: Tensor, timeliness: Tensor, alpha: float, absent: Tensor, predictions: Tensor
) -> tuple[Tensor, Tensor]:
    """The weights ρ of Eq. 6, and the mixture of Eq. 7."""
    rho = (alpha * speciality + (1 - alpha) * timeliness - 1e9 * absent).softmax(1)
    return (rho * predictions).sum(1), rho


class PaperNet(nn.Module):
    """K wide & deep nets, newest first, under attention. The paper's baselines are one net, or half of one."""

    def __init__(self, character_rows: int, name_rows: int, models: int, alpha: float, text: bool, meta: bool) -> None:
        super().__init__()
        self.cnns = nn.ModuleList(CharCNN(character_rows) for _ in range(models if text else 0))
        self.wide = Wide(name_rows, models) if meta else None
        self.attention = Attention(name_rows, models, alpha)

    def members(self, characters: Tensor, names: Tensor) -> tuple[Tensor, Tensor]:
        """Each net's o_D, and its prediction (Eq. 5)."""
        if self.cnns:
            deep = torch.cat([cnn(characters) for cnn in self.cnns], 1).sigmoid().unsqueeze(2)
        else:
            deep = 0 * characters[:, :1, None].float()
        return deep, self.wide(names, deep).sigmoid() if self.wide else deep.squeeze(2)

    def forward(self, characters: Tensor, names: Tensor) -> tuple[Tensor, Tensor]:
        return self.attention(names, *self.members(characters, names))
