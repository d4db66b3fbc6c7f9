from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowsift.learning.budget import DAY, HOUR, TimeBudget, adapt_threshold
from flowsift.scoring.measures import is_uncertain, uncertainty
from flowsift.settings.learning import resolve

OFFICE = {"work_start": 9, "work_end": 17, "work_days": "mon,tue,wed,thu,fri"}


def budget(**values):
    return TimeBudget.of(resolve("default", values))


def at(text, zone="UTC"):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp()


FRIDAY, SATURDAY, MONDAY = at("2025-01-03"), at("2025-01-04"), at("2025-01-06")


def test_there_is_no_budget_until_one_is_set():
    assert budget() is None


def test_nothing_is_handed_out_at_night_or_on_weekends():
    office = budget(labels_per_day=40, **OFFICE)
    times = [FRIDAY + 8.9 * HOUR, FRIDAY + 9 * HOUR, FRIDAY + 17 * HOUR, SATURDAY + 12 * HOUR]
    assert [office.allowance(now, []) for now in times] == [0, 40, 0, 0]


def test_answers_count_against_their_own_day_and_hour():
    office = budget(labels_per_day=12, labels_per_hour=5, **OFFICE)
    answers = [FRIDAY - 8 * HOUR] * 5 + [FRIDAY + 9 * HOUR] * 5 + [FRIDAY + 11 * HOUR] * 4
    assert office.allowance(FRIDAY + 11.5 * HOUR, answers) == 1
    assert office.allowance(FRIDAY + 13 * HOUR, answers) == 3


def test_night_shift_belongs_to_the_day_it_starts():
    nights = budget(labels_per_hour=2, work_start=22, work_end=6, work_days="fri")
    assert nights.capacity == 16
    assert nights.allowance(SATURDAY + 3 * HOUR, []) == 2
    assert nights.allowance(FRIDAY + 3 * HOUR, []) == 0


def test_working_hours_follow_the_local_clock_into_summer():
    berlin = budget(labels_per_day=8, timezone="Europe/Berlin", work_start=9, work_end=17)
    assert berlin.allowance(at("2025-03-29 07:30"), []) == 0
    assert berlin.allowance(at("2025-03-30 07:30"), []) == 8


def test_best_reviews_wait_through_a_weekend_and_the_rest_expire():
    office = budget(labels_per_day=2, review_days=1, **OFFICE)
    queued = [FRIDAY - DAY, FRIDAY + 16 * HOUR, SATURDAY, SATURDAY]
    kept = office.keep([1.0, 0.9, 0.2, 0.5], queued, MONDAY + 10 * HOUR)
    assert kept.tolist() == [False, True, False, True]
    assert office.keep([], [], MONDAY).shape == (0,)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(1, 500), st.sampled_from([1, 7, 24, 56]), st.integers(0, 23))
def test_replayed_week_gives_the_weeks_labels_however_it_is_cut(labels, batch_hours, start):
    shifts = budget(labels_per_day=labels, **OFFICE | {"work_start": start})
    answers = [shifts.replay_answers(n + 1, batch_hours) for n in range(168 // batch_hours)]
    assert sum(answers) == 5 * labels == pytest.approx(shifts.pace(7 * DAY))


@pytest.mark.parametrize("measure", ["diff", "ent", "top", "js"])
@pytest.mark.parametrize(("wanted", "batches"), [(50, 60), (0.5, 1500)])
def test_adaptive_threshold_holds_the_budget_when_traffic_gets_harder(measure, wanted, batches):
    random, threshold, asked = np.random.default_rng(0), 0.8, []
    for batch in range(batches):
        hardness = 0.1 if batch < batches / 3 else 0.4
        verdicts = random.dirichlet(np.full(4, hardness), int(wanted * 40))
        asked.append(is_uncertain(measure, threshold, uncertainty(measure, verdicts)).sum())
        threshold = adapt_threshold(measure, threshold, asked[-1], wanted)
    assert np.mean(asked[batches // 2 :]) == pytest.approx(wanted, rel=0.1)
