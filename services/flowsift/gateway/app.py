"""Puts the REST service together, and runs it."""

import threading
from functools import cache
from importlib.metadata import version

from fastapi import FastAPI

from flowsift.access.http import serve_http
from flowsift.gateway import pages, problems
from flowsift.gateway.deps import Backend
from flowsift.gateway.doorman import API, Doorman
from flowsift.gateway.evidence.dossier import Dossiers
from flowsift.gateway.routes import (
    insight,
    labels,
    models,
    reviews,
    status,
    tokens,
    transfer,
    versions,
)
from flowsift.registry.rest import Registry
from flowsift.settings.service import ServiceSettings
from flowsift.store import heartbeats
from flowsift.store import tokens as stored_tokens
from flowsift.store.database import Store

ROUTES = (status, models, reviews, insight, labels, transfer, versions, tokens)


def create_app(backend: Backend) -> FastAPI:
    app = FastAPI(
        title="flowsift",
        version=version("flowsift"),
        description="Reviews, labels and versions. Send a token as `Authorization: Bearer TOKEN`.",
        # Both pages would load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        responses={"4XX": problems.DOCUMENTED, "503": problems.DOCUMENTED},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.backend, app.state.dossiers = backend, Dossiers(backend.registry)
    for file in ROUTES:
        app.include_router(file.router, prefix=API)
    app.include_router(tokens.public)
    pages.install(app)
    app.add_middleware(Doorman)
    problems.install(app)
    return app


def serve(settings: ServiceSettings, stop: threading.Event) -> None:
    store = Store(settings.database)
    with settings.listen("gateway") as listener:
        store.migrate()
        stored_tokens.ensure_local(store, settings.home)
        app = create_app(Backend(settings, store, Registry(cache(store.deployment_id))))
        url = f"http://{settings.local_address(listener.getsockname()[1])}"
        with (
            settings.home.announce("gateway", url),
            heartbeats.beating(store, "gateway", url, lambda: {"ready": True}),
        ):
            serve_http(app, listener, stop)
