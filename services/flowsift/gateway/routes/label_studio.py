"""Label Studio's webhook."""

from typing import Annotated

from fastapi import APIRouter, Query
from sqlalchemy.orm import Session

from flowsift.client import label_studio as studio
from flowsift.client.bodies import MAX_ID
from flowsift.client.resources import Page
from flowsift.flows.errors import BadInput, NotFound
from flowsift.gateway.deps import Analyst, Paging, Services
from flowsift.store import annotations, classes, labels, models, reviews
from flowsift.store.tables import Model

router = APIRouter(prefix="/models/{model}/label-studio", tags=["labels"])
WRITES = ("ANNOTATION_CREATED", "ANNOTATIONS_CREATED", "ANNOTATION_UPDATED")
MAX_NOTE = 2_000


@router.post("")
def take_webhook(
    model: str, event: studio.Event, services: Services, caller: Analyst
) -> studio.Outcome:
    """Annotations become labels by `TOKEN NAME/USER ID`, and deleting one withdraws its label.

    Safe to repeat. Other events are accepted, and change nothing.
    """
    applied, ignored = 0, []
    with services.store.write() as db:
        owner = models.get(db, model)
        if event.project and event.action == "ANNOTATIONS_DELETED":
            for gone in event.annotations:
                mine = f"{caller.name}/"
                applied += annotations.delete(db, owner, event.project.id, gone.id, mine)
        elif event.project and event.action in WRITES:
            tasks = {task.id: task for task in _listed(event.task)}
            for each in _listed(event.annotation):
                task = each.task if isinstance(each.task, studio.Task) else tasks.get(each.task)
                try:
                    applied += _apply(db, owner, event.project.id, each, task, caller.name)
                except (BadInput, NotFound) as error:
                    ignored.append(f"annotation {each.id}: {error}")
    return studio.Outcome(applied=applied, ignored=ignored)


@router.get("/annotations")
def list_annotations(
    model: str,
    project: Annotated[int, Query(ge=1, le=MAX_ID)],
    services: Services,
    _: Analyst,
    window: Paging,
) -> Page[studio.Taken]:
    """Those that have arrived. Label Studio sends each webhook once, so some may be missing."""
    with services.store.read() as db:
        page = annotations.listed(db, models.get(db, model), project, window)
        return Page(items=list(map(studio.Taken.model_validate, page.rows)), next=page.next)


def _apply(
    db: Session,
    model: Model,
    project: int,
    annotation: studio.Annotation,
    task: studio.Task | None,
    token: str,
) -> bool:
    review_id = task and task.data.get(studio.REVIEW)
    if type(review_id) is not int or not 0 < review_id <= MAX_ID:
        raise BadInput("its task is no review")
    review = reviews.get(db, model, review_id)
    values = {result.from_name: result.value for result in annotation.result or ()}
    chosen = values.get(studio.CLASS, studio.Value()).choices
    class_id = _class_of(db, model, chosen[0]) if chosen and not annotation.was_cancelled else None
    user = annotation.completed_by
    analyst = f"{token}/{user.id if isinstance(user, studio.Named) else user or 0}"
    row = annotations.record(db, project, annotation.id, review, analyst, annotation.updated_at)
    if row is None:
        return False
    if class_id is None:
        reviews.take_back(db, review, analyst)
        # Under the token's name, which is the one that leases for the project.
        reviews.skip(db, review, token)
    else:
        lines = _listed(values.get(studio.NOTE, studio.Value()).text)
        note = "\n".join(lines).replace("\0", "")[:MAX_NOTE]
        labels.answer(db, review, class_id, analyst, note)
    return True


def _class_of(db: Session, model: Model, choice: str) -> int:
    """A choice's alias is its class's id, which outlives renames and merges."""
    names = {f"class-{key}": name for key, name in classes.current_names(db, model).items()}
    return classes.named(db, model, names.get(choice, choice.replace("\0", ""))).id


def _listed[Item](found: list[Item] | Item | None) -> list[Item]:
    return found if isinstance(found, list) else [] if found is None else [found]
