"""MLflow's registry over its REST API, configured by MLflow's own environment variables."""

import os
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from flowsift.flows.errors import BadInput, Conflict, FlowsiftError, NotFound, TooLarge, Unavailable

CHAMPION, CHALLENGER = "champion", "challenger"
OWNER_TAG = "flowsift.deployment"
BUNDLE_FOLDER = "bundle"
MAX_FILE_BYTES = 2**30
_API = "/api/2.0/mlflow"
Aliases = dict[str, int]


class Registry:
    """Sees and touches only the registered models that `deployment()` created."""

    def __init__(self, deployment: Callable[[], str]) -> None:
        self.deployment = deployment
        uri = os.environ.get("MLFLOW_REGISTRY_URI") or os.environ["MLFLOW_TRACKING_URI"]
        if not uri.startswith(("http://", "https://")):
            raise BadInput(
                "MLFLOW_TRACKING_URI must be the http(s) address of an MLflow server, since "
                "inference follows it over REST. Unset it to use the embedded one"
            )
        url = httpx.URL(uri)
        self.url = str(url.copy_with(userinfo=b"")).rstrip("/")
        self._http = _client(url)

    def is_ready(self) -> bool:
        # /health answers 200 even where the API would refuse our host name or token.
        try:
            self.call("GET", "registered-models/search", max_results=1)
        except FlowsiftError:
            return False
        return True

    def all_aliases(self) -> dict[str, Aliases]:
        """Of every model, by its name."""
        found: dict[str, Aliases] = {}
        query = {"filter": f"tags.`{OWNER_TAG}` = '{self.deployment()}'", "max_results": 1_000}
        while True:
            page = self.call("GET", "registered-models/search", **query)
            found |= {model["name"]: _aliases(model) for model in page.get("registered_models", ())}
            if not page.get("next_page_token"):
                return found
            query["page_token"] = page["next_page_token"]

    def aliases(self, name: str) -> Aliases:
        model = self._model(name)
        return _aliases(model) if model and self._is_ours(model) else {}

    def claim(self, name: str) -> None:
        """Creates the registered model, or makes sure that it is ours."""
        if (model := self._model(name)) is None:
            tags = [{"key": OWNER_TAG, "value": self.deployment()}]
            self.call("POST", "registered-models/create", name=name, tags=tags)
        elif not self._is_ours(model):
            raise Conflict(
                f'MLflow already has a model "{name}" that this deployment did not create, and '
                "flowsift leaves it alone. Use another model name"
            )

    def set_alias(self, name: str, alias: str, version: int | None) -> None:
        self.claim(name)
        if version is None:
            self.call("DELETE", "registered-models/alias", name=name, alias=alias)
        else:
            self.call(
                "POST", "registered-models/alias", name=name, alias=alias, version=str(version)
            )

    def bundle_file(self, name: str, version: int, file: str) -> bytes:
        """The server fetches it, so this works with any artifact store."""
        params = {"name": name, "version": version, "path": f"data/{BUNDLE_FOLDER}/{file}"}
        with self._request("GET", "/model-versions/get-artifact", params=params) as response:
            content = bytearray()
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_FILE_BYTES:
                    raise TooLarge(f"{file} is larger than {MAX_FILE_BYTES:,} bytes")
            return bytes(content)

    def call(self, method: str, endpoint: str, **fields: Any) -> Any:
        options = {"params" if method == "GET" else "json": fields}
        with self._request(method, f"{_API}/{endpoint}", **options) as response:
            response.read()
            try:
                return response.json()
            except ValueError:
                raise Unavailable(f"{self.url} does not answer like MLflow") from None

    def _model(self, name: str) -> Any:
        try:
            return self.call("GET", "registered-models/get", name=name)["registered_model"]
        except NotFound:
            return None

    def _is_ours(self, model: Any) -> bool:
        return {"key": OWNER_TAG, "value": self.deployment()} in model.get("tags", ())

    @contextmanager
    def _request(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                if not response.is_success:
                    text = response.read().decode(errors="replace")[:300]
                    # A proxy's own 404 must not pass for "the model is gone".
                    kind = NotFound if "RESOURCE_DOES_NOT_EXIST" in text else Unavailable
                    raise kind(f"MLflow answered {response.status_code}: {text}")
                yield response
        except httpx.HTTPError as error:
            raise Unavailable(f"MLflow at {self.url} is unavailable: {error}") from None


def _aliases(model: Any) -> Aliases:
    return {entry["alias"]: int(entry["version"]) for entry in model.get("aliases", ())}


def _client(url: httpx.URL) -> httpx.Client:
    env = os.environ.get
    headers, auth = {}, None
    if env("MLFLOW_TRACKING_USERNAME") and env("MLFLOW_TRACKING_PASSWORD"):
        auth = (env("MLFLOW_TRACKING_USERNAME", ""), env("MLFLOW_TRACKING_PASSWORD", ""))
    elif token := env("MLFLOW_TRACKING_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    if workspace := env("MLFLOW_WORKSPACE"):
        headers["X-MLFLOW-WORKSPACE"] = workspace
    tls = ssl.create_default_context(cafile=env("MLFLOW_TRACKING_SERVER_CERT_PATH"))
    if env("MLFLOW_TRACKING_INSECURE_TLS", "").lower() in ("true", "1"):
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if certificate := env("MLFLOW_TRACKING_CLIENT_CERT_PATH"):
        tls.load_cert_chain(certificate)
    return httpx.Client(base_url=url, headers=headers, auth=auth, verify=tls, timeout=15)
