"""The tables. A change here needs a migration in migrations/versions."""

from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    MetaData,
    Text,
    TypeDecorator,
    UniqueConstraint,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship, validates

from flowsift.flows.schema import Schema


def now() -> datetime:
    return datetime.now(UTC)


class Utc(TypeDecorator[datetime]):
    """SQLite forgets time zones, so times are stored as UTC without one."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


Key = Annotated[int, mapped_column(primary_key=True)]
ModelId = Annotated[int, mapped_column(ForeignKey("models.id"))]
Created = Annotated[datetime, mapped_column(default=now)]
Big = Annotated[int, mapped_column(BigInteger)]
Json = dict[str, Any]
# Without it, SQLite hands out a deleted row's id again.
NO_REUSE = {"sqlite_autoincrement": True}


def sparse_index(table: str, column: str, *columns: str) -> Index:
    """An index of only the rows that have a value in `column`, so the others cost it nothing."""
    present = text(f"{column} IS NOT NULL")
    name = f"ix_{table}_with_{column}"
    return Index(name, "model_id", *columns, sqlite_where=present, postgresql_where=present)


class Table(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        datetime: Utc,
        str: Text,
        float: Double,
        Json: JSON,
        list[str]: JSON(none_as_null=True),
    }


class Deployment(Table):
    """One row. Its id marks what this deployment created in MLflow."""

    __tablename__ = "deployment"
    id: Mapped[str] = mapped_column(primary_key=True)


class Model(Table):
    __tablename__ = "models"
    id: Mapped[Key]
    name: Mapped[str] = mapped_column(unique=True)
    numbers: Mapped[list[str]]
    categories: Mapped[list[str]]
    exporter: Mapped[str]
    feature_set: Mapped[str]
    preset: Mapped[str]
    overrides: Mapped[Json] = mapped_column(default=dict)
    created_at: Mapped[Created]
    paused: Mapped[str | None]
    paused_at: Mapped[datetime | None]
    adapted_threshold: Mapped[float | None]
    flows_seen: Mapped[Big] = mapped_column(default=0)
    shortlist_dropped: Mapped[Big] = mapped_column(default=0)
    health: Mapped[Json] = mapped_column(default=dict)
    problem: Mapped[str | None]

    @property
    def schema(self) -> Schema:
        return Schema(tuple(self.numbers), tuple(self.categories), self.exporter, self.feature_set)

    @property
    def overrides_in_force(self) -> Json:
        if self.adapted_threshold is None:
            return self.overrides
        return {**self.overrides, "threshold": self.adapted_threshold}


class Class(Table):
    """A row with `merged_into` is a former name, which still leads to its class."""

    __tablename__ = "classes"
    __table_args__ = (UniqueConstraint("model_id", "folded"),)
    id: Mapped[Key]
    model_id: Mapped[ModelId]
    name: Mapped[str]
    folded: Mapped[str]
    benign: Mapped[bool] = mapped_column(default=False)
    merged_into: Mapped[int | None] = mapped_column(ForeignKey("classes.id"))


class Flow(Table):
    """A flow that was reviewed or labelled. `numbers` is little-endian float32.

    `likeness`, the addresses and the ports are derived, for searching: see `endpoints`.
    """

    __tablename__ = "flows"
    __table_args__ = (
        Index(None, "model_id", "fingerprint"),
        Index(None, "model_id", "external_id"),
        Index(None, "model_id", "likeness", "id"),
        *(
            sparse_index("flows", column, column, "id")
            for column in ("source", "destination", "source_port", "destination_port")
        ),
        NO_REUSE,
    )
    id: Mapped[Key]
    model_id: Mapped[ModelId]
    fingerprint: Mapped[Big]
    likeness: Mapped[Big]
    source: Mapped[bytes | None]
    destination: Mapped[bytes | None]
    source_port: Mapped[int | None]
    destination_port: Mapped[int | None]
    external_id: Mapped[str | None]
    numbers: Mapped[bytes]
    categories: Mapped[list[str]]
    context: Mapped[Json]


class Review(Table):
    __tablename__ = "reviews"
    __table_args__ = (
        Index("ix_reviews_queue", "model_id", "state", "priority", "id", "reason", "suggested"),
        sparse_index("reviews", "leased_until", "state", "leased_until"),
        NO_REUSE,
    )
    id: Mapped[Key]
    model_id: Mapped[ModelId]
    flow_id: Mapped[int] = mapped_column(ForeignKey("flows.id"), index=True)
    state: Mapped[str] = mapped_column(default="waiting")
    reason: Mapped[str]
    priority: Mapped[float]
    count: Mapped[Big] = mapped_column(default=1)
    hosts: Mapped[int | None]
    suggestion: Mapped[Json | None] = mapped_column(JSON(none_as_null=True))
    suggested: Mapped[int | None]
    created_at: Mapped[Created]
    leased_by: Mapped[str | None]
    leased_until: Mapped[datetime | None]
    flow: Mapped[Flow] = relationship(lazy="joined", innerjoin=True)

    @validates("suggestion")
    def _note_likeliest(self, _: str, suggestion: Json | None) -> Json | None:
        self.suggested = likeliest(suggestion)
        return suggestion


def likeliest(suggestion: Json | None) -> int | None:
    """The id of the class that a review's suggestion favours."""
    if suggestion is None:
        return None
    probabilities = suggestion["probabilities"]
    return int(suggestion["classes"][probabilities.index(max(probabilities))])


