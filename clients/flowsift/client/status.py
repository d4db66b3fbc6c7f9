"""How the services and the models are doing, as the REST API reports it."""

from typing import Any

from pydantic import Field

from flowsift.client.resources import Resource


class ServiceStatus(Resource):
    ready: bool
    replicas: int
    problems: list[str]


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
    health: dict[str, Any] = Field(description="Drift, live figures and analysts' reliability.")
    problems: list[str]


class Status(Resource):
    ready: bool
    services: dict[str, ServiceStatus]
    models: list[ModelStatus]
    mlflow: str = Field(description="The address of MLflow.")
