"""`copytaster run`: the whole system on this machine, for real."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

from consumers.access import Gate
from copytaster import broker
from copytaster.errors import CopytasterError
from copytaster.settings import Settings
from launcher.operate import stop_signal
from launcher.services import COMMAND, environment, local_services, stop_process
from producers.feedlist import read_feed_list


def run(settings: Settings, feeds: Path) -> None:
    read_feed_list(feeds)
    Gate(settings, "desk")  # refused now, not after the services have started
    with local_services(settings.data_dir / "services") as services, ExitStack() as children:

        def start(*words: str) -> subprocess.Popen[bytes]:
            child = subprocess.Popen([*COMMAND, *words], env=environment(own), cwd=own.data_dir / "services")
            children.callback(stop_process, child)
            return child

        own = settings.elsewhere(**services.settings, data_dir=settings.data_dir.resolve())
        broker.create_topics(own)
        stop, quiet = stop_signal(), "--metrics-port=0"  # the port is the scorer's
        lasting = {"scorer": start("score"), "desk": start("desk", quiet), "keeper": start("keep", "--train", quiet)}
        lasting["crawler"] = start("crawl", str(feeds.resolve()), quiet)
        while not stop.wait(1):
            services.require_running()
            for name, child in lasting.items():
                if child.poll() is not None:
                    raise CopytasterError(f"the {name} has stopped, so everything has")