class Skip(Table):
    __tablename__ = "skips"
    review_id: Mapped[int] = mapped_column(
        ForeignKey("reviews.id", ondelete="CASCADE"), primary_key=True
    )
    analyst: Mapped[str] = mapped_column(primary_key=True)


class Label(Table):
    """The log. Only `replaced_by` is ever updated, so any past state can be rebuilt.

    An entry without a class withdraws the one that it replaces. `origin` is the first entry of a
    chain of corrections. `analyst` gave the answer, and `actor` wrote this entry. A `copied`
    entry comes of a merge, a revocation or a change of the reference, and is nobody's new answer.
    """

    __tablename__ = "labels"
    __table_args__ = (
        Index(None, "model_id", "id"),
        *(Index(None, "model_id", column, "id") for column in ("class_id", "reason", "analyst")),
        sparse_index("labels", "review_id", "at"),
        NO_REUSE,
    )
    id: Mapped[Key]
    model_id: Mapped[ModelId]
    flow_id: Mapped[int] = mapped_column(ForeignKey("flows.id"), index=True)
    class_id: Mapped[int | None] = mapped_column(ForeignKey("classes.id"))
    analyst: Mapped[str]
    actor: Mapped[str]
    reason: Mapped[str]
    holdout: Mapped[bool] = mapped_column(default=False)
    note: Mapped[str] = mapped_column(default="")
    at: Mapped[Created]
    review_id: Mapped[int | None] = mapped_column(ForeignKey("reviews.id"), index=True)
    copied: Mapped[bool] = mapped_column(default=False)
    origin: Mapped[int | None]
    replaces: Mapped[int | None] = mapped_column(index=True)
    replaced_by: Mapped[int | None]
    flow: Mapped[Flow] = relationship(lazy="joined", innerjoin=True)


class Annotation(Table):
    """Which answer an annotation in Label Studio became: news of a deletion carries only its id."""

    __tablename__ = "annotations"
    model_id: Mapped[ModelId] = mapped_column(primary_key=True)
    project: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[int] = mapped_column(primary_key=True)
    review_id: Mapped[int] = mapped_column(ForeignKey("reviews.id", ondelete="CASCADE"), index=True)
    analyst: Mapped[str]
    updated_at: Mapped[datetime]
    deleted: Mapped[bool] = mapped_column(default=False)


class PoolPart(Table):
    """One drain of one inference replica's shortlist, until the trainer folds it in."""

    __tablename__ = "pool_parts"
    __table_args__ = (NO_REUSE,)
    id: Mapped[Key]
    model_id: Mapped[ModelId] = mapped_column(index=True)
    data: Mapped[bytes]


class StoredPool(Table):
    __tablename__ = "pools"
    model_id: Mapped[ModelId] = mapped_column(primary_key=True)
    data: Mapped[bytes] = mapped_column(deferred=True)
    seen: Mapped[Big]
    opened_at: Mapped[datetime]


class Version(Table):
    """`labels_through` is the last entry of the log that its training could see."""

    __tablename__ = "versions"
    model_id: Mapped[ModelId] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    run_id: Mapped[str]
    created_at: Mapped[Created]
    labels_through: Mapped[int]
    labels: Mapped[int] = mapped_column(default=0)
    members: Mapped[Json] = mapped_column(default=dict)
    outcome: Mapped[str] = mapped_column(default="waiting")
    reason: Mapped[str] = mapped_column(default="not judged yet")
    evidence: Mapped[Json] = mapped_column(default=dict)
    is_best: Mapped[bool] = mapped_column(default=False)


