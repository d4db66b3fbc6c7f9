"""The parts of Label Studio's webhook that the gateway reads. All else in a body is ignored."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, Field

from flowsift.client.bodies import MAX_ID, Id
from flowsift.client.resources import Resource

REVIEW, CLASS, NOTE = "flowsift_review", "class", "note"
"""The key of a task's data that names its review, and the two controls of the labelling config."""


class Named(BaseModel):
    id: Id


class Value(BaseModel):
    choices: list[str] = []
    text: list[str] | str = []


class Result(BaseModel):
    from_name: str = ""
    value: Value = Value()


class Task(Named):
    data: dict[str, Any] = {}


class Annotation(Named):
    task: Task | Id
    result: list[Result] | None = None
    was_cancelled: bool = False
    completed_by: Named | Annotated[int, Field(ge=0, le=MAX_ID)] | None = None
    updated_at: AwareDatetime


class Event(BaseModel):
    action: str = Field(examples=["ANNOTATION_CREATED"])
    project: Named | None = None
    task: Task | list[Task] | None = None
    annotation: Annotation | list[Annotation] | None = None
    annotations: list[Named] = Field([], description="Those that were deleted.")


class Taken(Resource):
    """An annotation that the gateway has."""

    id: int
    review_id: int
    updated_at: datetime


class Outcome(Resource):
    applied: int
    ignored: list[str] = Field(description="Why some annotations changed nothing.")
