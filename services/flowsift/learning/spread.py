"""Coverage mode: shares a batch's reviews out between audits, doubt, alerts and the unknown."""

import numpy as np
from numpy.typing import NDArray

from flowsift.bundle import Bundle
from flowsift.flows.batch import FlowBatch
from flowsift.learning import coverage
from flowsift.learning.features import embed
from flowsift.learning.labels import Floats, Ids, Knowledge, Mask, Reason
from flowsift.scoring import measures
from flowsift.scoring.duplicates import alike
from flowsift.scoring.pool import Pool
from flowsift.settings.learning import LearningSettings

DOUBTFUL = 0.2
"""The least uncertainty that is a reason to ask."""

CONTRADICTED = 0.4
"""The uncertainty of a verdict, however sure, that the nearest labelled flow contradicts."""

RARE = 0.05
"""Below this share of the traffic, alerts are needles, and the search turns to outliers."""

OUTLYING = 2
SURVEY_SHARE, RARE_SURVEY_SHARE, ATTACK_SHARE, OUTLIER_SHARE = 0.65, 0.1, 0.1, 0.3
CONTENDERS = 30
MOST_POINTS = 2_048


class Spread:
    """The reviews picked so far, and how far each pool row is from them and from all labels.

    `taken` marks them and their near-duplicates, and `neighbour` is the nearest label's class.
    """

    def __init__(self, pool: Pool, knowledge: Knowledge, waiting: FlowBatch, by_rank: bool) -> None:
        self.rows: list[int] = []
        self.reasons: list[str] = []
        self.counts: list[int] = []
        self.taken = np.zeros(len(pool), np.bool_)
        self._pool, self._flows = pool, pool.flows.without_context()
        asked = FlowBatch.concat([knowledge.answers.flows, waiting.without_context()])
        self._points, known = embed(self._flows, asked, by_rank=by_rank)
        self._gaps, nearest = coverage.nearest(self._points, known)
        self.neighbour = np.append(knowledge.answers.classes, [-1] * (len(waiting) + 1))[nearest]
        self._open = knowledge.is_new(self._flows, waiting)
        if len(asked):
            self._open &= ~alike(self._flows, asked.take(nearest))

    def audit(self, count: int) -> None:
        """A uniform draw. One that falls on a flow already asked about is not drawn again."""
        for row in self._pool.drawn()[:count]:
            self._take(row, Reason.AUDIT)

    def farthest(self, count: int, reason: Reason, among: Mask | bool = True) -> None:
        for _ in range(count):
            gaps = np.where(self._open & among, self._gaps, -1)
            if gaps.max(initial=-1) < 0:
                return
            self._take(int(gaps.argmax()), reason)

    def outliers(self, most: int) -> None:
        """Flows far beyond all that ordinary traffic shows. They do not wait for their share."""
        usual = np.quantile(self._gaps[self._pool.drawn()[:512]], 0.99)
        for _ in range(most):
            self.farthest(1, Reason.NOVEL, self._gaps > OUTLYING * usual)

    def cover(self, count: int, rows: Ids, weights: Floats, reasons: NDArray[np.str_]) -> None:
        """Those of `rows` that bring the most weight close to a label."""
        rows = rows[self._open[rows]][:MOST_POINTS]
        for row in rows[coverage.cover(self._points[rows], self._gaps[rows], weights[rows], count)]:
            self._take(row, reasons[row])

    def _take(self, row: int, reason: str) -> None:
        if not self._open[row]:
            return
        distance = np.linalg.norm(self._points - self._points[row], axis=1)
        close = np.flatnonzero(self._open & (distance <= self._gaps))
        np.minimum(self._gaps, distance, out=self._gaps)
        same = alike(self._flows.take(close), self._flows.take(np.full(len(close), row)))
        twins = np.append(close[same & (close != row)], row)
        self._open[twins], self.taken[twins] = False, True
        self.rows.append(row)
        self.reasons.append(str(reason))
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
    """What the other reasons do not need goes to the flows farthest from every labelled one."""

    def part(share: float) -> int:
        return min(int(share * count + rng.random()), count - len(picks.rows))

    if newest is None:
        picks = Spread(pool, knowledge, waiting, by_rank=False)
        picks.farthest(count, Reason.NOVEL)
        return picks
    prediction = newest.predict(pool.flows)
    said = np.take(newest.class_ids, prediction.labels)
    alerts = ~np.isin(said, list(knowledge.benign or {newest.commonest}))
    rare = pool.counts[alerts].sum() < RARE * pool.counts.sum()
    picks = Spread(pool, knowledge, waiting, by_rank=not rare)
    own = measures.uncertainty(settings.measure, prediction.probabilities).astype(np.float64)
    doubt = np.maximum(own, CONTRADICTED * ((picks.neighbour != said) & (picks.neighbour >= 0)))
    reasons = np.select(
        [own >= DOUBTFUL, doubt >= DOUBTFUL],
        [Reason.UNCERTAIN.value, Reason.DISAGREE.value],
        Reason.NOVEL.value,
    )

    picks.audit(part(settings.audit_share))
    picks.outliers(part(OUTLIER_SHARE))
    novel, survey = part(settings.novel_share), part(RARE_SURVEY_SHARE if rare else SURVEY_SHARE)
    survey = (
        survey if rare else min(survey, round(SURVEY_SHARE * (count - len(picks.rows) - novel)))
    )
    unsure = max(count - len(picks.rows) - novel - survey, 0)
    contenders = np.argsort(-doubt, kind="stable")[
        : min(CONTENDERS * unsure, (doubt >= DOUBTFUL).sum())
    ]
    picks.cover(unsure, contenders, doubt**2, reasons)
    # A dense region that the model is wrongly sure of shows only to a survey of the traffic itself.
    survey = max(min(survey, count - len(picks.rows) - novel), 0)
    mass = np.minimum(pool.counts, 3) * (doubt + 0.01)
    picks.cover(survey, pool.drawn()[: MOST_POINTS // 2], mass, reasons)
    if rare:
        picks.farthest(part(ATTACK_SHARE), Reason.ATTACK, alerts)
    picks.farthest(count - len(picks.rows), Reason.NOVEL)
    return picks
