"""What the benchmarks of speed share."""

import resource
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from copytaster.settings import Settings
from launcher.services import COMMAND, environment


def variables(settings: Settings) -> dict[str, str]:
    """For a process that may be one of the benchmarks."""
    return environment(settings) | {"PYTHONPATH": str(Path(__file__).parents[1])}


def seconds(
    settings: Settings,
    *words: str | Path,
    program: Sequence[str | Path] = COMMAND,
    clock: Callable[[], float] = time.monotonic,
) -> float:
    start = clock()
    subprocess.run([*program, *words], env=variables(settings), cwd=settings.data_dir, check=True, capture_output=True)
    return clock() - start


def childrens_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def print_turns(name: str, pairs: Sequence[tuple[float, float]]) -> None:
    """Our rate and a peer's, in three turns. A machine's speed drifts, so the middle ratio counts."""
    low, (ours, theirs), high = sorted(pairs, key=lambda pair: pair[0] / pair[1])
    span = f"{low[0] / low[1]:.2f} to {high[0] / high[1]:.2f}"
    print(f"{name:40} {ours:7,.0f} / {theirs:6,.0f}  {ours / theirs:.2f}× ({span})", flush=True)
