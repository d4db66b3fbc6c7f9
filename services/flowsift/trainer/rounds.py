"""A round: hold out a reference if there is none, train a candidate, and register it."""

import logging
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from flowsift.flows.errors import NotFound
from flowsift.learning.answers import can_train
from flowsift.learning.labels import Reason
from flowsift.learning.reference import split_reference
from flowsift.settings.learning import LearningSettings
from flowsift.store import flows, labels, models, reviews, versions
from flowsift.store.tables import Label, Review, Version, now
from flowsift.trainer.desk import TRAINER, Desk

THROUGH_TAG = "flowsift.labels_through"
log = logging.getLogger(__name__)


def is_due(desk: Desk) -> bool:
    """Enough has been labelled, nothing is still being imported, and no duel is being fought."""
    with desk.store.read() as db:
        newest = versions.newest(db, desk.model)
        count, imported_at = labels.news(db, desk.model, newest.labels_through if newest else 0)
    if count < desk.settings.round_labels:
        return False
    for moment in filter(None, [imported_at, newest.created_at if newest else None]):
        if (now() - moment).total_seconds() < desk.settings.round_seconds:
            return False
    duelling = any(row.reason == Reason.DUEL for row in desk.waiting().open)
    return (bool(imported_at) or not duelling) and can_train(desk.knowledge()[0])


def run(desk: Desk) -> int:
    """Returns the candidate's version. It is then waiting for the gate."""
    # scikit-learn and MLflow take seconds to import, and an idle trainer needs neither.
    from flowsift.learning.training import train_candidate
    from flowsift.registry.publish import publish

    desk.registry.claim(desk.name)
    _hold_out(desk)
    knowledge, entries = desk.knowledge()
    seed = desk.seed(len(knowledge.answers))
    candidate = train_candidate(knowledge, desk.settings, seed, desk.pool())
    with desk.store.read() as db:
        last = versions.last_number(db, desk.model)
    scores = candidate.scores.items()
    number, run_id = publish(
        desk.registry,
        desk.name,
        candidate.bundle,
        desk.settings.measure,
        parameters={
            **desk.settings.model_dump(mode="json", include=set(LearningSettings.model_fields)),
            "seed": seed,
            "preset": desk.model.preset,
            "members": ",".join(candidate.members),
            "labels_through": entries.through,
        },
        metrics={"labels": len(knowledge.answers), "training_rows": candidate.rows}
        | {f"{learner}.{key}": value for learner, row in scores for key, value in row.items()},
        documents={
            "members.json": {"weights": candidate.members, "parameters": candidate.parameters},
            "lineage.json": _lineage(entries, dict(knowledge.classes)),
        },
        tags={THROUGH_TAG: str(entries.through)},
        after=last,
    )
    lost = _unrecorded(desk, range(last + 1, number))
    with desk.store.write() as db:
        model = models.get(db, desk.name)
        db.add_all([row for row in lost if not db.get(Version, (model.id, row.version))])
        if overtaken := versions.challenger(db, model):
            overtaken.outcome = "superseded"
            overtaken.reason = f"overtaken by version {number}; before: {overtaken.reason}"
        reviews.expire(db, model, Review.reason == Reason.DUEL)
        row = Version(model_id=model.id, version=number, run_id=run_id, members=candidate.members)
        row.labels_through, row.labels = entries.through, len(knowledge.answers)
        db.add(row)
    log.info("%s: trained version %d on %d labels", desk.name, number, row.labels)
    return number


def _unrecorded(desk: Desk, numbers: range) -> list[Version]:
    """The versions of rounds that died between MLflow and the store."""
    lost = []
    for number in numbers:
        with suppress(NotFound):
            found = desk.registry.call("GET", "model-versions/get", name=desk.name, version=number)
            tags = {tag["key"]: tag["value"] for tag in found["model_version"].get("tags", ())}
            if through := tags.get(THROUGH_TAG):
                row = Version(model_id=desk.model.id, version=number, outcome="superseded")
                row.run_id, row.labels_through = found["model_version"]["run_id"], int(through)
                row.reason = "its round was cut short before the gate"
                lost.append(row)
    return lost


def _hold_out(desk: Desk) -> None:
    """With no reference, one is split off the imported flows that nothing has trained on."""
    knowledge, entries = desk.knowledge()
    if len(knowledge.reference):
        return
    with desk.store.read() as db:
        newest = versions.newest(db, desk.model)
    fresh = entries.origins > (newest.labels_through if newest else 0)
    fresh &= entries.reasons == labels.IMPORT
    fingerprints = knowledge.labels.fingerprints
    rows = np.flatnonzero(fresh & ~np.isin(fingerprints, fingerprints[~fresh]))
    if not len(rows):
        return
    imported = knowledge.labels.take(rows)
    held = split_reference(imported.flows, imported.classes, desk.settings, desk.seed(0))
    with desk.store.write() as db:
        model = models.get(db, desk.name)
        for some in flows.chunks(entries.ids[rows[held]].tolist()):
            labels.replace_all(db, model, Label.id.in_(some), TRAINER, holdout=True)


def _lineage(entries: labels.Log, class_names: dict[int, str]) -> dict[str, Any]:
    """Which labels it was trained on. No feature or address leaves the store."""
    trained = ~entries.holdout
    ids = np.sort(entries.ids[trained])
    runs = np.split(ids, np.flatnonzero(np.diff(ids) > 1) + 1)
    return {
        "labels_through": entries.through,
        "label_id_ranges": [[int(run[0]), int(run[-1])] for run in runs],
        "by_class": Counter(map(class_names.get, entries.classes[trained].tolist())),
        "by_reason": Counter(entries.reasons[trained].tolist()),
        "by_analyst": Counter(entries.analysts[trained].tolist()),
        "reference": int(entries.holdout.sum()),
    }
