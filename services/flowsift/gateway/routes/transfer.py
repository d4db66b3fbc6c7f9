"""Labelled flows in and out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Query
from fastapi.responses import StreamingResponse

from flowsift.client import bodies
from flowsift.client import resources as api
from flowsift.client.gateway import LABEL_COLUMN
from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput
from flowsift.flows.records import from_records
from flowsift.flows.text import TextColumn
from flowsift.flows.wire import flows_from_bytes
from flowsift.gateway.deps import Backend, Ops, Services
from flowsift.gateway.export import FORMATS, export
from flowsift.store import imports, models, versions

router = APIRouter(prefix="/models/{model}", tags=["labels"])
Holdout = Annotated[bool, Query(description="Add the flows to the reference.")]


@router.post("/imports")
def import_flows(
    model: str,
    body: bodies.LabelledFlows,
    services: Services,
    caller: Ops,
    holdout: Holdout = False,
) -> api.Imported:
    """Creates the model and classes that do not exist. Repeating an import adds nothing."""
    with services.store.read() as db:
        known = models.find(db, model)
    flows = from_records(
        [flow.features for flow in body.flows],
        [flow.context for flow in body.flows],
        categories=known.categories if known else (),
    )
    names = TextColumn.of(flow.label for flow in body.flows)
    return _import(services, model, flows, names, holdout, caller.name)


@router.post("/imports/packed")
def import_packed(
    model: str,
    body: Annotated[bytes, Body(media_type="application/octet-stream")],
    services: Services,
    caller: Ops,
    holdout: Holdout = False,
) -> api.Imported:
    """The same for a packed PredictRequest, with the classes in the context column `\\0label`."""
    flows = flows_from_bytes(body)
    context = dict(flows.context)
    names = context.pop(LABEL_COLUMN, None)
    if names is None or (names.codes < 0).any():
        raise BadInput("every flow of an import needs a label")
    return _import(services, model, replace(flows, context=context), names, holdout, caller.name)


@router.get("/export", response_class=StreamingResponse)
def export_labels(
    model: str,
    services: Services,
    _: Ops,
    format: Literal["csv", "jsonl"] = "csv",
    version: Annotated[
        int | None,
        Query(ge=1, le=bodies.MAX_ID, description="The labels as this version's round saw them."),
    ] = None,
    part: Literal["all", "training", "reference"] = "all",
) -> StreamingResponse:
    """Labelled flows, without pseudo-labels, as a file that `import` reads back."""
    with services.store.read() as db:
        owner = models.get(db, model)
        through = versions.get(db, owner, version).labels_through if version else None
    content: Iterator[bytes] = export(services.store, owner, format, through, part)
    attachment = {"Content-Disposition": f'attachment; filename="{model}.{format}"'}
    return StreamingResponse(content, media_type=FORMATS[format], headers=attachment)


def _import(
    services: Backend, model: str, flows: FlowBatch, names: TextColumn, holdout: bool, actor: str
) -> api.Imported:
    if not len(flows):
        raise BadInput("there are no labelled flows to import")
    imports.check_classes(names)
    owner, _ = models.ensure(services.store, model, flows.schema, services.settings.preset, actor)
    flows = flows.strictly(owner.schema)
    imported = imports.import_flows(services.store, model, flows, names, holdout, actor)
    return api.Imported.model_validate(imported)
