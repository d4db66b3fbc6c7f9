"""Analysts make mistakes: whom to believe, and which flows to ask about again."""

from dataclasses import dataclass

import numpy as np

from flowsift.learning import coverage
from flowsift.learning.features import embed
from flowsift.learning.labels import Floats, Ids, Knowledge, Labels, Reason
from flowsift.learning.metrics import Estimate, proportion

FIRST_FEW = 2
"""This many of a rare class's first labels are asked again, whatever their neighbours say."""

MOST_ANSWERS = 3
RECENT = 2_000
NEIGHBOURS = 3
SMALL_CLASS = 30
SPEND = 3
"""Repeats get their whole share once one in this many overturns an answer."""


@dataclass(frozen=True)
class Reliability:
    """The share of an analyst's answers that are right, among `checked` ones asked twice or more.

    Repeats favour labels that look wrong, so it errs on the low side.
    """

    checked: int
    right: Estimate


def reliability(labels: Labels) -> dict[int, Reliability]:
    """By analyst. One whose answers were never repeated has an unknown share."""
    labels = labels.take(~labels.given_for(Reason.PSEUDO))
    repeated, belief = _beliefs(labels)
    found = {}
    for analyst in np.unique(labels.analysts).tolist():
        own = belief[labels.analysts[repeated] == analyst]
        found[analyst] = Reliability(len(own), proportion(float(own.sum()), len(own)))
    return found


def settle(labels: Labels) -> Ids:
    """For each flow, the row of the answer to believe. Of two as likely, the later one wins."""
    repeated, belief = _beliefs(labels)
    trust = np.zeros(len(labels))
    trust[repeated] = belief.round(6)
    order = np.lexsort((np.arange(len(labels)), trust))[::-1]
    return order[np.unique(labels.flow_ids[order], return_index=True)[1]]


def can_train(knowledge: Knowledge) -> bool:
    """Whether the answers to believe name two classes, outside the reference."""
    answers = knowledge.answers
    rows = settle(answers)
    rows = rows[~np.isin(answers.fingerprints[rows], knowledge.reference.fingerprints)]
    return len(np.unique(answers.classes[rows])) > 1


def _beliefs(labels: Labels) -> tuple[Ids, Floats]:
    """The rows of flows with several answers, and the chance that each of those is right.

    Dawid and Skene's estimate, with one accuracy for each analyst.
    """
    _, flow, answers = np.unique(labels.flow_ids, return_inverse=True, return_counts=True)
    rows = np.flatnonzero(answers[flow] > 1)
    if not len(rows):
        return rows, np.empty(0)
    classes = max(len(np.unique(labels.classes)), 2)
    flow, said, who = (
        np.unique(values[rows], return_inverse=True)[1]
        for values in (labels.flow_ids, labels.classes, labels.analysts)
    )
    belief = np.full(len(rows), 0.9)
    for _ in range(20):
        accuracy = (np.bincount(who, belief) + 1.6) / (np.bincount(who) + 2)
        support = np.zeros((flow.max() + 1, classes))
        np.add.at(support, (flow, said), np.log(accuracy * (classes - 1) / (1 - accuracy))[who])
        odds = np.exp(support - support.max(axis=1, keepdims=True))
        belief = odds[flow, said] / odds.sum(axis=1)[flow]
    return rows, belief


def overturned(labels: Labels) -> float:
    """The share of recent repeats that differed from the first answer, with a small prior."""
    again = np.flatnonzero(labels.given_for(Reason.REPEAT))[-100:]
    ids, first = np.unique(labels.flow_ids, return_index=True)
    before = labels.classes[first[np.searchsorted(ids, labels.flow_ids[again])]]
    return float((np.count_nonzero(before != labels.classes[again]) + 0.2) / (len(again) + 4))


def choose_repeats(knowledge: Knowledge, most: float, rng: np.random.Generator) -> Ids:
    """Flow ids to ask again: open disputes, a rare class's first labels, then any that look wrong.

    The last kind gets labels only as long as repeats keep overturning answers, and fewer once
    every class is large enough to outvote its wrong labels.
    """
    answers = knowledge.answers
    rows = np.sort(settle(answers))
    ids, flow, times = np.unique(answers.flow_ids, return_inverse=True, return_counts=True)
    believed = np.empty(len(ids), np.int64)
    believed[flow[rows]] = answers.classes[rows]
    backing = np.bincount(flow, answers.classes == believed[flow], len(ids))
    disputed = ids[(2 * backing <= times) & (times < MOST_ANSWERS)]

    labels = answers.take(rows)
    once = times[flow[rows]] == 1
    unconfirmed = labels.flow_ids[once & _rare_firsts(labels)]
    room = int(rng.random() + most)
    urgent = np.concatenate([disputed, unconfirmed])[:room]
    smallest = np.unique(labels.classes, return_counts=True)[1].min(initial=len(labels))
    worth = min(1, SPEND * overturned(answers)) * min(1, SMALL_CLASS / max(int(smallest), 1)) ** 2
    room = min(room - len(urgent), int(rng.random() + most * worth))
    if room <= 0:
        return urgent
    recent = np.flatnonzero(once & ~np.isin(labels.flow_ids, urgent))[-RECENT:]
    doubt = _out_of_place(labels, recent) + 0.01 * rng.random(len(recent))
    return np.concatenate([urgent, labels.flow_ids[recent[np.argsort(-doubt)[:room]]]])


def _rare_firsts(labels: Labels) -> np.ndarray:
    first = np.zeros(len(labels), np.bool_)
    ids, sizes = np.unique(labels.classes, return_counts=True)
    for class_id in ids[10 * sizes <= sizes.max(initial=0)]:
        first[np.flatnonzero(labels.classes == class_id)[:FIRST_FEW]] = True
    return first & ~labels.given_for(Reason.IMPORT)


def _out_of_place(labels: Labels, rows: Ids) -> Floats:
    """How much each row's neighbours contradict it. A wrong label harms a small class most."""
    others = np.union1d(rows, np.arange(len(labels))[-RECENT:])
    if len(others) <= NEIGHBOURS:
        return np.zeros(len(rows))
    (points,) = embed(labels.flows.take(others))
    own = np.searchsorted(others, rows)
    between = coverage.distances(points[own], points)
    between[np.arange(len(rows)), own] = np.inf
    near = np.argpartition(between, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS]
    closeness = 1 / (np.take_along_axis(between, near, axis=1) + 1e-3)
    differs = labels.classes[others][near] != labels.classes[rows, None]
    _, of_class, sizes = np.unique(labels.classes, return_inverse=True, return_counts=True)
    smallness = 1.5 - sizes[of_class[rows]] / len(labels)
    doubt: Floats = (differs * closeness).sum(axis=1) / closeness.sum(axis=1) * smallness
    return np.where(labels.given_for(Reason.IMPORT)[rows], doubt / 2, doubt)
