"""Alerts, suppressions and requests for review: the REST API's types, and their client."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from flowsift.client.bodies import Body, Name, Note, Value
from flowsift.client.gateway import GatewayClient, path
from flowsift.client.resources import Flow, Resource

if TYPE_CHECKING:
    from flowsift.flows.batch import FlowBatch


class Alert(Resource):
    """Verdicts of one class between two hosts, within one window of time."""

    id: int
    state: Literal["pending", "sent", "overflow"]
    label: str = Field(examples=["scan"])
    confidence: float = Field(description="The highest probability of not being benign.")
    count: int = Field(description="Flows in the group so far.")
    first_at: datetime
    last_at: datetime
    version: int
    probe: str
    flow: Flow = Field(description="The example.")
    marked: bool | None = Field(description="Whether an analyst found it true; null if none said.")
    event: dict[str, Any] = Field(description="The group in the Elastic Common Schema.")


class Mark(Body):
    true: bool = Field(description="False labels the example benign; true, as the alert's class.")
    label: Name | None = Field(None, description="Another class for the example.")
    note: Note = ""


class NewSuppression(Body):
    """A flow must meet every condition that is set, and one at least must be."""

    source: Name | None = Field(None, examples=["192.0.2.0/24"])
    destination: Name | None = None
    port: Annotated[int, Field(ge=0, le=65_535)] | None = Field(None, examples=[443])
    label: Name | None = Field(None, examples=["scan"])
    days: float = Field(7, gt=0, le=366)
    note: Note = Field("", examples=["our own vulnerability scanner"])


class Suppression(Resource):
    id: int
    source: str | None
    destination: str | None
    port: int | None
    label: str | None
    note: str
    created_by: str
    created_at: datetime
    expires_at: datetime
    flows: int = Field(description="How many verdicts it has kept from alerting.")


class RequestedFlow(Body):
    features: dict[str, Value] = Field(examples=[{"duration": 0.2, "proto": "tcp"}])
    context: dict[str, Value] = Field({}, examples=[{"src_ip": "192.0.2.7"}])
    id: Name | None = None


class ReviewRequests(Body):
    flows: list[RequestedFlow] = Field(min_length=1, max_length=1_000)


class Requested(Resource):
    added: int
    known: int = Field(description="Flows whose id was already reviewed, labelled or waiting.")


class AlertClient:
    """One model's alerts, through a gateway."""

    def __init__(self, gateway: GatewayClient, model: str) -> None:
        self._gateway, self._model = gateway, model

    def groups(self, **filters: Any) -> Iterator[Alert]:
        """Those that went out, newest first, unless `state` says otherwise."""
        return self._gateway.pages(Alert, path(self._model, "alerts"), **filters)

    def mark(self, alert: int, true: bool, label: str | None = None, note: str = "") -> Alert:
        where, body = path(self._model, "alerts", alert, "mark"), {"label": label, "note": note}
        return self._gateway.call(Alert, "PUT", where, json=body | {"true": true})

    def suppressions(self) -> Iterator[Suppression]:
        return self._gateway.pages(Suppression, path(self._model, "suppressions"))

    def suppress(self, **rule: Any) -> Suppression:
        """Takes the fields of `NewSuppression`."""
        return self._gateway.call(Suppression, "POST", path(self._model, "suppressions"), json=rule)

    def lift(self, suppression: int) -> Suppression:
        where = path(self._model, "suppressions", suppression)
        return self._gateway.call(Suppression, "DELETE", where)

    def request_reviews(self, flows: FlowBatch) -> int:
        """Returns how many were added."""
        from flowsift.flows.records import context_records, feature_records

        ids = flows.ids.tolist() if flows.ids else [None] * len(flows)
        parts = zip(feature_records(flows), context_records(flows), ids, strict=True)
        records = [dict(zip(("features", "context", "id"), part, strict=True)) for part in parts]
        where = path(self._model, "requests")
        pages = ({"flows": records[at : at + 500]} for at in range(0, len(records), 500))
        return sum(self._gateway.call(Requested, "POST", where, json=page).added for page in pages)
