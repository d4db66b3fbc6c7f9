"""Runs an ASGI application on a socket until told to stop."""

import math
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from starlette.types import ASGIApp

from flowsift.settings.service import ServiceSettings


def serve_http(
    app: ASGIApp, listener: socket.socket, settings: ServiceSettings, stop: threading.Event
) -> None:
    # No access log: a sign-in link's address is a secret.
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=math.ceil(settings.drain_seconds),
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    server = uvicorn.Server(config)
    # Connections inherit this. Without it, each answer on a kept-alive one is 40 ms late.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # In another thread, uvicorn leaves the signals to us.
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(server.run, [listener])
        running.add_done_callback(lambda _: stop.set())
        stop.wait()
        server.should_exit = True
        running.result()
