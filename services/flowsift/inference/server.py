"""Starts the gRPC server and its background threads."""

import gc
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial

import grpc
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from flowsift import engine
from flowsift.flows.schema import Schema
from flowsift.flows.wire import MAX_MESSAGE_BYTES
from flowsift.inference.cache import Cache
from flowsift.inference.catalog import Entry
from flowsift.inference.doorman import Doorman
from flowsift.inference.follower import Follower, rehearse
from flowsift.inference.methods import Health, methods
from flowsift.inference.servicer import Servicer
from flowsift.inference.switchboard import Switchboard
from flowsift.inference.writer import Writer
from flowsift.monitoring.metrics import at_scrape, gauge
from flowsift.settings.service import ServiceSettings, join
from flowsift.store import heartbeats
from flowsift.store.database import Store

REFRESH_SECONDS = 0.5
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # No compression: a small message could unpack to a thousand times the limit.
    ("grpc.compression_enabled_algorithms_bitset", 1),
    # A stream whose probe has vanished gives its place back.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]
log = logging.getLogger(__name__)


def serve(settings: ServiceSettings, stop: threading.Event, worker: int | None = None) -> None:
    """A `worker` shares its port with others, whose supervisor has checked and announced it."""
    port = settings.inference_port
    if worker is None:
        with settings.listen("inference") as free:
            port = free.getsockname()[1]
    # By default, a background job would keep the GIL from a call for 5 ms at a time.
    sys.setswitchinterval(0.0005)
    store = Store(settings.database)
    follower, writer = Follower(store, Cache(settings.home.folder("cache"))), Writer(store)
    rehearse(Entry(0, "", Schema(("number",), ("category",)), "default", {}, {}, frozenset()))
    follower.restore()

    def drain() -> None:
        writer.drain(follower.served.values())

    health = Health()
    offered = methods(Servicer(follower, store, settings.preset), health)
    doorman = Doorman(follower, offered, settings.max_calls, settings.max_streams)
    at_scrape(doorman.metrics)
    at_scrape(partial(_metrics, follower))
    # By default, any second server would silently share the port.
    server = Switchboard(
        doorman.answer, [*_OPTIONS, ("grpc.so_reuseport", int(worker is not None))]
    )
    server.start(join(settings.host, port), _credentials(settings))
    jobs = [follower.refresh_catalog, follower.refresh_aliases, drain]
    threads = [threading.Thread(target=_repeat, args=(job, stop), daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    place = f"{settings.address('inference', port)} {worker or 0}"
    with (
        settings.announce("inference", port) if worker is None else nullcontext(),
        heartbeats.beating(store, "inference", place, follower.report),
    ):
        while not (follower.ready.wait(0.1) or stop.is_set()):
            pass
        health.set(serving=True)
        threading.Thread(target=_warm, daemon=True).start()
        stop.wait()
        health.set(serving=False)
        server.stop(settings.drain_seconds)
        threads[-1].join(3)
        drain()


def _credentials(settings: ServiceSettings) -> grpc.ServerCredentials | None:
    if settings.tls_cert is None:
        return None
    pair = (settings.tls_key or settings.tls_cert).read_bytes(), settings.tls_cert.read_bytes()
    probes = settings.probe_ca.read_bytes() if settings.probe_ca else None
    return grpc.ssl_server_credentials([pair], probes, bool(probes))


def _metrics(follower: Follower) -> Iterator[Metric]:
    report = follower.report()
    yield gauge("served_version", "The version served; 0 for none.", "model", report["serving"])
    yield GaugeMetricFamily(
        "flowsift_inference_outages",
        "Of the database and MLflow, how many do not answer.",
        len(report["problems"]),
    )


def _warm() -> None:
    """So that the first champion is served in time. Loading a version warms what it needs."""
    engine.warm()
    # The libraries' objects never die, and a collection that walks them stalls every call.
    gc.freeze()


def _repeat(job: Callable[[], None], stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            job()
        except Exception:
            log.exception("a background job failed, and will be tried again")
        stop.wait(REFRESH_SECONDS)
