"""Calls the REST gateway."""

import ssl
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

import httpx

from flowsift.client import resources as api
from flowsift.client.insight import Evidence, Overview
from flowsift.client.status import ModelStatus, Status
from flowsift.flows import errors
from flowsift.flows.schema import Schema

if TYPE_CHECKING:
    from flowsift.flows.batch import FlowBatch
    from flowsift.flows.text import TextColumn

_ERRORS = {kind.http_status: kind for kind in errors.KINDS}
LABEL_COLUMN = "\x00label"
"""The context column that carries the classes of a packed import. No file can have its name."""


class GatewayClient:
    """Failures raise the errors of `flowsift.flows.errors`."""

    def __init__(self, url: str, token: str, timeout: float = 60, ca: str | None = None) -> None:
        self.url, self.token, self._options = url.rstrip("/"), token, (timeout, ca)
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=timeout,
            verify=ssl.create_default_context(cafile=ca) if ca else True,
            # A proxy from the environment must not be handed a local deployment's token.
            trust_env=httpx.URL(url).host not in ("127.0.0.1", "localhost", "::1"),
        )

    def acting_as(self, token: str) -> GatewayClient:
        """A client of the same gateway with another token."""
        return GatewayClient(self.url, token, *self._options)

    def status(self) -> Status:
        return self.call(Status, "GET", "/status")

    def models(self) -> Iterator[api.Model]:
        return self.pages(api.Model, "/models")

    def model(self, model: str) -> api.Model:
        return self.call(api.Model, "GET", path(model))

    def ensure_model(self, model: str, schema: Schema) -> api.Model:
        body = {
            "name": model,
            "features": schema.kinds,
            "exporter": schema.exporter,
            "feature_set": schema.feature_set,
        }
        return self.call(api.Model, "POST", "/models", json=body)

    def configure(
        self,
        model: str,
        settings: Mapping[str, Any] | None = None,
        preset: str | None = None,
        unset: Sequence[str] = (),
    ) -> api.Model:
        body = {"preset": preset, "set": dict(settings or {}), "unset": list(unset)}
        return self.call(api.Model, "PATCH", path(model, "settings"), json=body)

    def add_class(self, model: str, name: str, benign: bool = False) -> api.Class:
        """Returns the class unchanged if it exists."""
        body = {"name": name, "benign": benign}
        return self.call(api.Class, "POST", path(model, "classes"), json=body)

    def change_class(
        self, model: str, class_id: int, name: str | None = None, benign: bool | None = None
    ) -> api.Class:
        body = {"name": name, "benign": benign}
        return self.call(api.Class, "PATCH", path(model, "classes", class_id), json=body)

    def merge_class(self, model: str, class_id: int, into: int) -> api.Changed:
        where = path(model, "classes", class_id, "merge")
        return self.call(api.Changed, "POST", where, json={"into": into})

    def reviews(self, model: str, **filters: Any) -> Iterator[api.Review]:
        """Waiting reviews, most useful first. Listing does not lease them."""
        return self.pages(api.Review, path(model, "reviews"), **filters)

    def lease(self, model: str, count: int = 1, seconds: float = 300) -> list[api.Review]:
        """The most useful reviews that nobody holds. Nobody else gets them for `seconds`."""
        body = {"count": count, "seconds": seconds}
        return self.call(api.Leased, "POST", path(model, "leases"), json=body).items

    def label(self, model: str, review: int, label: str, note: str = "") -> api.Label:
        """Safe to repeat. Another class for a review that you answered is a correction."""
        body = {"label": label, "note": note}
        return self.call(api.Label, "PUT", path(model, "reviews", review, "label"), json=body)

    def label_many(self, model: str, answers: Mapping[int, str]) -> list[api.Label]:
        """Classes by review id. All are stored, or none."""
        body = {"labels": [{"review": key, "label": name} for key, name in answers.items()]}
        return self.call(api.Page[api.Label], "POST", path(model, "labels"), json=body).items

    def skip(self, model: str, review: int) -> api.Review:
        return self.call(api.Review, "POST", path(model, "reviews", review, "skip"))

    def undo(self, model: str, reviews: Sequence[int]) -> api.Changed:
        """Takes back your labels and skips of these reviews."""
        return self.call(api.Changed, "POST", path(model, "undo"), json={"reviews": list(reviews)})

    def hold(self, model: str, review: int, seconds: float = 300) -> api.Review:
        """Leases this review, or extends your lease. Conflict if it is answered or held."""
        where = path(model, "reviews", review, "lease")
        return self.call(api.Review, "PUT", where, json={"seconds": seconds})

    def evidence(self, model: str, review: int) -> Evidence:
        return self.call(Evidence, "GET", path(model, "reviews", review, "evidence"))

    def overview(self, model: str) -> Overview:
        return self.call(Overview, "GET", path(model, "overview"))

    def labels(self, model: str, **filters: Any) -> Iterator[api.Label]:
        """Labels in force, newest first."""
        return self.pages(api.Label, path(model, "labels"), **filters)

    def correct(self, model: str, label_id: int, label: str, note: str = "") -> api.Label:
        body = {"label": label, "note": note}
        return self.call(api.Label, "PUT", path(model, "labels", label_id), json=body)

    def withdraw(self, model: str, label_id: int) -> api.Label:
        return self.call(api.Label, "DELETE", path(model, "labels", label_id))

    def revoke_analyst(self, model: str, analyst: str) -> api.Changed:
        return self.call(api.Changed, "POST", path(model, "revocations"), json={"analyst": analyst})

    def retire_reference(self, model: str) -> api.Changed:
        return self.call(api.Changed, "DELETE", path(model, "reference"))

    def import_flows(
        self, model: str, flows: FlowBatch, labels: TextColumn, holdout: bool = False
    ) -> api.Imported:
        """Creates the model and classes that do not exist. Repeating it adds nothing."""
        from flowsift.flows.wire import flows_to_bytes

        return self.call(
            api.Imported,
            "POST",
            path(model, "imports", "packed"),
            params={"holdout": holdout},
            content=flows_to_bytes(replace(flows, context={**flows.context, LABEL_COLUMN: labels})),
            headers={"Content-Type": "application/octet-stream"},
            timeout=1_800,
        )

    def export(self, model: str, format: str = "csv", **filters: Any) -> Iterator[bytes]:
        params = _present({"format": format, **filters})
        with self._request("GET", path(model, "export"), params=params) as response:
            yield from response.iter_bytes()

    def train(self, model: str, timeout: float = 3_600) -> api.Version:
        """Runs a round now, and returns its candidate with the gate's answer."""
        round_ = self.call(api.Round, "POST", path(model, "rounds"))
        deadline = time.monotonic() + timeout
        while round_.state == "requested":
            if time.monotonic() > deadline:
                raise errors.Unavailable(f"the round has not ended after {timeout:g} s")
            time.sleep(0.1)
            round_ = self.call(api.Round, "GET", path(model, "rounds", round_.id))
        if round_.version is None:
            raise errors.Conflict(round_.error)
        return round_.version

    def versions(self, model: str) -> Iterator[api.Version]:
        """Every candidate, newest first."""
        return self.pages(api.Version, path(model, "versions"))

    def moves(self, model: str) -> Iterator[api.Move]:
        """Every change of champion, newest first."""
        return self.pages(api.Move, path(model, "moves"))

    def promote(self, model: str, version: int | None = None) -> api.Move:
        return self.call(api.Move, "POST", path(model, "promote"), json={"version": version})

    def rollback(self, model: str, version: int | None = None) -> api.Move:
        return self.call(api.Move, "POST", path(model, "rollback"), json={"version": version})

    def pause(self, model: str) -> ModelStatus:
        return self.call(ModelStatus, "POST", path(model, "pause"))

    def resume(self, model: str) -> ModelStatus:
        return self.call(ModelStatus, "POST", path(model, "resume"))

    def model_status(self, model: str) -> ModelStatus:
        return self.call(ModelStatus, "GET", path(model, "status"))

    def await_serving(self, model: str, version: int, seconds: float = 30) -> bool:
        """Waits until every inference replica serves the version. False if one still does not."""
        deadline = time.monotonic() + seconds
        while set(self.model_status(model).serving) - {version}:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.1)
        return True

    def create_token(
        self, name: str, role: str, models: Sequence[str] = (), days: float | None = None
    ) -> api.Token:
        body = {"name": name, "role": role, "models": list(models) or None, "days": days}
        return self.call(api.Token, "POST", "/tokens", json=body)

    def tokens(self) -> Iterator[api.Token]:
        return self.pages(api.Token, "/tokens")

    def revoke_token(self, token_id: int) -> api.Token:
        return self.call(api.Token, "DELETE", f"/tokens/{token_id}")

    def sign_in_link(self) -> str:
        """A link that signs one browser in as this token, once."""
        return f"{self.url}/signin?code={self.call(api.Token, 'POST', '/links').secret}"

    def events(self) -> Iterator[api.Event]:
        """The audit trail, newest first."""
        return self.pages(api.Event, "/events")

    def call[R: api.Resource](self, returns: type[R], method: str, where: str, **options: Any) -> R:
        """Any endpoint below /api/v1. `options` go to httpx."""
        with self._request(method, where, **options) as response:
            return returns.model_validate_json(response.read())

    def pages[R: api.Resource](self, item: type[R], where: str, **filters: Any) -> Iterator[R]:
        """Every item of a paged list."""
        params = _present({"limit": 500, **filters})
        while True:
            page = self.call(api.Page[item], "GET", where, params=params)  # type: ignore[valid-type]
            yield from page.items
            if page.next is None:
                return
            params["after"] = page.next

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _request(self, method: str, where: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, where, **options) as response:
                if not response.is_success:
                    raise _ERRORS.get(response.status_code, errors.FlowsiftError)(_detail(response))
                yield response
        except httpx.TransportError as error:
            raise errors.Unavailable(f"the gateway at {self.url} is unavailable: {error}") from None


def path(model: str, *parts: str | int) -> str:
    return "/".join(["/models", *(quote(str(part), safe="") for part in (model, *parts))])


def _present(params: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in params.items() if value is not None}


def _detail(response: httpx.Response) -> str:
    if response.headers.get("content-type") == "application/problem+json":
        return api.Problem.model_validate_json(response.read()).detail
    return f"{response.url} answered {response.status_code} {response.reason_phrase}"
