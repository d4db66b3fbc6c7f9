"""Rows of the store as resources of the API."""

from collections.abc import Mapping, Sequence

from sqlalchemy.orm import Session

from flowsift.client import resources as api
from flowsift.flows.batch import number_text
from flowsift.flows.records import feature_records
from flowsift.learning.labels import BLIND
from flowsift.store import classes, endpoints, models, tables, versions
from flowsift.store.flows import batch_of
from flowsift.store.tables import now


def model(db: Session, row: tables.Model) -> api.Model:
    return api.Model.model_validate(
        {
            **vars(row),
            "features": row.schema.kinds,
            "classes": classes.every(db, row),
            "settings": models.settings_of(row).model_dump(mode="json"),
        }
    )


def flows(owner: tables.Model, rows: Sequence[tables.Flow]) -> list[api.Flow]:
    features = feature_records(batch_of(owner.schema, rows))
    return [
        api.Flow(
            id=row.id,
            external_id=row.external_id,
            features=values,
            context=row.context,
            endpoints=_endpoints({**row.context, **values}),
        )
        for row, values in zip(rows, features, strict=True)
    ]


def _endpoints(columns: Mapping[str, float | str | None]) -> api.Endpoints:
    found = {role: columns[name] for role, name in endpoints.roles_of(tuple(columns)).items()}
    return api.Endpoints.model_validate(
        {role: number_text(v) if isinstance(v, float) else v for role, v in found.items()}
    )


def reviews(db: Session, owner: tables.Model, rows: Sequence[tables.Review]) -> list[api.Review]:
    names = classes.current_names(db, owner)
    return [
        api.Review.model_validate(
            {**vars(row), "flow": flow, "suggestion": _suggestion(row, names), **_lease(row)}
            | {"blind": row.reason in BLIND}
        )
        for row, flow in zip(rows, flows(owner, [row.flow for row in rows]), strict=True)
    ]


def labels(db: Session, owner: tables.Model, rows: Sequence[tables.Label]) -> list[api.Label]:
    names = classes.names(db, owner)
    return [
        api.Label.model_validate(
            {name: getattr(row, name, None) for name in api.Label.model_fields}
            | {"flow": flow, "label": names[row.class_id] if row.class_id else None}
        )
        for row, flow in zip(rows, flows(owner, [row.flow for row in rows]), strict=True)
    ]


def candidates(
    db: Session, owner: tables.Model, rows: Sequence[tables.Version]
) -> list[api.Version]:
    champion = versions.champion(db, owner)
    return [
        api.Version.model_validate(
            {**vars(row), "champion": row.version == champion, "accuracy": _accuracy(row)}
        )
        for row in rows
    ]


def by_name(
    names: Mapping[int, str], class_ids: Sequence[int], probabilities: Sequence[float]
) -> dict[str, float]:
    """Classes that were merged since the model was trained pool their probabilities."""
    pooled = dict.fromkeys((names[key] for key in class_ids), 0.0)
    for key, probability in zip(class_ids, probabilities, strict=True):
        pooled[names[key]] += probability
    return pooled


def _accuracy(row: tables.Version) -> float | None:
    scores = (row.evidence.get("reference") or {}).get("candidate") or {}
    return scores.get("accuracy")


def _lease(row: tables.Review) -> dict[str, None]:
    held = row.leased_until and row.leased_until > now()
    return {} if held else {"leased_by": None, "leased_until": None}


def _suggestion(row: tables.Review, names: dict[int, str]) -> api.Suggestion | None:
    if row.suggestion is None or row.reason in BLIND:
        return None
    probabilities = by_name(names, row.suggestion["classes"], row.suggestion["probabilities"])
    likeliest = max(probabilities, key=probabilities.__getitem__)
    return api.Suggestion(
        label=likeliest, probabilities=probabilities, version=row.suggestion["version"]
    )
