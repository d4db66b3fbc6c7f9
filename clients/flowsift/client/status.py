"""How the services and the models are doing, as the REST API reports it."""

from datetime import datetime
from typing import Any

from pydantic import Field

from flowsift.client.resources import Resource


class ServiceStatus(Resource):
    ready: bool
    replicas: int
    problems: list[str]


class ProbeStatus(Resource):
    name: str
    flows: int
    seen_at: datetime
    silent: bool = Field(description="It has sent nothing for ten minutes.")


class AlertStatus(Resource):
    """Of the last 24 hours."""

    budget: int
    threshold: float = Field(description="The champion's, as fitted to the budget.")
    sent: int
    overflow_groups: int
    overflow_flows: int


class ModelStatus(Resource):
    name: str
    champion: int | None
    challenger: int | None
    serving: list[int] = Field(description="The version on each inference replica; 0 for none.")
    paused: str | None = Field(description="Why automatic promotion is paused.")
    queue: int = Field(description="Reviews waiting.")
    labels: int = Field(description="Labels in force, less the reference and pseudo-labels.")
    reference: int
    flows_seen: int
    shortlist_dropped: int
    flows_per_second: float = Field(description="Over the last one to two minutes.")
    class_mix: dict[str, int] = Field(description="The last hour's verdicts by class.")
    probes: list[ProbeStatus]
    alerts: AlertStatus | None = Field(description="Null for a model that names no benign class.")
    health: dict[str, Any] = Field(description="Drift, live figures and analysts' reliability.")
    problems: list[str]


class Status(Resource):
    ready: bool
    services: dict[str, ServiceStatus]
    models: list[ModelStatus]
    mlflow: str = Field(description="The address of MLflow.")
