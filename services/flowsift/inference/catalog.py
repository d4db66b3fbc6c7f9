"""What inference needs from the database, as one value that can be kept on disk."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from flowsift.access.roles import Caller
from flowsift.alerts.rules import Rule, rules_of
from flowsift.flows.schema import Schema
from flowsift.store import alerts, classes, models, tokens
from flowsift.store.database import Store


@dataclass(frozen=True)
class Entry:
    id: int
    name: str
    schema: Schema
    preset: str
    overrides: dict[str, Any]
    class_names: dict[int, str]
    benign: frozenset[int]
    rules: tuple[Rule, ...] = ()
    thresholds: dict[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Catalog:
    deployment: str
    callers: dict[str, Caller]
    models: dict[str, Entry]


CODEC = TypeAdapter(Catalog)


def read_catalog(store: Store) -> Catalog:
    with store.read() as db:
        known = classes.by_model(db)
        suppressions, thresholds = alerts.suppressions(db), alerts.thresholds(db)
        entries = {
            model.name: Entry(
                model.id,
                model.name,
                model.schema,
                model.preset,
                model.overrides_in_force,
                {row.id: row.name for row in known[model.id]},
                frozenset(row.id for row in known[model.id] if row.benign),
                rules_of(suppressions[model.id]),
                thresholds[model.id],
            )
            for model in models.every(db)
        }
        callers = tokens.callers(db)
    return Catalog(store.deployment_id(), callers, entries)
