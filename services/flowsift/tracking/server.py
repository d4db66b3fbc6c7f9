"""Runs MLflow's own application in this process, behind a guard that admits only ops."""

import os
import secrets
import threading

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from flowsift.access.browser import secret_of
from flowsift.access.http import serve_http
from flowsift.flows.errors import FlowsiftError
from flowsift.settings.service import ServiceSettings
from flowsift.store import tokens
from flowsift.store.database import Store


class Guard:
    """Whoever can write to MLflow can choose the champion."""

    def __init__(self, app: ASGIApp, store: Store, service_secret: str) -> None:
        self._app, self._store, self._service_secret = app, store, service_secret.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            try:
                secret = secret_of(HTTPConnection(scope))
                if not secrets.compare_digest(secret.encode(), self._service_secret):
                    await run_in_threadpool(self._require_ops, secret)
            except FlowsiftError as error:
                hint = "Set MLFLOW_TRACKING_TOKEN to an ops token, or open `flowsift token link`"
                body = {"error_code": error.grpc_status, "message": f"{error}. {hint}"}
                return await JSONResponse(body, error.http_status)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _require_ops(self, secret: str) -> None:
        with self._store.read() as db:
            tokens.authenticate(db, secret).require_all_models()


def serve(settings: ServiceSettings, stop: threading.Event) -> None:
    with settings.listen("registry") as listener:
        app = Guard(_mlflow(settings), Store(settings.database), settings.home.registry_secret())
        url = f"http://{settings.local_address(listener.getsockname()[1])}"
        with settings.home.announce("registry", url):
            serve_http(app, listener, stop)


def _mlflow(settings: ServiceSettings) -> ASGIApp:
    """What `mlflow server` does, less its second process, which costs 200 MB and some seconds."""
    folder = settings.home.folder("mlflow")
    database = f"sqlite:///{folder / 'mlflow.db'}"
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    os.environ |= {
        "_MLFLOW_SERVER_FILE_STORE": database,
        "_MLFLOW_SERVER_REGISTRY_STORE": database,
        "_MLFLOW_SERVER_ARTIFACT_ROOT": "mlflow-artifacts:/",
        "_MLFLOW_SERVER_ARTIFACT_DESTINATION": str(folder / "artifacts"),
        "_MLFLOW_SERVER_SERVE_ARTIFACTS": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        # The guard's token already defeats DNS rebinding, which is what this list is for.
        "MLFLOW_SERVER_ALLOWED_HOSTS": "*",
    }
    from mlflow.server import fastapi_app, handlers

    handlers.initialize_backend_stores(database, database, "mlflow-artifacts:/")
    app: ASGIApp = fastapi_app.app
    return app
