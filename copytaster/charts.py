"""Line charts as inline SVG, and the Jinja environment of the pages that show them. They need no script."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 480, 250, 46, 22, 12, 28
Points = Sequence[tuple[float, float]]
Format = Callable[[float], str]
PERCENT: Format = lambda value: f"{round(100 * value, 2):g}%"  # noqa: E731
NUMBER: Format = "{:,g}".format
DAY: Format = lambda ordinal: f"{date.fromordinal(round(ordinal)):%-d %b}"  # noqa: E731


def templates(package: str) -> Environment:
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("copytaster")])
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


@dataclass(frozen=True)
class Chart:
    """Places everything in pixels; templates/chart.html draws it. `guide` names a series that is only a reference."""

    title: str
    note: str
    series: Mapping[str, Points]
    x_format: Format = DAY
    y_format: Format = NUMBER
    from_zero: bool = True
    guide: str = ""

    def layout(self) -> dict[str, object]:
        xs, ys = zip(*[point for points in self.series.values() for point in points] or [(1, 0)], strict=True)
        x_ticks = _ticks(min(xs), max(xs), least=self.x_format is DAY)
        y_ticks = _ticks(0 if self.from_zero else min(ys), max(ys))
        low, high = (min(xs), max(max(xs), min(xs) + 1)) if self.x_format is DAY else (x_ticks[0], x_ticks[-1])

        def x(value: float) -> float:
            return round(LEFT + (value - low) / (high - low) * (WIDTH - LEFT - RIGHT), 1)

        def y(value: float) -> float:
            return round(
                HEIGHT - BOTTOM - (value - y_ticks[0]) / (y_ticks[-1] - y_ticks[0]) * (HEIGHT - TOP - BOTTOM), 1
            )

        return {
            "width": WIDTH,
            "height": HEIGHT,
            "left": LEFT,
            "right": WIDTH - RIGHT,
            "x_ticks": [(x(tick), self.x_format(tick)) for tick in x_ticks if low <= tick <= high],
            "y_ticks": [(y(tick), self.y_format(tick)) for tick in y_ticks],
            "lines": {
                name: [
                    (x(a), y(b), f"{name}, {self.x_format(a)}: {self.y_format(float(f'{b:.3g}'))}") for a, b in points
                ]
                for name, points in self.series.items()
            },
        }


def _ticks(low: float, high: float, least: float = 0) -> list[float]:
    """About five round values that cover the range."""
    rough = max((high - low) / 5, least, 1e-4)
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.999)
    first = math.floor(low / step + 1e-9)
    return [n * step for n in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]
