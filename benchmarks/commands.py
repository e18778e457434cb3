"""Each command's wall time on three generated days of 500 articles, and of 50,000: ten times a large desk's.

python -m benchmarks.commands
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import seconds
from copytaster.settings import Settings, read_settings
from launcher.services import local_services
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


def times_at(settings: Settings, size: int) -> list[float]:
    """A tenth as many malformed records as a day has articles, and a log of as many impressions."""
    (folder := settings.data_dir).mkdir()
    kit.write_jsonl(folder / "articles.jsonl", kit.newsroom(days=3, per_day=size))
    write_log(folder / "log", visits=size, articles=size // 5, readers=size // 5)
    times = []
    for command in COMMANDS:
        if command.startswith("score"):
            kit.send(settings, "articles", [b"{"] * (size // 10))
        times.append(seconds(settings, *command.split()))
    return times


def main() -> None:
    with TemporaryDirectory() as folder, local_services(Path(folder, "services")) as services:
        place = services.settings | {"metrics_port": 0}
        desks = {size: {"data_dir": Path(folder, str(size)), "topic_prefix": f"{size}."} for size in (500, 50_000)}
        small, large = (times_at(read_settings().elsewhere(**place, **own), size) for size, own in desks.items())
    for command, *times in zip(COMMANDS, small, large, strict=True):
        print("{:60} {:6.1f} s {:6.1f} s".format(command, *times))


if __name__ == "__main__":
    main()
