"""The command line's grammar. What a command needs is imported only once it has been chosen."""

import argparse
import gc
import io
import signal
import sys
from datetime import date
from importlib import import_module
from pathlib import Path
from typing import Any

from copytaster.errors import CopytasterError
from copytaster.reader import RECIPE as READER
from launcher.logs import log, start_logging

# The settings that each command takes as flags, by the start or the end of their names.
KAFKA = ("kafka_", "topic_prefix", "_topic", "fields", "date_order")
FILES = ("fields", "date_order", "encoding")
REDIS = ("redis_", "topic_prefix")
COMPUTE = ("timezone", "device", "threads")
DESK = ("desk_",)
SERVICE = ("metrics_", "wait_")
RANKER = ("reader_host", "reader_p")
MODEL = ("model", "attention_", "target_recall", "reading_budget")
# The commands whose output goes to a log collector, to which a failure is one more entry.
LOGGED = ("score", "desk", "crawl", "keep", "train", "serve")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def iso_date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date like 2027-01-31") from None


def grammar(with_settings: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "copytaster",
        description="Learns a news desk's taste from its picks, and hands the editors a shortlist.",
        epilog="Start with `copytaster demo`. Each setting is also a COPYTASTER_* variable, or a line of .env.",
    )
    top = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, runs: str, summary: str, *settings: str, under: Any = top) -> Any:
        own = under.add_parser(name, help=summary, description=summary)
        own.set_defaults(runs=runs)
        if with_settings:
            _add_settings(own, settings)
        return own.add_argument

    def reading(add: Any, **options: Any) -> None:
        add("file", type=Path, help="JSON Lines, CSV, TSV or Parquet, gzipped or not; - is standard input", **options)
        add("--picks", type=Path, metavar="FILE", help="a list of the ids that were picked")
        add("--skip-bad-rows", action="store_true", help="report bad rows, and do without them")

    def family(name: str, summary: str) -> Any:
        return top.add_parser(name, help=summary, description=summary).add_subparsers(required=True, metavar="ACTION")

    add = command(
        "demo",
        "demo:demo",
        "replay FILE, or a generated newsroom, through the whole system on this machine",
        *COMPUTE,
        *MODEL,
        *FILES,
        *DESK,
        *READER,
    )
    reading(add, nargs="?")
    add("--last-days", type=positive, default=10, metavar="N", help="days to replay; earlier ones are history (10)")
    add("--exit", action="store_true", help="stop after the last day, and open no desk")

    everything = *COMPUTE, *MODEL, *DESK, "data_dir", "poll_", "audit_", "metrics_"
    add = command("run", "run:run", "run everything on this machine, from a list of feeds to the desk", *everything)
    add("feeds", type=Path, help="feed addresses, one a line, or OPML")

    add = command(
        "local", "operate:local", "run Kafka and Redis on this machine until stopped", *KAFKA[1:3], "data_dir"
    )
    add("--dir", type=Path, help="where they keep their data (DATA_DIR/services)")
    add("--kafka-port", type=int, default=9092, metavar="PORT", help="(9092)")
    add("--redis-port", type=int, default=6379, metavar="PORT", help="(6379)")

    command("topics", "operate:topics", "create the missing topics", *KAFKA, "wait_")
    command("check", "check:check", "report access, retention and how often each field is filled", *KAFKA, *REDIS)

    add = command("produce", "operate:produce", "send a file's articles and picks to the topics", *KAFKA, *FILES)
    reading(add)

    add = command(
        "crawl", "operate:crawl", "poll feeds into the article topic", *KAFKA, *REDIS, *SERVICE, "data_dir", "poll_"
    )
    add("feeds", type=Path, help="feed addresses, one a line, or OPML")
    add("--once", action="store_true", help="poll each feed once, and exit")

    command("desk", "operate:desk", "serve the editors' page", *KAFKA, *REDIS, *COMPUTE, *DESK, *SERVICE, "data_dir")

    add = command(
        "score",
        "operate:score",
        "score the article topic",
        *KAFKA,
        *REDIS,
        *COMPUTE,
        *SERVICE,
        "scorer_",
        "audit_",
        "expect_",
    )
    add("--drain", action="store_true", help="exit once caught up")

    add = command(
        "train",
        "learn:train",
        "learn what is due and publish it",
        *KAFKA,
        *REDIS,
        *COMPUTE,
        *MODEL,
        *READER,
        "data_dir",
    )
    add("--through", type=iso_date, metavar="DATE", help="the last day to learn (yesterday)")
    add("--force", action="store_true", help="go on despite unmatched labels, or a set that ranks far worse")
    dates = {"type": iso_date, "nargs": "+", "action": "extend", "default": [], "metavar": "DATE"}
    add("--leave-out", help="unlearn these days, and never learn them", **dates)
    add("--put-back", help="learn days that were left out after all", **dates)

    summary = "stay with DATA_DIR: refill an emptied Redis, and serve the trainer's metrics"
    add = command("keep", "keeper:keep", summary, *KAFKA, *REDIS, *COMPUTE, *MODEL, "metrics_", "data_dir")
    add("--train", action="store_true", help="also run `train` whenever a day has ended")

    add = command("backtest", "learn:backtest", "replay a file day by day, with no services", *COMPUTE, *MODEL, *FILES)
    reading(add)
    add("--last-days", type=positive, default=28, metavar="N", help="days to judge (28)")
    add("--scores", type=Path, metavar="OUT.csv", help="write each judged article's id and score")
    add("--report", type=Path, metavar="OUT.html", help="write a page of charts")

    add = command(
        "explain", "explain:explain", "say why an article got its score", *KAFKA, *REDIS, *COMPUTE, *FILES, "data_dir"
    )
    add("id", help="the article's id")
    add("--file", type=Path, help="find the article in this file, not in the archive or the topic")
    add("--model-set", metavar="NAME", help="a stored set, in place of the current one")
    add("--json", action="store_true", help="print JSON")

    models = family("models", "list, roll back and restore model sets")
    command("list", "models:show", "list the stored sets", "data_dir", *REDIS, under=models)
    add = command("rollback", "models:rollback", "serve an earlier set until `unpin`", "data_dir", *REDIS, under=models)
    add("name", nargs="?", help="by default the set before the current one")
    command("quality", "models:quality", "show how well each day was really served", "data_dir", under=models)
    command("unpin", "models:unpin", "serve the newest set again", "data_dir", *REDIS, under=models)
    command("restore", "models:restore", "put the current set back into Redis", "data_dir", *REDIS, under=models)

    letters = family("dead-letters", "see and resend the records that could not be used")
    add = command("list", "letters:show", "list those not yet replayed", *KAFKA, "replay_", under=letters)
    add("--json", action="store_true", help="print JSON Lines, with the whole records")
    command("replay", "letters:replay", "send them back to their topics", *KAFKA, "replay_", under=letters)

    reader = family("reader", "rank the picks for each reader")
    logs = "timezone", "threads", "encoding", "date_order"
    add = command("train", "reader:train", "train on a log in MIND's layout", *READER, *logs, "device", under=reader)
    add("dir", type=Path, help="it holds news.tsv, behaviors.tsv and perhaps bodies.tsv")
    add("--out", type=Path, required=True, metavar="MODEL", help="the folder to write the model to")
    add("--seed", type=int, default=0, metavar="N", help="(0)")
    for name, summary in (("evaluate", "print MIND's figures for a log"), ("predict", "write MIND's prediction.txt")):
        add = command(name, f"reader:{name}", summary, *logs, under=reader)
        add("model", type=Path, help="a folder from `reader train`, or DATA_DIR")
        add("dir", type=Path, help="a log in MIND's layout")
        add("--live", action="store_true", help="use the log's clicks from before each impression")
    add("--out", type=Path, default=Path("prediction.txt"), metavar="FILE", help="(prediction.txt)")
    command("serve", "reader:serve", "answer POST /rank", *KAFKA, *REDIS, *RANKER, *SERVICE, *logs[:2], under=reader)
    add = command("forget", "reader:forget", "erase a reader for good", *KAFKA, *REDIS, "data_dir", under=reader)
    add("user", help="the reader's id, as in the impressions")

    add = command("drill", "drill:drill", "break a scratch system in many ways, and check that nothing is lost")
    add("--articles", type=positive, default=100_000, metavar="N", help="(100000)")
    add("--seed", type=int, default=0, metavar="N", help="decides the order and the moments of the faults (0)")
    return parser


