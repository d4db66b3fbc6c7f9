"""When a batch closes: which flows to ask about, which to self-train on, and which to keep."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from flowsift.bundle import Bundle
from flowsift.flows.batch import FlowBatch
from flowsift.learning.answers import choose_repeats
from flowsift.learning.coverage import nearest
from flowsift.learning.features import embed
from flowsift.learning.gate import DUEL_SHARE, SHORTEST_DUEL
from flowsift.learning.labels import BLIND, Floats, Ids, Knowledge, Reason
from flowsift.learning.spread import spread
from flowsift.learning.strategy import Query, run_strategy
from flowsift.scoring import measures
from flowsift.scoring.duplicates import alike
from flowsift.scoring.pool import OUT, Pool
from flowsift.scoring.rules import Lane
from flowsift.settings.learning import LearningSettings

CARRIED = 0.9
"""A lane's score fades by this with each batch, since the model that gave it grows old."""


@dataclass(frozen=True, eq=False)
class Choices:
    """`rows` index the pool, `counts` are the flows each stands for, `repeats` are flow ids.

    `taken` are the rows that leave the pool: `rows`, and the near-duplicates counted with them.
    """

    rows: Ids
    reasons: NDArray[np.str_]
    priorities: Floats
    counts: Ids
    taken: Ids
    repeats: Ids = field(default_factory=lambda: np.empty(0, np.int64))


def join_waiting(pool: Pool, waiting: FlowBatch) -> tuple[Pool, Ids]:
    """The pool less the near-duplicates of waiting reviews, and the flows that each review gains.

    So a flood that lasts for many batches stays one review, and its count grows.
    """
    if not len(pool) or not len(waiting):
        return pool, np.zeros(len(waiting), np.int64)
    review = nearest(*embed(pool.flows, waiting))[1]
    joins = alike(pool.flows, waiting.take(review))
    gained = np.bincount(review[joins], pool.counts[joins], len(waiting))
    return pool.take(~joins), gained.astype(np.int64)


def choose_reviews(
    pool: Pool,
    knowledge: Knowledge,
    waiting: FlowBatch,
    newest: Bundle | None,
    limit: int | None,
    settings: LearningSettings,
    seed: int,
) -> Choices:
    """At most `limit` reviews, repeats included. `newest` is the last candidate, won or lost."""
    count = min(quota(pool, settings), len(pool) if limit is None else max(limit, 0))
    rng = np.random.default_rng(seed)
    if count == 0 or len(pool) == 0:
        return _choices(pool, np.empty(0, np.int64), Reason.RANDOM, np.empty(0))
    if settings.mode == "random":
        rows = pool.drawn()[:count]
        return _choices(pool, rows, Reason.RANDOM, np.full(len(rows), 0.5))
    if newest is None:
        count = min(count, settings.batch_labels)
    if newest is None or (settings.mode == "coverage" and not settings.strategy):
        return _covering(pool, knowledge, waiting, newest, count, settings, rng)
    probabilities = newest.predict(pool.flows).probabilities
    doubt = measures.uncertainty(settings.measure, probabilities).astype(np.float64)
    if settings.strategy:
        points, labelled = embed(pool.flows, knowledge.answers.flows)
        query = Query(points, probabilities, labelled, knowledge.answers.classes, count, rng)
        rows = run_strategy(settings.strategy, query)
        return _choices(pool, rows, Reason.STRATEGY, np.linspace(1, 0.5, len(rows)))
    rows = np.argsort(-doubt, kind="stable")
    if settings.mode == "stream":
        rows = rows[measures.is_uncertain(settings.measure, settings.threshold, doubt[rows])]
    if len(waiting):
        rows = rows[~np.isin(pool.flows.fingerprints()[rows], waiting.fingerprints())]
    return _choices(pool, rows[:count], Reason.UNCERTAIN, doubt[rows[:count]])


def sets_own_number(settings: LearningSettings) -> bool:
    """Whether the mode says how many reviews a batch adds, and not `batch_labels`."""
    if settings.mode in ("pool", "random"):
        return bool(settings.pool_size or settings.pool_share)
    return settings.mode == "stream" and not settings.strategy


