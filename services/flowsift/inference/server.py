"""Starts the gRPC server and its background threads."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from flowsift import engine
from flowsift.flows.schema import Schema
from flowsift.flows.wire import MAX_MESSAGE_BYTES
from flowsift.inference.cache import Cache
from flowsift.inference.catalog import Entry
from flowsift.inference.follower import Follower, rehearse
from flowsift.inference.servicer import Servicer
from flowsift.inference.writer import Writer
from flowsift.settings.service import ServiceSettings, join
from flowsift.store import heartbeats
from flowsift.store.database import Store
from flowsift.v1 import inference_pb2, inference_pb2_grpc

SERVICE = inference_pb2.DESCRIPTOR.services_by_name["InferenceService"].full_name
REFRESH_SECONDS = 0.5
# A stream holds its thread for as long as it is open.
MAX_CALLS = 256
log = logging.getLogger(__name__)


def serve(settings: ServiceSettings, stop: threading.Event) -> None:
    with settings.listen("inference") as free:
        port = free.getsockname()[1]
    store = Store(settings.database)
    follower, writer = Follower(store, Cache(settings.home.folder("cache"))), Writer(store)
    rehearse(Entry(0, "", Schema(("number",), ("category",)), "default", {}, {}, frozenset()))
    follower.restore()

    def drain() -> None:
        writer.drain(follower.served.values())

    server, checks = _server(Servicer(follower, store, settings.preset))
    server.add_insecure_port(join(settings.host, port))
    server.start()
    jobs = [follower.refresh_catalog, follower.refresh_aliases, drain]
    threads = [threading.Thread(target=_repeat, args=(job, stop), daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    address = settings.local_address(port)
    with (
        settings.home.announce("inference", address),
        heartbeats.beating(store, "inference", address, follower.report),
    ):
        while not (follower.ready.wait(0.1) or stop.is_set()):
            pass
        for service in ("", SERVICE):
            checks.set(service, health_pb2.HealthCheckResponse.SERVING)
        # So that the first champion is served in time. Loading a version warms what it needs.
        threading.Thread(target=engine.warm, daemon=True).start()
        stop.wait()
        checks.enter_graceful_shutdown()
        server.stop(grace=3).wait()
        threads[-1].join(3)
        drain()


def _server(servicer: Servicer) -> tuple[grpc.Server, health.HealthServicer]:
    server = grpc.server(
        ThreadPoolExecutor(MAX_CALLS),
        maximum_concurrent_rpcs=MAX_CALLS,
        # By default, a second server would silently share the port.
        options=[("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)],
    )
    checks = health.HealthServicer()
    checks.set("", health_pb2.HealthCheckResponse.NOT_SERVING)
    inference_pb2_grpc.add_InferenceServiceServicer_to_server(servicer, server)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection([SERVICE, health.SERVICE_NAME], server)
    return server, checks


def _repeat(job: Callable[[], None], stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            job()
        except Exception:
            log.exception("a background job failed, and will be tried again")
        stop.wait(REFRESH_SECONDS)