def _add_settings(parser: argparse.ArgumentParser, marks: tuple[str, ...]) -> None:
    from copytaster.settings import Settings, shown_default

    group, short = parser.add_argument_group("settings"), "reader_" if " reader " in parser.prog else "desk_"
    for name, field in Settings.model_fields.items():
        if name.startswith(marks) or name.endswith(tuple(mark for mark in marks if mark.startswith("_"))):
            text = f"{field.description} ({shown_default(name)})".removesuffix(" ()").replace("%", "%%")
            flags = dict.fromkeys("--" + own.replace("_", "-") for own in (name.removeprefix(short), name))
            group.add_argument(*flags, dest=f"set:{name}", metavar=name.rpartition("_")[2].upper(), help=text)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a headline may not fit the locale
    words = sys.argv[1:] or ["--help"]
    arguments = vars(grammar(with_settings=not words[0].startswith("-")).parse_args(words))
    module, function = arguments.pop("runs").split(":")
    flags = {name.removeprefix("set:"): arguments.pop(name) for name in list(arguments) if name.startswith("set:")}
    if "picks" in arguments:
        from copytaster.files import Source

        file, *options = (arguments.pop(name) for name in ("file", "picks", "skip_bad_rows"))
        arguments["source"] = file and Source(file, *options)
    start_logging()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)  # so that child processes are stopped too
    try:
        from copytaster.settings import read_settings

        settings = read_settings(**flags)
        command = getattr(import_module(f"launcher.{module}"), function)
        gc.set_threshold(50_000)  # else each batch's short-lived records set off a walk through all the libraries
        command(settings, **arguments)
    except (CopytasterError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        if sys.stderr.isatty() or function not in LOGGED:
            sys.exit(f"copytaster: {cause}")
        log.error("%s", cause)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