class Move(Table):
    """The history of the alias `champion`. A pending move may not have reached MLflow."""

    __tablename__ = "moves"
    __table_args__ = (NO_REUSE,)
    id: Mapped[Key]
    model_id: Mapped[ModelId] = mapped_column(index=True)
    at: Mapped[Created]
    version: Mapped[int | None]
    previous: Mapped[int | None]
    kind: Mapped[str]
    actor: Mapped[str]
    pending: Mapped[bool] = mapped_column(default=False)


class Round(Table):
    """A round that someone asked for."""

    __tablename__ = "rounds"
    id: Mapped[Key]
    model_id: Mapped[ModelId] = mapped_column(index=True)
    state: Mapped[str] = mapped_column(default="requested")
    version: Mapped[int | None]
    error: Mapped[str | None]


class Token(Table):
    """Links and browser sessions are short-lived children of a token, and end with it."""

    __tablename__ = "tokens"
    __table_args__ = (NO_REUSE,)
    id: Mapped[Key]
    digest: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[str] = mapped_column(default="token")
    parent_id: Mapped[int | None] = mapped_column(ForeignKey("tokens.id"))
    name: Mapped[str]
    role: Mapped[str]
    models: Mapped[list[str] | None]
    created_at: Mapped[Created]
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]


class Event(Table):
    """The audit trail: who changed what."""

    __tablename__ = "events"
    id: Mapped[Key]
    at: Mapped[Created]
    actor: Mapped[str]
    action: Mapped[str]
    model: Mapped[str | None]
    detail: Mapped[Json]


class Heartbeat(Table):
    __tablename__ = "heartbeats"
    service: Mapped[str] = mapped_column(primary_key=True)
    instance: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    detail: Mapped[Json]


class Traffic(Table):
    """One minute of one model's verdicts. `overflow_*` count what got no row in `alerts`."""

    __tablename__ = "traffic"
    model_id: Mapped[ModelId] = mapped_column(primary_key=True)
    minute: Mapped[datetime] = mapped_column(primary_key=True)
    flows: Mapped[Big]
    classes: Mapped[Json]
    overflow_groups: Mapped[Big]
    overflow_flows: Mapped[Big]


class Probe(Table):
    __tablename__ = "probes"
    model_id: Mapped[ModelId] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    flows: Mapped[Big]
    seen_at: Mapped[datetime]


class Alert(Table):
    """A group of verdicts. It is pending, and then sent, with a `sequence`, or overflow."""

    __tablename__ = "alerts"
    __table_args__ = (
        UniqueConstraint("model_id", "key"),
        Index(None, "model_id", "state", "decided_at"),
        Index(None, "model_id", "sequence"),
        NO_REUSE,
    )
    id: Mapped[Key]
    model_id: Mapped[ModelId]
    key: Mapped[Big]
    state: Mapped[str] = mapped_column(default="pending")
    sequence: Mapped[int | None]
    class_id: Mapped[int] = mapped_column(ForeignKey("classes.id"))
    version: Mapped[int]
    confidence: Mapped[float]
    count: Mapped[Big]
    first_at: Mapped[datetime]
    last_at: Mapped[datetime]
    created_at: Mapped[Created]
    updated_at: Mapped[Created]
    decided_at: Mapped[datetime | None]
    token: Mapped[str]
    probe: Mapped[str]
    flow_id: Mapped[int] = mapped_column(ForeignKey("flows.id"), index=True)
    external_id: Mapped[str | None]
    flow: Mapped[Flow] = relationship(lazy="joined", innerjoin=True)


class AlertThreshold(Table):
    __tablename__ = "alert_thresholds"
    model_id: Mapped[ModelId] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    threshold: Mapped[float]


class Suppression(Table):
    __tablename__ = "suppressions"
    id: Mapped[Key]
    model_id: Mapped[ModelId] = mapped_column(index=True)
    source: Mapped[str | None]
    destination: Mapped[str | None]
    port: Mapped[int | None]
    class_id: Mapped[int | None] = mapped_column(ForeignKey("classes.id"))
    note: Mapped[str]
    created_by: Mapped[str]
    created_at: Mapped[Created]
    expires_at: Mapped[datetime]
    flows: Mapped[Big] = mapped_column(default=0)


class HealthMemory(Table):
    """What drift is measured against, and the verdicts that audits were given."""

    __tablename__ = "health_memories"
    model_id: Mapped[ModelId] = mapped_column(primary_key=True)
    data: Mapped[Json]
