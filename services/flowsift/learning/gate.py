"""A round's second half: whether a candidate replaces the champion, and on what evidence."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, final

import numpy as np
from scipy.special import bdtrc

from flowsift.bundle import Bundle
from flowsift.flows.batch import FlowBatch
from flowsift.learning import metrics
from flowsift.learning.labels import Ids, Knowledge, Labels, Mask, Reason
from flowsift.scoring.pool import Pool
from flowsift.settings.learning import LearningSettings

SHORTEST_DUEL = 3
CLEAR_DUEL = 5
"""The fewest straight wins that chance gives less than once in 20."""

DUEL_SHARE = 0.1
"""A duel may cost this share of the labels that the candidate has and the champion lacks."""


class Outcome(StrEnum):
    PROMOTED = "promoted"
    REJECTED = "rejected"
    WAITING = "waiting"


@final
@dataclass(frozen=True, eq=False)
class Version:
    """It was trained on `labels[:trained_on]`, so later rows are held out from it."""

    bundle: Bundle
    trained_on: int


@dataclass(frozen=True, eq=False)
class Decision:
    """`missing` counts the duel labels wanted. `is_best`: no champion beat its reference score."""

    outcome: Outcome
    reason: str
    missing: int
    is_best: bool
    evidence: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Trial:
    """True classes beside the candidate's and its rival's."""

    truth: Ids
    ours: Ids
    theirs: Ids

    @property
    def wins(self) -> Mask:
        return np.asarray((self.ours == self.truth) & (self.theirs != self.truth))

    @property
    def losses(self) -> Mask:
        return np.asarray((self.ours != self.truth) & (self.theirs == self.truth))

    @property
    def lead(self) -> int:
        return int(self.wins.sum() - self.losses.sum())


def judge(
    candidate: Version,
    champion: Version | None,
    best: Bundle | None,
    knowledge: Knowledge,
    settings: LearningSettings,
    pool: Pool | None,
    earlier: dict[str, Any] | None = None,
) -> Decision:
    """Without a champion, the rival is "always the commonest class". Nothing here is random.

    `earlier` is the evidence on the candidate before this one.
    """
    ours, theirs = candidate.bundle, champion and champion.bundle
    names, metric = dict(knowledge.classes), settings.metric
    reference, against_best = _on_reference(ours, theirs, best or theirs, knowledge.reference)
    duel = _duel(candidate, champion, knowledge.labels)
    own, rival = (
        metrics.report(reference.truth, c, names) for c in (reference.ours, reference.theirs)
    )
    record = metrics.scores(against_best.truth, against_best.theirs)[metric]
    rate, shares = _traffic(pool, ours, theirs)
    wins, losses = int(duel.wins.sum()), int(duel.losses.sum())
    series = _series(earlier, champion, wins, losses)
    evidence = {
        "metric": metric,
        "reference": {
            "flows": len(reference.truth),
            "set_aside": len(knowledge.reference) - len(reference.truth),
            "candidate": own if len(reference.truth) else {},
            "champion": rival if len(reference.truth) else {},
            "best": record if len(reference.truth) else None,
        },
        "duel": {"flows": len(duel.truth), "wins": wins, "losses": losses, "disagreement": rate},
        "series": series,
    }

    def decide(outcome: Outcome, reason: str, missing: int = 0) -> Decision:
        is_best = best is None or own[metric] >= record
        return Decision(outcome, reason, missing, is_best, evidence)

    rival_name = "the champion" if champion else f'always saying "{names.get(ours.commonest)}"'
    scores = f"{own[metric]:.4f} against {rival[metric]:.4f}"
    on_reference = f"{metric} on the reference is {scores}"
    uses_duel = settings.duel or not len(reference.truth)
    # Calling everything the commonest class has perfect recall of it, which is no bar to hold.
    if veto := _reference_veto(against_best, names, settings, by_class=champion is not None):
        return decide(Outcome.REJECTED, f"vetoed by the reference: {veto}")
    if uses_duel and (veto := _duel_veto(duel, rate, shares if champion else {}, names, settings)):
        return decide(Outcome.REJECTED, f"vetoed by the duel: {veto}")
    # A reference cannot vouch for a candidate that gives much of it a class it does not know.
    vouches = len(reference.truth) >= (1 - settings.tolerance) * len(knowledge.reference)
    if own[metric] > rival[metric] and (vouches or not uses_duel):
        return decide(Outcome.PROMOTED, f"beats {rival_name}: {on_reference}")
    if not uses_duel or (pool is None and len(reference.truth) and not len(duel.truth) and vouches):
        return decide(Outcome.REJECTED, f"does not beat {rival_name}: {on_reference}")

    # What a new class gains does not show on a reference that lacks it.
    deficit = 0 if set(ours.class_ids) - set((theirs or ours).class_ids) else -reference.lead
    size, needed = duel_terms(candidate, champion, deficit, settings)
    missing = _missing(duel, size, needed)
    undecided = not len(duel.truth) or 0 < duel.lead < needed
    if missing and (undecided or _can_go_on(pool, ours, theirs, knowledge)):
        so_far = f"the duels against it stand at {series['wins']} to {series['losses']}"
        # Where disagreements are rare, no one candidate lives to see a whole duel.
        if duel.lead >= 0 and _clearly_more(series["wins"], series["losses"], settings):
            return decide(Outcome.PROMOTED, f"beats {rival_name}: {so_far}")
        wanted = f"{missing} more label{'s' * (missing > 1)}"
        reason = f"needs {wanted} on fresh flows where it and {rival_name} disagree"
        fought = series["wins"] or series["losses"]
        return decide(Outcome.WAITING, f"{reason}; {so_far}" if fought else reason, missing)
    in_duel = f"the duel stands at {wins} to {losses}"
    if duel.lead >= needed:
        return decide(Outcome.PROMOTED, f"beats {rival_name}: {in_duel}")
    if duel.lead > 0:
        in_duel += f", too close to overrule the reference ({metric} {scores})"
    return decide(Outcome.REJECTED, f"does not beat {rival_name}: {in_duel}")


def duel_terms(
    candidate: Version, champion: Version | None, deficit: int, settings: LearningSettings
) -> tuple[int, int]:
    """The longest that this duel may run, and the lead that wins it.

    A candidate `deficit` flows behind on the reference must make that up, or else lead by two
    standard deviations of chance. Otherwise a lucky short duel would undo the reference.
    """
    learned = candidate.trained_on - (champion.trained_on if champion else 0)
    shortest = max(SHORTEST_DUEL, min(deficit + 1, CLEAR_DUEL))
    size = min(max(shortest, math.ceil(DUEL_SHARE * learned)) | 1, settings.duel_labels)
    return size, max(1, min(deficit + 1, math.ceil(2 * math.sqrt(size)), size))


def draw_duel(
    pool: Pool,
    candidate: Bundle,
    champion: Bundle | None,
    knowledge: Knowledge,
    waiting: FlowBatch,
    count: int,
    seed: int,
) -> Ids:
    """A uniform draw of up to `count` unlabelled flows on which the two disagree.

    The shortlist gave each flow its lot already, so the draw needs no seed of its own.
    """
    differ = candidate.classify(pool.flows) != _rival(candidate, champion, pool.flows)
    rows = pool.drawn()
    rows = rows[differ[rows]]
    fresh: Ids = rows[knowledge.is_new(pool.flows.take(rows), waiting)]
    return fresh[: max(count, 0)]


def _rival(candidate: Bundle, champion: Bundle | None, flows: FlowBatch) -> Ids:
    return champion.classify(flows) if champion else np.full(len(flows), candidate.commonest)


def _on_reference(
    ours: Bundle, theirs: Bundle | None, best: Bundle | None, reference: Labels
) -> tuple[Trial, Trial]:
    """Against the champion and the best so far, without rows given a class it lacks."""
    flows, truth = reference.flows, reference.classes
    commonest = np.full(len(truth), np.bincount(truth, minlength=1).argmax())
    said = [model.classify(flows) if model else commonest for model in (ours, theirs, best)]
    judged = np.isin(said, truth).all(axis=0)
    own, *rivals = (classes[judged] for classes in said)
    return Trial(truth[judged], own, rivals[0]), Trial(truth[judged], own, rivals[1])


def _duel(candidate: Version, champion: Version | None, labels: Labels) -> Trial:
    seen = max(candidate.trained_on, champion.trained_on if champion else 0)
    held = labels.given_for(Reason.DUEL) & ~np.isin(labels.fingerprints, labels.fingerprints[:seen])
    rows = labels.take(held)
    ours = candidate.bundle.classify(rows.flows)
    theirs = _rival(candidate.bundle, champion and champion.bundle, rows.flows)
    differ = ours != theirs
    return Trial(rows.classes[differ], ours[differ], theirs[differ])


def _series(
    earlier: dict[str, Any] | None, champion: Version | None, wins: int, losses: int
) -> dict[str, int]:
    """All duels against this champion. Each label was held out from the candidate it judged."""
    rival, before = champion.trained_on if champion else 0, (earlier or {}).get("series")
    if before and before["rival_labels"] == rival:
        wins, losses = wins + before["wins"], losses + before["losses"]
    return {"rival_labels": rival, "wins": wins, "losses": losses}


def _missing(duel: Trial, size: int, needed: int) -> int:
    """The fewest labels that could settle the duel. It stops once the rest could not turn it."""
    left, spare = size - len(duel.truth), duel.lead - needed
    to_win, to_lose = -((left - spare) // -2), (left + spare) // 2 + 1
    return max(0, min(to_win, to_lose, left))


def _can_go_on(pool: Pool | None, ours: Bundle, theirs: Bundle | None, known: Knowledge) -> bool:
    none = FlowBatch.empty(ours.schema)
    return pool is not None and len(draw_duel(pool, ours, theirs, known, none, 1, 0)) > 0


def _traffic(
    pool: Pool | None, ours: Bundle, theirs: Bundle | None
) -> tuple[float | None, dict[int, float]]:
    """The share of traffic on which the two disagree, and each class's share by the rival."""
    if pool is None or not len(pool):
        return None, {}
    sample = pool.sample()
    said = _rival(ours, theirs, sample.flows)
    weights = sample.counts / sample.counts.sum()
    shares = {int(class_id): float(weights[said == class_id].sum()) for class_id in np.unique(said)}
    return float(weights[ours.classify(sample.flows) != said].sum()), shares


