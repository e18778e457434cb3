"""The optimisers that the models share."""

import warnings
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from copytaster.errors import CopytasterError
from copytaster.features import Array
from copytaster.settings import Settings
from trainer.lessons import Lesson
from trainer.nets import CharCNN


def training_device(settings: Settings) -> torch.device:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise CopytasterError("DEVICE is cuda, but torch finds no GPU")
    torch.backends.cudnn.allow_tf32 = False  # too coarse for the export's check
    if settings.threads:
        torch.set_num_threads(settings.threads)
    return torch.device("cuda" if settings.device != "cpu" and torch.cuda.is_available() else "cpu")


def minimize(parameters: Iterable[Tensor], loss: Callable[[], Tensor], steps: int) -> None:
    optimizer = torch.optim.LBFGS(parameters, max_iter=steps, history_size=10, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        value = loss()
        value.backward()
        return value.detach()

    optimizer.step(evaluate)


def fit_logistic(
    x: sparse.csr_array,
    picked: Array,
    weight: Array,
    device: torch.device,
    offset: Array | float = 0,
    start: Array | None = None,
    dense: Array | None = None,
    slack: float = 0,
) -> Array:
    """The w that minimises Σ weight · log loss(x·w + offset) + ‖w‖²/2, by Newton's method and conjugate gradients.

    The penalty is the same for every column, so a column's scale is its prior's width. `dense` has more columns of x.
    It stops early once the gradient shows that at most `slack` of the loss is left to gain.
    """
    # Most columns of a hashed table are empty. Leaving them out keeps the vectors in the cache.
    used = np.zeros(x.shape[1], bool)
    used[x.indices] = True
    x = sparse.csr_array((x.data, (used.cumsum(dtype=np.int32) - 1)[x.indices], x.indptr), (x.shape[0], used.sum()))
    by_row, by_column, split = _tensor(x, device), _tensor(x.T.tocsr(), device), x.shape[1]
    block = torch.tensor(np.zeros((len(picked), 0)) if dense is None else dense, dtype=torch.float32, device=device)
    used = np.append(used, np.ones(block.shape[1], bool))
    y, weights, z = (
        torch.tensor(np.broadcast_to(a, len(picked)), dtype=torch.float32, device=device)
        for a in (picked, weight, offset)
    )
    w = torch.zeros(used.sum(), device=device) if start is None else torch.tensor(start[used], device=device)

    def rows(w: Tensor) -> Tensor:
        return by_row @ w[:split] + block @ w[split:]

    def columns(z: Tensor) -> Tensor:
        return torch.cat([by_column @ z, z @ block])

    def loss(z: Tensor, w: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(z.double(), y.double(), weights.double(), reduction="sum") + w @ w / 2

    z = z + rows(w)
    after = loss(z, w)
    for _ in range(25):
        p = z.sigmoid()
        curvature, gradient = weights * p * (1 - p), columns(weights * (p - y)) + w
        # Most of the curvature is the penalty's, the same in all directions. Scaling by its diagonal would spoil that.
        step, residual, direction = torch.zeros_like(w), -gradient, -gradient
        size, before = residual @ residual, after
        enough = max(0.02 * size, 2 * slack * before)
        for _ in range(30):
            if size <= enough:
                break
            bent = columns(curvature * rows(direction)) + direction
            length = size / (direction @ bent)
            step, residual = step + length * direction, residual - length * bent
            size, previous = residual @ residual, size
            direction = residual + size / previous * direction
        shift = rows(step)
        for _ in range(20):
            if (after := loss(z + shift, w + step)) <= before:
                break
            shift, step = shift / 2, step / 2
        z, w = z + shift, w + step
        if before - after <= 1e-3 * after:
            break
    fitted = np.zeros(len(used), np.float32)
    fitted[used] = w.cpu().numpy()
    return fitted


def _tensor(x: sparse.csr_array, device: torch.device) -> Tensor:
    with warnings.catch_warnings(action="ignore"):  # torch calls its sparse tensors a beta
        ends, columns = (torch.from_numpy(array.astype(np.int32, copy=False)) for array in (x.indptr, x.indices))
        return torch.sparse_csr_tensor(
            ends, columns, torch.from_numpy(x.data), x.shape, dtype=torch.float32, device=device
        )


def one_hot(ids: Array, rows: int) -> sparse.csr_array:
    """Padded ids as a sparse matrix, without the padding."""
    ends = np.concatenate([[0], np.count_nonzero(ids, axis=1).cumsum()], dtype=np.int32)
    return sparse.csr_array((np.ones(ends[-1], np.float32), ids[ids > 0], ends), shape=(len(ids), rows))


def train_cnn(cnn: CharCNN, fresh: Sequence[Lesson], replay: Lesson, rate: float, random: np.random.Generator) -> None:
    """One pass over the fresh days, mixed with twice as many replayed articles, so that nothing is crowded out."""
    size = max(2 * sum(map(len, fresh)), 256)
    drawn = random.choice(len(replay), size, p=replay.weight.astype(float) / replay.weight.sum(dtype=float))
    device = cnn.output.weight.device
    characters, picked, weight = (
        torch.from_numpy(np.concatenate(parts)).to(device)
        for parts in (
            [*(lesson.inputs["characters"] for lesson in fresh), replay.inputs["characters"][drawn]],
            [*(lesson.picked for lesson in fresh), replay.picked[drawn]],
            [*(lesson.weight for lesson in fresh), np.ones(size, np.float32)],
        )
    )
    batches = np.array_split(random.permutation(len(picked)), -(-len(picked) // 64))
    optimizer = torch.optim.AdamW(cnn.parameters(), rate, weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, len(batches))
    cnn.train()
    for batch in batches:
        optimizer.zero_grad()
        logits = cnn(characters[batch]).squeeze(1)
        binary_cross_entropy_with_logits(logits, picked[batch].float(), weight[batch]).backward()
        optimizer.step()
        schedule.step()
    cnn.eval()


def log_odds(lesson: Lesson) -> float:
    """Of a pick, smoothed so that a day of nothing but picks is finite."""
    picks = lesson.weight[lesson.picked].sum()
    return float(np.log((picks + 0.5) / (lesson.weight.sum() - picks + 0.5)))
