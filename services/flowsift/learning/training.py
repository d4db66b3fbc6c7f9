"""A round's first half: from labels to a candidate."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flowsift.bundle.model import Bundle, Member
from flowsift.engine import compile_estimator
from flowsift.flows.errors import Conflict
from flowsift.learning import blend, ensemble, features, metrics
from flowsift.learning.answers import settle
from flowsift.learning.calibration import calibrate
from flowsift.learning.ensemble import Table
from flowsift.learning.labels import Floats, Ids, Knowledge, Labels, Reason
from flowsift.learning.learners import Recipe
from flowsift.learning.prototypes import fit_novelty
from flowsift.learning.ratios import with_ratios
from flowsift.scoring.pool import Pool
from flowsift.settings.learning import LearningSettings

SCORING_TREES = 24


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
    folds = ensemble.deal_folds(rows.fingerprints, targets, answered, seed)
    sample = ensemble.scoring_sample(targets, folds, seed)
    if settings.log_features:
        encoder = with_ratios(encoder, rows.flows.take(sample), targets[sample], seed)
    table = Table(encoder.encode(rows.flows).T, targets, folds)
    recipe = Recipe(seed, settings.trees, settings.top_features)

    scored = sample[folds[sample] >= 0]
    votes = _votes(table, sample, recipe, settings)
    scores = {name: metrics.scores(targets[scored], v.argmax(axis=1)) for name, v in votes.items()}
    weights = _weights(votes, scores, targets[scored], settings)
    plain = table.features[answered, : encoder.plain_width]
    novelty = fit_novelty(encoder, plain, settings.prototypes, seed)
    if settings.ensemble == "weighted":
        room = settings.cost_budget - encoder.cost() - novelty.cost()
        members = blend.fit_within(room, weights, recipe, table, settings.smote)
    else:
        fitted = ensemble.fit_all(weights, recipe, table, settings.smote)
        members = tuple(Member(name, weights[name], compile_estimator(e)) for name, e in fitted)
    ids = tuple(class_ids.tolist())
    names, commonest = (
        tuple(knowledge.classes[key] for key in ids),
        ids[np.bincount(targets).argmax()],
    )
    even = (1.0,) * len(ids)
    bundle = Bundle(rows.flows.schema, ids, names, commonest, encoder, members, 1.0, novelty, even)
    if settings.ensemble == "weighted":
        vote = np.sum([member.weight * votes[member.name] for member in members], axis=0)
        bundle = calibrate(bundle, rows, scored, vote, pool)
    parameters = {"seed": seed, "sharpness": bundle.sharpness, "cost_us": round(bundle.cost(), 3)}
    return Candidate(bundle, {m.name: m.weight for m in members}, scores, parameters, len(rows))


def _votes(
    table: Table, sample: Ids, recipe: Recipe, settings: LearningSettings
) -> dict[str, Floats]:
    if settings.ensemble == "all":
        return {}
    if settings.ensemble == "weighted":
        recipe = replace(recipe, trees=min(recipe.trees, SCORING_TREES))
    return ensemble.out_of_fold(settings.learners, recipe, table.take(sample), settings.smote)


def _weights(
    votes: dict[str, Floats],
    scores: dict[str, dict[str, float]],
    truth: Ids,
    settings: LearningSettings,
) -> dict[str, float]:
    if settings.ensemble == "weighted":
        return blend.weigh(votes, truth)
    names: list[str] = list(dict.fromkeys(settings.learners))
    if settings.ensemble == "best_two":
        names = sorted(names, key=lambda name: -scores[name][settings.metric])[:2]
    return dict.fromkeys(names, 1 / len(names))


def training_rows(knowledge: Knowledge, settings: LearningSettings) -> Labels:
    """One answer for each flow, then the newest pseudo-labels, and nothing that is held out."""
    labels = knowledge.labels
    pseudo = labels.given_for(Reason.PSEUDO)
    answers = np.flatnonzero(~pseudo)[settle(knowledge.answers)]
    order = np.concatenate([answers, np.flatnonzero(pseudo)[::-1][: settings.pseudo_limit]])
    rows = order[np.unique(labels.flow_ids[order], return_index=True)[1]]
    rows = rows[~np.isin(labels.fingerprints[rows], knowledge.reference.fingerprints)]
    return labels.take(rows[np.lexsort((labels.classes[rows], labels.fingerprints[rows]))])
