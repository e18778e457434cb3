"""What every model has in common: a torch module that serves, and a way to teach it one more day."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import date

import numpy as np
import torch
from torch import Tensor, nn

from copytaster.features import BATCH, Array, Features, Inputs, take
from trainer.forecasts import Forecasts
from trainer.lessons import Lessons


class Learner(ABC):
    features: Features
    net: nn.Module  # from features to a score and its attention
    device: torch.device
    forecasts: dict[str, Forecasts]  # "score" holds the net's own
    days: list[date]  # the day of each recent daily model, newest first

    @abstractmethod
    def forecast(self, lessons: Lessons, day: date) -> None:
        """Record what tonight's models say of a day that they have not learned."""

    @abstractmethod
    def learn(self, lessons: Lessons, day: date, revised: Sequence[date]) -> None:
        """Learn through `day`, which is new unless it is the newest already. `revised` days have changed."""

    @abstractmethod
    def members(self) -> list[str]:
        """A name for each column of the attention that is in use."""

    def predict(self, inputs: Inputs, function: Callable[..., Sequence[Tensor]] | None = None) -> list[Array]:
        """The outputs of the net, or of one of its methods."""
        parts = []
        with torch.no_grad():
            for at in range(0, len(inputs["names"]), BATCH):
                batch = {
                    name: torch.from_numpy(array).to(self.device)
                    for name, array in take(inputs, slice(at, at + BATCH)).items()
                }
                parts.append([output.cpu().numpy() for output in (function or self.net)(**batch)])
        return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]

    def state(self) -> dict[str, Array]:
        state = {name: tensor.cpu().numpy() for name, tensor in self.net.state_dict(prefix="net/").items()}
        for kind, forecasts in self.forecasts.items():
            state |= {f"{kind}/{name}": array for name, array in forecasts.state().items()}
        return state | {"days": np.array([day.toordinal() for day in self.days])}

    def fits(self, state: dict[str, Array]) -> bool:
        """Whether a state is of a net with this one's tables."""
        own, stored = self.net.state_dict(), _under("net", state)
        return own.keys() == stored.keys() and all(own[name].shape == stored[name].shape for name in own)

    def restore(self, state: dict[str, Array]) -> None:
        self.net.load_state_dict({name: torch.from_numpy(array) for name, array in _under("net", state).items()})
        for kind, forecasts in self.forecasts.items():
            forecasts.restore(_under(kind, state))
        self.days = [date.fromordinal(day) for day in state["days"]]


def _under(kind: str, state: dict[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(f"{kind}/"): state[name] for name in state if name.startswith(f"{kind}/")}
