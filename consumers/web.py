"""A web server beside a consume loop. If the server fails, the loop is stopped."""

import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import uvicorn
from fastapi import FastAPI

from copytaster.errors import CopytasterError


@contextmanager
def serving(app: FastAPI, host: str, port: int, stop: Event) -> Iterator[str]:
    """Yields the server's address."""
    try:
        listener = socket.create_server((host, port), family=socket.getaddrinfo(host, None)[0][0])
    except OSError as error:
        raise CopytasterError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(app, log_level="error", log_config=None, proxy_headers=False, timeout_graceful_shutdown=10)
    server = uvicorn.Server(config)
    with listener, ThreadPoolExecutor() as threads:
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        running = threads.submit(server.run, [listener])
        running.add_done_callback(lambda _: None if server.should_exit else stop.set())
        try:
            yield address
        finally:
            server.should_exit = True
        running.result()
