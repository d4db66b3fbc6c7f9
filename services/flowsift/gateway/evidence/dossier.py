"""Gathers the evidence on one review."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from sqlalchemy.orm import Session

from flowsift.client import insight as api
from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import FlowsiftError
from flowsift.flows.schema import Schema
from flowsift.gateway import views
from flowsift.gateway.evidence import influence
from flowsift.gateway.evidence.atlas import Atlas
from flowsift.learning.labels import BLIND
from flowsift.registry.rest import Registry
from flowsift.store import classes, flows, search
from flowsift.store.tables import Flow, Label, Model, Review

if TYPE_CHECKING:
    from flowsift.bundle import Bundle

INFLUENCES, RIVALS, SIMILAR, OF_HOST = 5, 3, 5, 7
PROFILE_FEATURES, PROFILE_CLASSES = 6, 6
KEPT_MODELS = 4


class Dossiers:
    """Keeps the bundles and labelled samples of the few models that are being reviewed."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._bundle = lru_cache(KEPT_MODELS)(self._download)
        self._atlases: dict[int, Atlas] = {}
        # Requests come several at once, and one load serves them all.
        self._sampling, self._loading = threading.Lock(), threading.Lock()

    def on(
        self, db: Session, model: Model, review: Review, analyst: str, blind: bool
    ) -> api.Evidence:
        names, measures = classes.current_names(db, model), review.reason in BLIND
        group = [review, *([] if measures else search.group_of(db, review, analyst, BLIND))]
        flow, (atlas, newer) = flows.batch_of(model.schema, [review.flow]), self._atlas(db, model)
        blind = blind or measures
        evidence = api.Evidence(
            influences=[],
            profile=_profile(flow, atlas, names) if blind or not review.suggestion else [],
            votes=[],
            similar=[],
            host=_of_host(db, model, review.flow, names),
            group=_group(group),
            problem=None,
        )
        if blind:
            return evidence
        found: dict[str, object] = {"similar": _similar(db, model, review, atlas, newer, names)}
        if review.suggestion:
            try:
                with self._loading:
                    bundle = self._bundle(model.name, review.suggestion["version"], model.schema)
            except FlowsiftError as error:
                found["problem"] = f"the model cannot be read just now: {error}"
            else:
                found["votes"] = _votes(bundle, flow, names)
                found["influences"] = _influences(bundle, flow, atlas, names, review.id)
        return evidence.model_copy(update=found)

    def _atlas(self, db: Session, model: Model) -> tuple[Atlas, Atlas | None]:
        with self._sampling:
            atlas = self._atlases.pop(model.id, None)
            newer = atlas and atlas.newer(db, model)
            self._atlases[model.id] = atlas = atlas if atlas and newer else Atlas.read(db, model)
            if len(self._atlases) > KEPT_MODELS:
                del self._atlases[next(iter(self._atlases))]
        return atlas, newer

    def _download(self, name: str, version: int, schema: Schema) -> Bundle:
        from flowsift.registry.download import checked, download

        return checked(download(self._registry, name, version), schema)


def _group(members: Sequence[Review]) -> api.Group:
    sources = {row.flow.source for row in members} - {None}
    count = sum(row.count for row in members)
    hosts = max(len(sources), *(min(row.hosts or 0, row.count) for row in members))
    return api.Group(reviews=[row.id for row in members], flows=count, hosts=hosts)


def _shares(bundle: Bundle, flow: FlowBatch, names: Mapping[int, str]) -> dict[str, float]:
    """Each class's probability, the likeliest first."""
    shares = views.by_name(names, bundle.class_ids, bundle.predict(flow).probabilities[0].tolist())
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def _votes(bundle: Bundle, flow: FlowBatch, names: Mapping[int, str]) -> list[api.Vote]:
    votes, total = [], sum(member.weight for member in bundle.members)
    for member in bundle.members:
        alone = replace(
            bundle, members=(member,), sharpness=1.0, priors=(1.0,) * len(bundle.priors)
        )
        label, share = next(iter(_shares(alone, flow, names).items()))
        weight = member.weight / total
        votes.append(api.Vote(member=member.name, weight=weight, label=label, probability=share))
    return votes


def _influences(
    bundle: Bundle, flow: FlowBatch, atlas: Atlas, names: Mapping[int, str], seed: int
) -> list[api.Influence]:
    likeliest = list(_shares(bundle, flow, names))[:RIVALS]
    ids = {label: _ids_of(label, names) for label in likeliest}
    suggested, rng = ids[likeliest[0]], np.random.default_rng(seed)
    contrasts = atlas.contrasts(suggested, influence.walks(len(flow.schema.names)), rng)
    if not len(contrasts):
        return []
    columns = np.isin(bundle.class_ids, suggested)
    effects = influence.effects(
        lambda made: bundle.predict(made).probabilities[:, columns].sum(axis=1),
        flow,
        contrasts,
        rng,
    )
    return [
        api.Influence(
            feature=flow.schema.names[at],
            effect=effects[at],
            usual=[atlas.usual(flow, at, ids[label], label) for label in likeliest],
        )
        for at in np.argsort(-np.abs(effects), kind="stable")[:INFLUENCES].tolist()
        if effects[at]
    ]


def _profile(flow: FlowBatch, atlas: Atlas, names: Mapping[int, str]) -> list[api.Spread]:
    """The same features and classes for every flow, so it hints at no answer."""
    sizes = Counter(map(names.__getitem__, atlas.classes.tolist()))
    largest = [label for label, _ in sizes.most_common(PROFILE_CLASSES)]
    return [
        api.Spread(
            feature=flow.schema.names[at],
            usual=[atlas.usual(flow, at, _ids_of(label, names), label) for label in largest],
        )
        for at in atlas.telling()[:PROFILE_FEATURES]
    ]


def _ids_of(label: str, names: Mapping[int, str]) -> list[int]:
    return [key for key, name in names.items() if name == label]


def _similar(
    db: Session,
    model: Model,
    review: Review,
    atlas: Atlas,
    newer: Atlas | None,
    names: Mapping[int, str],
) -> list[api.Related]:
    """The nearest of the sample, of the labels since, and of what the store's index calls alike."""
    flow, near = flows.batch_of(model.schema, [review.flow]), list[int]()
    for part in filter(None, (atlas, newer)):
        order = np.argsort(atlas.distances(flow, part.flows), kind="stable")
        near += part.flow_ids[order[: 3 * SIMILAR]].tolist()
    found = [*search.labels_of(db, near), *search.labelled_alike(db, review.flow, 100)]
    rows = list({row.flow_id: row for row in found if row.flow_id != review.flow_id}.values())
    distances = atlas.distances(flow, flows.batch_of(model.schema, [row.flow for row in rows]))
    nearest = np.argsort(distances, kind="stable")[:SIMILAR].tolist()
    shown = views.flows(model, [rows[at].flow for at in nearest])
    return [
        _related(view, rows[at], names, float(distances[at]))
        for view, at in zip(shown, nearest, strict=True)
    ]


def _of_host(db: Session, model: Model, flow: Flow, names: Mapping[int, str]) -> list[api.Related]:
    rows = search.of_host(db, flow, OF_HOST)
    given = {label.flow_id: label for label in search.labels_of(db, [row.id for row in rows])}
    return [_related(view, given.get(view.id), names) for view in views.flows(model, rows)]


def _related(
    flow: object, label: Label | None, names: Mapping[int, str], distance: float | None = None
) -> api.Related:
    name = names[label.class_id] if label and label.class_id else None
    return api.Related.model_validate(
        {"flow": flow, "label": name, "analyst": label and label.analyst, "distance": distance}
    )
