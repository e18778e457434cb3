"""A feed server on loopback."""

import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from xml.sax.saxutils import escape
from zlib import crc32


def rss(items, encoding="utf-8"):
    entries = "".join(
        "<item>" + "".join(f"<{k}>{escape(v)}</{k}>" for k, v in item.items()) + "</item>" for item in items
    )
    text = f'<?xml version="1.0" encoding="{encoding}"?>'
    text += f'<rss version="2.0"><channel><title>Wire</title>{entries}</channel></rss>'
    return text.encode(encoding)


class Handler(BaseHTTPRequestHandler):
    """A path's content is bytes, a status, "hang", or the address to redirect to."""

    def do_GET(self):
        content = self.server.feeds.get(self.path.partition("?")[0], 404)
        if content == "hang":
            time.sleep(20)
            return
        body, headers = (content, {"ETag": f'"{crc32(content)}"'}) if isinstance(content, bytes) else (b"", {})
        status = 200 if body else content
        if isinstance(content, str):
            status, headers = 302, {"Location": content}
        elif body and self.headers.get("If-None-Match") == headers["ETag"]:
            status, body = 304, b""
        self.server.log.append((self.path, status))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body), "Content-Type": "text/xml"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def url(self, path):
        return f"http://127.0.0.1:{self.server_port}{path}"

    def handle_error(self, *_):  # a client that has seen enough hangs up
        pass


@contextmanager
def feed_server(feeds):
    with Server(("127.0.0.1", 0), Handler) as server:
        server.feeds, server.log = feeds, []
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
