"""The port on which a service is watched: /metrics, /live and /ready."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from threading import Event, Thread

from prometheus_client import MetricsHandler

from copytaster.consume import start
from copytaster.errors import CopytasterError
from copytaster.settings import Settings
from exporters.metrics import Vitals


def watched(settings: Settings, vitals: Vitals, stop: Event, work: Callable[[], None]) -> None:
    """Do a service's work with its probes up, so that they answer while it waits for Kafka or Redis too."""
    port = vitals.port if settings.metrics_port is None else settings.metrics_port
    with _serving(vitals, settings.metrics_host, port):
        start(settings, work, stop, vitals)


@contextmanager
def _serving(vitals: Vitals, host: str, port: int) -> Iterator[None]:
    class Handler(MetricsHandler):
        registry = vitals.registry
        timeout = 10

        def do_GET(self) -> None:
            if (probe := {"/live": vitals.stuck, "/ready": vitals.unready}.get(self.path)) is None:
                return super().do_GET()
            obstacle = probe()
            self.send_response(503 if obstacle else 200)
            self.send_header("content-type", "text/plain")
            self.end_headers()
            self.wfile.write(f"{obstacle or 'ok'}\n".encode())

    if not port:
        yield
        return
    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise CopytasterError(f"cannot serve metrics on {host}:{port}: {error.strerror}; set --metrics-port") from None
    with server:
        Thread(target=server.serve_forever, name="probes", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
