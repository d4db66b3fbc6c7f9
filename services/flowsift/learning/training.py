"""A round's first half: from labels to a candidate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flowsift.bundle.model import Bundle, Member
from flowsift.engine import compile_estimator
from flowsift.flows.errors import Conflict
from flowsift.learning import ensemble, features, metrics
from flowsift.learning.ensemble import Table
from flowsift.learning.labels import Knowledge, Labels, Reason
from flowsift.learning.learners import Recipe
from flowsift.scoring.pool import Pool
from flowsift.settings.learning import LearningSettings


@dataclass(frozen=True, eq=False)
class Candidate:
    """`members` are the voters' weights, and `scores` each learner's out-of-fold metrics."""

    bundle: Bundle
    members: dict[str, float]
    scores: dict[str, dict[str, float]]
    parameters: dict[str, Any]
    rows: int


def train_candidate(
    knowledge: Knowledge, settings: LearningSettings, seed: int, pool: Pool | None = None
) -> Candidate:
    """The same labels, in any order, and the same seed give the same candidate."""
    rows = training_rows(knowledge, settings)
    class_ids, targets = np.unique(rows.classes, return_inverse=True)
    answered = ~rows.given_for(Reason.PSEUDO)
    if len(np.unique(targets[answered])) < 2:
        raise Conflict("training needs labelled flows of two classes, outside the reference")
    encoder = features.fit_encoder(rows.flows, settings.log_features)
    if settings.log_features:
        encoder = features.with_ratios(encoder, rows.flows, targets)
    folds = ensemble.deal_folds(rows.fingerprints, targets, answered, seed)
    table = Table(encoder.encode(rows.flows).T, targets, folds)
    recipes = {
        str(name): Recipe(seed, settings.trees, settings.top_features) for name in settings.learners
    }

    scores: dict[str, dict[str, float]] = {}
    if settings.ensemble != "all":
        sample = table.take(ensemble.scoring_sample(table, seed))
        truth = sample.targets[sample.folds >= 0]
        votes = ensemble.out_of_fold(recipes, sample, settings.smote, seed)
        scores = {name: metrics.scores(truth, vote.argmax(axis=1)) for name, vote in votes.items()}
        ranked = sorted(recipes, key=lambda name: -scores[name][settings.metric])
        recipes = {name: recipes[name] for name in ranked[:2]}
    members = tuple(
        Member(name, 1 / len(recipes), compile_estimator(fitted))
        for name, fitted in ensemble.fit_all(recipes, table, settings.smote, seed)
    )
    plain = table.features[answered, : encoder.plain_width]
    bundle = Bundle(
        rows.flows.schema,
        tuple(class_ids.tolist()),
        tuple(knowledge.classes[class_id] for class_id in class_ids.tolist()),
        int(class_ids[np.bincount(targets).argmax()]),
        encoder,
        members,
        1.0,
        features.fit_novelty(encoder, plain, settings.prototypes, seed),
    )
    parameters = {"seed": seed, "ensemble": settings.ensemble, "cost_us": round(bundle.cost(), 3)}
    return Candidate(bundle, {m.name: m.weight for m in members}, scores, parameters, len(rows))


def training_rows(knowledge: Knowledge, settings: LearningSettings) -> Labels:
    """Each flow's last answer, then the newest pseudo-labels, and nothing that is held out."""
    labels = knowledge.labels
    pseudo = labels.given_for(Reason.PSEUDO)
    newest_first = np.arange(len(labels))[::-1]
    order = np.concatenate(
        [newest_first[~pseudo[::-1]], newest_first[pseudo[::-1]][: settings.pseudo_limit]]
    )
    rows = order[np.unique(labels.flow_ids[order], return_index=True)[1]]
    rows = rows[~np.isin(labels.fingerprints[rows], knowledge.reference.fingerprints)]
    return labels.take(rows[np.lexsort((labels.classes[rows], labels.fingerprints[rows]))])
