"""What the REST API returns. The gateway and the client share these types."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from flowsift.flows.schema import Schema

Outcome = Literal["waiting", "promoted", "rejected", "approved", "superseded", "outside"]


class Resource(BaseModel):
    model_config = ConfigDict(from_attributes=True, frozen=True)


class Page[Item](Resource):
    items: list[Item]
    next: str | None = Field(description="Pass it as `after` for the next page; null on the last.")


class Problem(Resource):
    """An error, as RFC 9457 defines it."""

    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    detail: str = Field(examples=['there is no model "edge"'])


class Class(Resource):
    id: int = Field(description="Stays the same when the class is renamed.")
    name: str = Field(examples=["scan"])
    benign: bool


class CountedClass(Class):
    labels: int = Field(description="Labels in force, less the reference and pseudo-labels.")
    reference: int


class Model(Resource):
    name: str = Field(examples=["edge"])
    features: dict[str, Literal["number", "category"]] = Field(
        examples=[{"duration": "number", "proto": "category"}]
    )
    exporter: str
    feature_set: str
    classes: list[Class]
    preset: str = Field(examples=["default"])
    overrides: dict[str, Any] = Field(description="The settings that differ from the preset's.")
    settings: dict[str, Any] = Field(description="Every setting in force.")

    @property
    def flow_schema(self) -> Schema:
        return Schema.of(self.features, self.exporter, self.feature_set)


class Endpoints(Resource):
    """Taken from the flow's context and features, whatever its exporter calls them."""

    source: str | None = Field(None, examples=["192.0.2.7"])
    source_port: str | None = None
    destination: str | None = None
    destination_port: str | None = None
    protocol: str | None = None
    time: str | None = None


class Flow(Resource):
    id: int
    external_id: str | None = Field(description="The stable id that the probe gave it.")
    features: dict[str, float | str | None] = Field(examples=[{"duration": 0.2, "proto": "tcp"}])
    context: dict[str, str] = Field(examples=[{"src_ip": "192.0.2.7"}])
    endpoints: Endpoints


class Suggestion(Resource):
    label: str = Field(examples=["scan"])
    probabilities: dict[str, float] = Field(examples=[{"scan": 0.6, "benign": 0.4}])
    version: int


class Review(Resource):
    id: int
    flow: Flow
    state: Literal["waiting", "done", "expired"]
    reason: str = Field(description="Why the flow was chosen.", examples=["uncertain"])
    priority: float
    count: int = Field(description="How many near-identical flows it stands for.")
    blind: bool = Field(description="Its answer measures a model or an analyst.")
    suggestion: Suggestion | None = Field(description="Null with no model, and in blind reviews.")
    created_at: datetime
    leased_by: str | None
    leased_until: datetime | None


class Leased(Resource):
    items: list[Review]
    out_of_budget: bool = Field(description="The analysts' time budget allows no more just now.")


class Label(Resource):
    id: int
    flow: Flow
    label: str | None = Field(description="Null in an entry that withdraws.", examples=["scan"])
    analyst: str
    reason: str = Field(description="Why the flow was labelled.", examples=["uncertain"])
    holdout: bool = Field(description="It belongs to the reference.")
    note: str
    at: datetime
    review_id: int | None
    replaces: int | None = Field(description="The entry that this one corrects.")
    replaced_by: int | None


class Imported(Resource):
    added: int
    known: int = Field(description="Flows that the model already had with that label.")
    held_out: int = Field(description="Added flows that went to the reference.")


class Changed(Resource):
    labels: int


class Version(Resource):
    version: int
    created_at: datetime
    outcome: Outcome = Field(
        description="`approved` won at the gate and waits for ops. `superseded` was overtaken by a "
        "newer candidate. `outside` was registered by something other than the trainer."
    )
    reason: str
    champion: bool
    labels: int = Field(description="How many labels it was trained on.")
    members: dict[str, float]
    accuracy: float | None = Field(description="On the reference; null when there is none.")
    evidence: dict[str, Any]
    run_id: str


class Move(Resource):
    """A change of champion."""

    id: int
    at: datetime
    version: int | None = Field(description="Null when the alias was deleted.")
    previous: int | None
    kind: Literal["gate", "promote", "rollback", "outside"]
    actor: str


class Round(Resource):
    id: int
    state: Literal["requested", "done", "failed"]
    error: str | None
    version: Version | None


class Event(Resource):
    id: int
    at: datetime
    actor: str
    action: str = Field(examples=["class.rename"])
    model: str | None
    detail: dict[str, Any]


class Token(Resource):
    id: int
    name: str = Field(examples=["sensor-1"])
    role: Literal["probe", "analyst", "ops"]
    models: list[str] | None = Field(description="The models it is limited to; null for all.")
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None
    secret: str | None = Field(None, description="Shown once, when the token is created.")
