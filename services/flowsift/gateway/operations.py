"""Runs the gateway, with its probes and metrics."""

import threading
import time
from collections.abc import Callable, Iterator
from functools import cache, partial

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flowsift.access.http import serve_http
from flowsift.access.roles import Caller
from flowsift.client.status import ModelStatus
from flowsift.flows.errors import Unavailable
from flowsift.gateway.app import create_app
from flowsift.gateway.deps import Admin, Backend
from flowsift.gateway.doorman import API
from flowsift.gateway.routes.status import status
from flowsift.monitoring.metrics import at_scrape, gauge
from flowsift.registry.rest import Registry
from flowsift.settings.service import ServiceSettings
from flowsift.store import heartbeats, tokens
from flowsift.store.database import Store

router = APIRouter(tags=["status"])
REQUESTS = Histogram(
    "flowsift_http_request_seconds",
    "Time to the start of the answer.",
    ["route", "status"],
    buckets=(0.01, 0.05, 0.25, 1, 5, 30),
)
INTERNAL_ERRORS = Counter("flowsift_http_internal_errors", "Requests that got status 500.")


def serve(settings: ServiceSettings, stop: threading.Event) -> None:
    store = Store(settings.database)
    with settings.listen("gateway") as listener:
        store.migrate()
        given = settings.ops_token.get_secret_value() if settings.ops_token else None
        tokens.ensure_local(store, settings.home, given)
        backend = Backend(settings, store, Registry(cache(store.deployment_id)))
        app = create_app(backend)
        app.include_router(router)
        at_scrape(partial(_deployment_metrics, backend))
        with (
            settings.announce("gateway", listener.getsockname()[1]) as url,
            heartbeats.beating(store, "gateway", url, lambda: {"ready": True}),
        ):
            serve_http(_timed(app), listener, settings, stop)


@router.get("/livez", include_in_schema=False)
@router.get("/readyz", include_in_schema=False)
async def alive() -> Response:
    """For a load balancer. A gateway listens only while it is ready."""
    return Response("ok\n", media_type="text/plain")


@router.get(f"{API}/metrics", response_class=Response)
def metrics(_: Admin) -> Response:
    """This gateway's Prometheus metrics, which include every model's."""
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


def _timed(app: ASGIApp) -> ASGIApp:
    async def timed(scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def observed(message: Message) -> None:
            if message["type"] == "http.response.start":
                # The route's name, since a caller could invent paths without end.
                route = getattr(scope.get("route"), "name", "none")
                REQUESTS.labels(route, message["status"]).observe(time.perf_counter() - started)
                INTERNAL_ERRORS.inc(message["status"] == 500)
            await send(message)

        await app(scope, receive, observed)

    return timed


def _deployment_metrics(backend: Backend) -> Iterator[Metric]:
    """What `flowsift status` shows."""
    try:
        state = status(backend, Caller(0, "metrics", "ops"))
    except Unavailable:
        return
    replicas = {name: s.replicas if s.ready else 0 for name, s in state.services.items()}
    yield gauge("replicas", "Replicas that run; 0 unless one is ready.", "component", replicas)
    readings: tuple[tuple[str, str, Callable[[ModelStatus], float]], ...] = (
        ("champion_version", "The champion; 0 for none.", lambda m: m.champion or 0),
        ("reviews_waiting", "Reviews in the queue.", lambda m: m.queue),
        ("labels", "Labels in force, the reference's too.", lambda m: m.labels + m.reference),
        ("promotion_paused", "1 while automatic promotion is paused.", lambda m: bool(m.paused)),
        ("model_problems", "Problems that `flowsift status` lists.", lambda m: len(m.problems)),
        (
            "probes_silent",
            "Probes that have stopped sending.",
            lambda m: sum(probe.silent for probe in m.probes),
        ),
        (
            "replicas_behind",
            "Inference replicas that do not serve the champion.",
            lambda m: sum(version != (m.champion or 0) for version in m.serving),
        ),
    )
    for name, text, read in readings:
        yield gauge(name, text, "model", {model.name: read(model) for model in state.models})
    for name, text in (
        ("flows_seen", "Flows that inference has classified, up to the last closed batch."),
        ("shortlist_dropped", "Flows that the shortlist had no room for."),
    ):
        family = CounterMetricFamily(f"flowsift_{name}", text, labels=["model"])
        for model in state.models:
            family.add_metric([model.name], getattr(model, name))
        yield family
