"""What people look at: the evidence on a review, a model's overview, and what can be set."""

from typing import Any

from fastapi import APIRouter, Request

from flowsift.client import insight as api
from flowsift.gateway.deps import Analyst, PathId, Services
from flowsift.gateway.evidence.dossier import Dossiers
from flowsift.gateway.overview import overview
from flowsift.settings.model import ModelSettings
from flowsift.store import models, reviews

router = APIRouter()


@router.get("/models/{model}/reviews/{review_id}/evidence", tags=["reviews"])
def get_evidence(
    model: str,
    review_id: PathId,
    request: Request,
    services: Services,
    caller: Analyst,
    blind: bool = False,
) -> api.Evidence:
    """With `blind`, and in blind reviews, nothing in it hints at the model's answer."""
    dossiers: Dossiers = request.app.state.dossiers
    with services.store.read() as db:
        owner = models.get(db, model)
        return dossiers.on(db, owner, reviews.get(db, owner, review_id), caller.name, blind)


@router.get("/models/{model}/overview", tags=["status"])
def get_overview(model: str, services: Services, _: Analyst) -> api.Overview:
    with services.store.read() as db:
        return overview(db, models.get(db, model))


@router.get("/settings", tags=["models"])
def describe_settings(_: Analyst) -> dict[str, Any]:
    """A JSON Schema of every model's settings."""
    return ModelSettings.model_json_schema()
