"""What the REST API takes. The gateway and the client share these types."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

# PostgreSQL cannot store NUL, and no control character belongs in a name.
Name = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$"
    ),
]
Note = Annotated[str, StringConstraints(max_length=2_000, pattern=r"^[^\x00]*$")]
MAX_ID = 2**31 - 1
Id = Annotated[int, Field(ge=1, le=MAX_ID)]
Value = float | str | bool | None


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class NewModel(Body):
    name: str = Field(examples=["edge"])
    features: dict[Name, Literal["number", "category"]] = Field(
        examples=[{"duration": "number", "proto": "category"}]
    )
    exporter: str = ""
    feature_set: str = ""


class SettingsChange(Body):
    preset: Name | None = Field(None, examples=["heal"])
    set: dict[str, Any] = Field({}, examples=[{"auto_promote": False}])
    unset: list[str] = Field([], description="Settings that go back to the preset's value.")


class NewClass(Body):
    name: Name = Field(examples=["scan"])
    benign: bool = False


class ClassChange(Body):
    name: Name | None = Field(None, examples=["port scan"])
    benign: bool | None = None


class Merge(Body):
    into: Id


class Hold(Body):
    seconds: float = Field(300, gt=0, le=7 * 86_400)


class Lease(Hold):
    count: int = Field(1, ge=1, le=1_000)


class Undo(Body):
    reviews: list[Id] = Field(max_length=1_000)


class Answer(Body):
    label: Name = Field(description="The name of one of the model's classes.", examples=["scan"])
    note: Note = ""


class ReviewAnswer(Answer):
    review: Id


class Answers(Body):
    labels: list[ReviewAnswer] = Field(max_length=1_000)


class LabelledFlow(Body):
    features: dict[str, Value] = Field(examples=[{"duration": 0.2, "proto": "tcp"}])
    context: dict[str, Value] = Field({}, examples=[{"src_ip": "192.0.2.7"}])
    label: Name = Field(examples=["scan"])


class LabelledFlows(Body):
    flows: list[LabelledFlow] = Field(max_length=100_000)


class Promotion(Body):
    version: Id | None = Field(None, description="By default, the challenger.")


class Rollback(Body):
    version: Id | None = Field(None, description="By default, the champion before this one.")


class Revocation(Body):
    analyst: Name


class NewToken(Body):
    name: Name = Field(description="Labels are recorded under it.", examples=["sensor-1"])
    role: Literal["probe", "analyst", "ops"]
    models: list[Name] | None = Field(None, min_length=1, max_length=1_000)
    days: float | None = Field(None, gt=0, le=36_500, description="By default it never expires.")