def _clearly_more(these: int, those: int, settings: LearningSettings) -> bool:
    """A one-sided sign test of the flows that only one of the two got right."""
    return these > those and bool(bdtrc(these - 1, these + those, 0.5) < settings.significance)


def _veto(
    trial: Trial,
    overall: float,
    by_class: dict[int, float],
    names: dict[int, str],
    settings: LearningSettings,
) -> str | None:
    """`overall` and `by_class` say how much accuracy or recall one lost flow stands for."""
    everything = np.ones(len(trial.truth), np.bool_)
    tests = [("accuracy", everything, overall, settings.tolerance)]
    tests += [
        (f'recall of "{names.get(key)}"', trial.truth == key, worth, settings.class_tolerance)
        for key, worth in by_class.items()
    ]
    for what, rows, worth, tolerance in tests:
        wins, losses = int(trial.wins[rows].sum()), int(trial.losses[rows].sum())
        loss = min(1, worth * (losses - wins))
        if loss > tolerance and _clearly_more(losses, wins, settings):
            return f"{what} falls by {100 * loss:.1f} points, past the {100 * tolerance:g} allowed"
    return None


def _reference_veto(
    trial: Trial, names: dict[int, str], settings: LearningSettings, by_class: bool
) -> str | None:
    ids, sizes = np.unique(trial.truth, return_counts=True)
    worth = dict(zip(ids.tolist(), (1 / sizes).tolist(), strict=True)) if by_class else {}
    return _veto(trial, 1 / max(len(trial.truth), 1), worth, names, settings)


def _duel_veto(
    duel: Trial,
    rate: float | None,
    shares: dict[int, float],
    names: dict[int, str],
    settings: LearningSettings,
) -> str | None:
    worth = (1.0 if rate is None else rate) / max(len(duel.truth), 1)
    return _veto(
        duel, worth, {key: worth / share for key, share in shares.items()}, names, settings
    )
