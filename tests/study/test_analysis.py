import numpy as np
import pandas as pd
import pytest
from scipy import stats

from flowsift.study.analysis import front_counts, margin_of_error, summarise, undominated


def results(*runs, budget=None):
    """Each run is (mode, measure, level, labels, micro-F1), on two folds a tenth apart."""
    fixed = {"data": "d", "preset": "p", "self_training": False, "analyst": "best", "seed": 0}
    return pd.DataFrame(
        fixed
        | {"mode": mode, "measure": measure, "level": level, "budget": budget, "fold": fold}
        | {"batch": batch, "labels_used": labels * batch, "macro_f1": 0}
        | {"micro_f1": (f1 if batch else 0.5) + fold / 10}
        for mode, measure, level, labels, f1 in runs
        for fold in (0, 1)
        for batch in (0, 1)
    )


def test_equal_points_share_the_front():
    front = undominated([1, 2, 2, 2, 3], [0.5, 0.7, 0.7, 0.6, 0.7])
    assert front.tolist() == [True, True, True, False, False]


def test_table_iv_counts_neither_random_sampling_nor_settings_that_ask_nothing():
    summary = summarise(
        results(
            ("stream", "ks", 0.1, 0, 0.5),
            ("stream", "diff", 0.1, 10, 0.7),
            ("stream", "diff", 0.2, 30, 0.8),
            ("pool", "max", 0.1, 40, 0.6),
            ("random", "", 0.1, 5, 0.85),
        )
    )
    counts = front_counts(summary).droplevel(["mode", "data"]).T.to_dict("list")
    assert counts == {"ks": [0, 0], "diff": [2, 0], "max": [0, 1]}


def test_gain_is_over_random_sampling_with_as_many_labels_on_the_same_fold():
    random = ("random", "", 0.1, 100, 0.7), ("random", "", 0.2, 200, 0.8)
    streams = [("stream", "diff", n / 1000, n, 0.8) for n in (50, 150, 250)]
    summary = summarise(results(*streams, *random))[:3]
    assert summary.gain.tolist() == pytest.approx([0.2, 0.05, np.nan], nan_ok=True)
    assert summary.gain_margin[:2].tolist() == pytest.approx([0, 0])


def test_gain_under_a_budget_is_over_the_random_run_with_that_budget():
    runs = ("stream", "diff", 0.1, 20, 0.8), ("random", "", None, 100, 0.7)
    assert summarise(results(*runs, budget=100)).gain[0] == pytest.approx(0.1)


def test_interval_is_that_of_a_paired_t_test():
    ours, theirs = np.random.default_rng(0).random((2, 6))
    low, high = stats.ttest_rel(ours, theirs).confidence_interval()
    assert margin_of_error(ours - theirs) == pytest.approx((high - low) / 2)
