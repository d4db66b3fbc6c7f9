"""Runs MLflow's own application in this process, behind a guard that admits only ops."""

import os
import secrets
import socket
import threading
import warnings
from importlib.util import find_spec

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from flowsift.access.browser import peer_of, secret_of
from flowsift.access.http import serve_http
from flowsift.access.throttle import Throttle
from flowsift.flows.errors import BadInput, FlowsiftError
from flowsift.monitoring.vitals import VITALS
from flowsift.settings.service import ServiceSettings
from flowsift.store import tokens
from flowsift.store.database import Store
from flowsift.tracking.backend import prepared_database
from flowsift.tracking.polls import PollCache


class Guard:
    """Whoever can write to MLflow can choose the champion."""

    def __init__(self, app: ASGIApp, store: Store, service_secret: str) -> None:
        self._app, self._store, self._service_secret = app, store, service_secret.encode()
        self._throttle = Throttle()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            request = HTTPConnection(scope)
            try:
                secret = secret_of(request)
                if not secrets.compare_digest(secret.encode(), self._service_secret):
                    await run_in_threadpool(self._require_ops, peer_of(request), secret)
            except FlowsiftError as error:
                hint = "Set MLFLOW_TRACKING_TOKEN to an ops token, or open `flowsift token link`"
                body = {"error_code": error.grpc_status, "message": f"{error}. {hint}"}
                return await JSONResponse(body, error.http_status)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _require_ops(self, peer: str, secret: str) -> None:
        with self._throttle.attempt(peer, secret), self._store.read() as db:
            tokens.authenticate(db, secret).require_all_models()


def serve(settings: ServiceSettings, stop: threading.Event, inherited: int | None = None) -> None:
    """`inherited` is a listening socket's descriptor."""
    if settings.artifacts_url and not find_spec("boto3"):
        raise BadInput("artifacts_url needs boto3: install flowsift with the extra [s3]")
    # Where they share cores, Predict goes first.
    os.nice(5)
    store = Store(settings.database)
    with socket.socket(fileno=inherited) if inherited else settings.listen("registry") as listener:
        port = listener.getsockname()[1]
        app = PollCache(_mlflow(settings, store, settings.address("registry", port)))
        with settings.announce("registry", port):
            VITALS.is_ready = lambda: True
            serve_http(Guard(app, store, settings.service_secret), listener, settings, stop)


def _mlflow(settings: ServiceSettings, store: Store, url: str) -> ASGIApp:
    """What `mlflow server` does, less its second process, which costs 200 MB and some seconds."""
    folder = settings.home.folder("mlflow")
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    database = prepared_database(store, folder)
    os.environ |= {
        "_MLFLOW_SERVER_FILE_STORE": database,
        "_MLFLOW_SERVER_REGISTRY_STORE": database,
        "_MLFLOW_SERVER_ARTIFACT_ROOT": "mlflow-artifacts:/",
        "_MLFLOW_SERVER_ARTIFACT_DESTINATION": settings.artifacts_url or str(folder / "artifacts"),
        "_MLFLOW_SERVER_SERVE_ARTIFACTS": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        # The guard's token already defeats DNS rebinding, which is what this list is for.
        "MLFLOW_SERVER_ALLOWED_HOSTS": "*",
    }
    os.environ.setdefault("MLFLOW_SERVER_CORS_ALLOWED_ORIGINS", url)
    warnings.filterwarnings("ignore", "starlette.middleware.wsgi is deprecated")
    from mlflow.server import fastapi_app, handlers

    handlers.initialize_backend_stores(database, database, "mlflow-artifacts:/")
    app: ASGIApp = fastapi_app.app
    return app
