"""Runs the desk: one thread follows the topics into the pool, while the web server reads it."""

from collections.abc import Callable
from threading import Event

from consumers.access import Gate
from consumers.desk.desk import Desk
from consumers.desk.pages import application
from consumers.web import serving
from copytaster.settings import Settings
from exporters.metrics import WebMetrics
from exporters.probes import watched


def serve(settings: Settings, stop: Event, on_ready: Callable[[str], None]) -> None:
    """`on_ready` is given the desk's address."""

    def work() -> None:
        with (
            Desk.open(settings) as desk,
            serving(application(desk, gate), gate.host, settings.desk_port, stop) as address,
        ):
            metrics.serving = True
            on_ready(address)
            desk.follow(stop, metrics)

    gate, metrics = Gate(settings, "desk"), WebMetrics("desk")
    watched(settings, metrics, stop, work)
