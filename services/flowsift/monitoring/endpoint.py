"""/livez, /readyz and /metrics on their own port, which answers however busy the main one is."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from flowsift.monitoring.vitals import VITALS


def start_monitor(listener: socket.socket, stop: threading.Event) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, kind, body = 200, "text/plain", b"ok\n"
            path = self.path.partition("?")[0]
            if path == "/metrics":
                kind, body = CONTENT_TYPE_LATEST, generate_latest()
            elif path not in ("/livez", "/readyz"):
                status, body = 404, b"try /livez, /readyz or /metrics\n"
            elif path == "/readyz" and (stop.is_set() or not VITALS.is_ready()):
                status, body = 503, b"draining\n" if stop.is_set() else b"starting\n"
            self.send_response_only(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object, **__: object) -> None:
            """A line for each scrape would drown the log."""

    server = ThreadingHTTPServer(("", 0), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, name="monitor", daemon=True).start()
