"""Coverage mode: shares a batch's reviews out between audits, doubt, alerts and the unknown."""

import numpy as np

from flowsift.bundle import Bundle
from flowsift.flows.batch import FlowBatch
from flowsift.learning import coverage
from flowsift.learning.features import embed
from flowsift.learning.labels import Floats, Ids, Knowledge, Mask, Matrix, Reason
from flowsift.scoring import measures
from flowsift.scoring.duplicates import alike
from flowsift.scoring.pool import Pool
from flowsift.settings.learning import LearningSettings

POWER = 2
CONTENDERS = 10
DOUBTFUL = 0.2
ATTACK_SHARE = 0.1
RARE = 0.05


class Spread:
    """The reviews picked so far, and how far each pool row is from them and from all labels."""

    def __init__(self, pool: Pool, knowledge: Knowledge, waiting: FlowBatch) -> None:
        self.rows: list[int] = []
        self.reasons: list[str] = []
        self.counts: list[int] = []
        self._pool = pool
        asked = FlowBatch.concat([knowledge.answers.flows, waiting.without_context()])
        self._points, known = embed(pool.flows, asked)
        self._gaps, nearest = coverage.nearest(self._points, known)
        # An audit must be able to fall on any flow, even one much like a labelled one.
        self._unasked = knowledge.is_new(pool.flows, waiting)
        self._open = self._unasked.copy()
        if len(asked):
            self._open &= ~alike(pool.flows, asked.take(nearest))

    def audit(self, count: int) -> None:
        drawn = self._pool.drawn()[:count]
        for row in drawn[
            self._open[drawn] | (self._pool.counts[drawn] == 1) & self._unasked[drawn]
        ]:
            self._take(row, Reason.AUDIT)

    def farthest(self, count: int, reason: Reason, among: Mask | bool = True) -> None:
        for _ in range(count):
            gaps = np.where(self._open & among, self._gaps, -1)
            if gaps.max(initial=-1) < 0:
                return
            self._take(int(gaps.argmax()), reason)

    def cover(self, count: int, doubt: Floats) -> None:
        rows = np.flatnonzero(self._open & (doubt >= DOUBTFUL))
        rows = rows[np.argsort(-doubt[rows], kind="stable")[: min(CONTENDERS * count, 2048)]]
        points, gaps = self._points[rows], self._gaps[rows]
        for row in rows[coverage.cover(points, gaps, doubt[rows] ** POWER, count)]:
            if self._open[row]:
                self._take(row, Reason.UNCERTAIN)

    def _take(self, row: int, reason: Reason) -> None:
        flows = self._pool.flows.without_context()
        distance: Matrix = np.linalg.norm(self._points - self._points[row], axis=1)
        np.minimum(self._gaps, distance, out=self._gaps)
        close = np.flatnonzero(self._open & (distance <= self._gaps))
        twins = np.union1d(
            close[alike(flows.take(close), flows.take(np.full(len(close), row)))], row
        )
        self._open[twins] = False
        self.rows.append(row)
        self.reasons.append(reason.value)
        self.counts.append(int(self._pool.counts[twins].sum()))


def spread(
    pool: Pool,
    knowledge: Knowledge,
    waiting: FlowBatch,
    newest: Bundle | None,
    count: int,
    settings: LearningSettings,
    rng: np.random.Generator,
) -> Spread:
    """What doubt does not need goes to the flows that are farthest from every labelled one."""

    def part(share: float) -> int:
        return min(int(share * count + rng.random()), count - len(picks.rows))

    picks = Spread(pool, knowledge, waiting)
    if newest:
        picks.audit(part(settings.audit_share))
        prediction = newest.predict(pool.flows)
        said: Ids = np.take(newest.class_ids, prediction.labels)
        alerts = ~np.isin(said, list(knowledge.benign or {newest.commonest}))
        novel = part(settings.novel_share)
        doubt = measures.uncertainty(settings.measure, prediction.probabilities)
        picks.cover(count - len(picks.rows) - novel, doubt.astype(np.float64))
        picks.farthest(part(ATTACK_SHARE), Reason.ATTACK, alerts)
    picks.farthest(count - len(picks.rows), Reason.NOVEL)
    return picks