def quota(pool: Pool, settings: LearningSettings) -> int:
    if not sets_own_number(settings):
        return settings.batch_labels
    if settings.mode == "stream":
        return len(pool)
    # Rounded first, since 30 * 0.1 is a little more than 3.
    return settings.pool_size or math.ceil(round(pool.seen * (settings.pool_share or 0), 6))


def pace(labels_left: int, batches_left: int, settings: LearningSettings) -> int:
    """This batch's part of a fixed budget, with something put by for its duel."""
    even = labels_left / batches_left
    if settings.gate and settings.duel and settings.mode == "coverage":
        even -= min(max(SHORTEST_DUEL - 1 + (batches_left == 1), DUEL_SHARE * even), even / 2)
    return math.ceil(even)


def _choices(pool: Pool, rows: Ids, reason: Reason, priorities: Floats) -> Choices:
    return Choices(rows, np.full(len(rows), reason.value), priorities, pool.counts[rows], rows)


def _covering(
    pool: Pool,
    knowledge: Knowledge,
    waiting: FlowBatch,
    newest: Bundle | None,
    count: int,
    settings: LearningSettings,
    rng: np.random.Generator,
) -> Choices:
    repeats = np.empty(0, np.int64)
    if newest:
        repeats = choose_repeats(knowledge, settings.repeat_share * count, rng)[:count]
    picks = spread(pool, knowledge, waiting, newest, count - len(repeats), settings, rng)
    rows, reasons = np.array(picks.rows, np.int64), np.array(picks.reasons, np.str_)
    priorities = rerank(pool.flows.take(rows), reasons, knowledge, newest, settings)
    return Choices(
        rows,
        reasons,
        priorities,
        np.array(picks.counts, np.int64),
        np.flatnonzero(picks.taken),
        repeats,
    )


def choose_pseudo_labels(
    pool: Pool, taken_rows: Ids, champion: Bundle | None, settings: LearningSettings
) -> tuple[Ids, Ids]:
    """Rows that were not asked about and that the champion is sure of, and its class ids."""
    if not settings.self_training or champion is None:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    prediction = champion.predict(pool.flows)
    threshold = settings.self_training_threshold
    if threshold is None and settings.mode in ("stream", "coverage"):
        threshold = settings.threshold
    rows = pool.drawn()
    rows = rows[~np.isin(rows, taken_rows)]
    if threshold is not None:
        doubt = measures.uncertainty(settings.measure, prediction.probabilities[rows])
        rows = rows[~measures.is_uncertain(settings.measure, threshold, doubt)]
    rows = rows[: settings.pseudo_limit]
    return rows, np.take(champion.class_ids, prediction.labels[rows])


def carry_over(pool: Pool, taken_rows: Ids, settings: LearningSettings) -> Pool:
    """What stays for the next batch. The papers' modes look at each batch once."""
    stays = np.full(len(pool), settings.mode == "coverage" and not settings.strategy)
    stays[taken_rows] = False
    pool = pool.take(stays)
    fade = np.full(len(Lane), CARRIED, np.float32)
    # Random draws fade faster, so that audits and duels come from the newest traffic.
    fade[[Lane.UNIFORM, Lane.DISAGREE]] = 0.25
    scores = np.where(pool.scores > OUT, pool.scores * fade, OUT)
    return replace(pool, scores=scores, seen=0, dropped=0)


def rerank(
    waiting: FlowBatch,
    reasons: NDArray[np.str_],
    knowledge: Knowledge,
    newest: Bundle | None,
    settings: LearningSettings,
) -> Floats:
    """Priorities in [0, 1] by the newest model. Blind reviews keep theirs: they must stay fair."""
    reasons = np.asarray(reasons, np.str_)
    priorities = np.full(len(waiting), 0.5)
    if newest and len(waiting):
        prediction = newest.predict(waiting)
        doubt = measures.uncertainty(settings.measure, prediction.probabilities)
        novel = (reasons == Reason.NOVEL.value) * prediction.novelty
        priorities = 0.95 * np.maximum(doubt, novel).astype(np.float64)
        priorities[~knowledge.is_new(waiting, waiting.take(slice(0)))] = 0
    priorities[np.isin(reasons, [*BLIND, Reason.RANDOM])] = 0.75
    priorities[np.isin(reasons, [Reason.DUEL, Reason.REQUESTED])] = 1
    return priorities
