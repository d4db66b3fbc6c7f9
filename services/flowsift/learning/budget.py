"""The analysts' time: how many labels they give and when, and a threshold that keeps to it.

Times are seconds since the epoch, and are always passed in.
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, final
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flowsift.settings.learning import LearningSettings

HOUR = 3600.0
DAY = 24 * HOUR
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


@final
@dataclass(frozen=True)
class TimeBudget:
    """One shift on each working day. A night shift belongs to the day on which it starts."""

    per_day: float
    per_hour: float
    start: float
    hours: float
    weekdays: frozenset[int]
    zone: ZoneInfo
    review_days: float

    @staticmethod
    def of(settings: LearningSettings) -> TimeBudget | None:
        if not settings.labels_per_day and not settings.labels_per_hour:
            return None
        hours = (settings.work_end - settings.work_start) % 24 or 24
        per_hour = settings.labels_per_hour or math.inf
        return TimeBudget(
            per_day=min(settings.labels_per_day or math.inf, per_hour * hours),
            per_hour=per_hour,
            start=settings.work_start,
            hours=hours,
            weekdays=frozenset(map(WEEKDAYS.index, settings.work_days)),
            zone=ZoneInfo(settings.timezone),
            review_days=settings.review_days,
        )

    @property
    def capacity(self) -> int:
        """How many reviews may wait: one shift's work."""
        return math.ceil(self.per_day)

    def pace(self, seconds: float) -> float:
        """The labels that so much traffic may ask for. Traffic also flows when nobody works."""
        return self.per_day * len(self.weekdays) * seconds / (7 * DAY)

    def allowance(self, now: float, answered_at: ArrayLike) -> int:
        """How many more reviews to hand out now, given the times of the last day's answers."""
        times = np.asarray(answered_at, float)
        for start, end in self._shifts(now, now):
            if start <= now < end:
                today = self.capacity - int(np.sum(times >= start))
                this_hour = self.per_hour - int(np.sum(times > now - HOUR))
                return int(max(0, min(today, this_hour)))
        return 0

    def keep(self, priorities: ArrayLike, queued_at: ArrayLike, now: float) -> NDArray[np.bool_]:
        """Which waiting reviews stay: the best shift's worth. Only working time ages a review."""
        fresh = np.flatnonzero(self._shifts_worked(queued_at, now) <= self.review_days)
        ranked = fresh[np.argsort(-np.asarray(priorities, float)[fresh], kind="stable")]
        kept = np.zeros(np.size(priorities), bool)
        kept[ranked[: self.capacity]] = True
        return kept

    def replay_clock(self, hours: float) -> float:
        """The time so many hours into a replay, which starts as a Monday does."""
        return (datetime(2024, 1, 1, tzinfo=self.zone) + timedelta(hours=hours)).timestamp()

    def replay_answers(self, batch: int, batch_hours: float) -> int:
        """How many reviews the analysts have time for during a batch, counted from 1."""

        def by_end_of(batches: int) -> int:
            now = self.replay_clock(batches * batch_hours)
            return int(self._shifts_worked(self.replay_clock(0), now) * self.per_day + 1e-9)

        return by_end_of(batch) - by_end_of(batch - 1)

    def _shifts_worked(self, since: ArrayLike, now: float) -> Any:
        times = np.asarray(since, float)
        worked = np.zeros(times.shape)
        for start, end in self._shifts(times.min(initial=now), now):
            worked += np.maximum(min(end, now) - np.maximum(start, times), 0) / (end - start)
        return worked

    def _shifts(self, since: float, until: float) -> list[tuple[float, float]]:
        """Start and end of every shift that may touch a span of time."""
        first = datetime.fromtimestamp(since, self.zone).replace(
            hour=0, minute=0, second=0, microsecond=0
        )
        days = (first + timedelta(days=n) for n in range(-1, int((until - since) / DAY) + 3))
        starts = (d + timedelta(hours=self.start) for d in days if d.weekday() in self.weekdays)
        return [(s.timestamp(), (s + timedelta(hours=self.hours)).timestamp()) for s in starts]


def adapt_threshold(measure: str, threshold: float, asked: int, wanted: float) -> float:
    """The next batch's threshold, after this one asked for more or fewer reviews than wanted.

    The surplus moves the threshold's log-odds, so a threshold that comes to rest has asked for
    as many as were wanted, whatever the measure and however short the batches.
    """
    # The floor of 10 keeps single reviews in short batches from throwing the threshold about.
    step = min(0.5 * (asked - wanted) / max(wanted, 10), 1.5)
    within = min(max(threshold, 0.001), 0.999)
    # Entropy's threshold is on uncertainty, and the others' on confidence.
    odds = within / (1 - within) * math.exp(step if measure == "ent" else -step)
    return odds / (1 + odds)
