"""Each command's wall time on three generated days of 500 articles, and of 50,000: ten times a large desk's.

python -m benchmarks.commands
"""

import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from copytaster.settings import Settings, read_settings
from launcher.services import COMMAND, environment, local_services
from tests import kit
from tests.reader.logs import write_log

COMMANDS = f"""topics
produce articles.jsonl
check
train
train
score --drain
explain generated-{kit.LAST_DAY}-7
models list
models restore
dead-letters list
dead-letters replay
backtest articles.jsonl --last-days 1 --report report.html
reader train log --out model --model xgboost --views T
reader evaluate model log --live
reader predict model log
reader forget U1""".splitlines()


def seconds(settings: Settings, size: int) -> list[float]:
    """A tenth as many malformed records as a day has articles, and a log of as many impressions."""
    (folder := settings.data_dir).mkdir()
    kit.write_jsonl(folder / "articles.jsonl", kit.newsroom(days=3, per_day=size))
    write_log(folder / "log", visits=size, articles=size // 5, readers=size // 5)
    times = []
    for command in COMMANDS:
        if command.startswith("score"):
            kit.send(settings, "articles", [b"{"] * (size // 10))
        start = time.monotonic()
        subprocess.run(
            [*COMMAND, *command.split()], env=environment(settings), cwd=folder, check=True, capture_output=True
        )
        times.append(time.monotonic() - start)
    return times


def main() -> None:
    with TemporaryDirectory() as folder, local_services(Path(folder, "services")) as services:
        place = services.settings | {"metrics_port": 0}
        small, large = (
            seconds(read_settings().elsewhere(**place, data_dir=Path(folder, str(size)), topic_prefix=f"{size}."), size)
            for size in (500, 50_000)
        )
    for command, *times in zip(COMMANDS, small, large, strict=True):
        print("{:60} {:6.1f} s {:6.1f} s".format(command, *times))


if __name__ == "__main__":
    main()
