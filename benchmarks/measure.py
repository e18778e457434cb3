"""What a command costs, in a process of its own."""

import subprocess
import time
from pathlib import Path

from copytaster.settings import Settings
from launcher.services import COMMAND, environment


def seconds(settings: Settings, *words: str | Path) -> float:
    start, variables = time.monotonic(), environment(settings)
    subprocess.run([*COMMAND, *words], env=variables, cwd=settings.data_dir, check=True, capture_output=True)
    return time.monotonic() - start
