"""Puts the REST service together. `operations` runs it."""

from importlib.metadata import version

from fastapi import FastAPI

from flowsift.gateway import pages, problems
from flowsift.gateway.deps import Backend
from flowsift.gateway.doorman import API, Doorman
from flowsift.gateway.evidence.dossier import Dossiers
from flowsift.gateway.routes import (
    alerts,
    insight,
    label_studio,
    labels,
    models,
    reviews,
    status,
    tokens,
    transfer,
    versions,
)

ROUTES = (
    status,
    models,
    reviews,
    insight,
    label_studio,
    labels,
    transfer,
    versions,
    alerts,
    tokens,
)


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
