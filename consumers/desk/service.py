"""Runs the desk: one thread follows the topics into the pool, while the web server reads it."""

import logging
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import uvicorn

from consumers.desk.access import require_safe_address
from consumers.desk.desk import Desk
from consumers.desk.pages import application
from copytaster.errors import CopytasterError
from copytaster.settings import Settings

log = logging.getLogger(__name__)


def serve(settings: Settings, stop: Event, on_ready: Callable[[str], None]) -> None:
    """`on_ready` is given the desk's address."""
    require_safe_address(settings)
    host = settings.desk_host
    try:
        listener = socket.create_server((host, settings.desk_port), family=socket.getaddrinfo(host, None)[0][0])
    except OSError as error:
        raise CopytasterError(f"the desk cannot listen on {host}:{settings.desk_port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, Desk.open(settings) as desk, ThreadPoolExecutor() as threads:
        config = uvicorn.Config(application(desk), log_level="error", proxy_headers=False, timeout_graceful_shutdown=10)
        server = uvicorn.Server(config)
        on_ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/")
        serving = threads.submit(server.run, [listener])
        serving.add_done_callback(lambda _: stop.set())
        try:
            desk.follow(stop)
        finally:
            server.should_exit = True
        serving.result()
