"""What a study's results say: means, Pareto fronts, paired intervals and the settings to use."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from flowsift.study.analysts import ANALYSTS
from flowsift.study.grid import FULL, PRESET, Cell

AXES = ["data", "preset", "mode", "measure", "level", "self_training", "analyst", "budget"]
RUN = ["seed", "fold"]
FIGURES = ["labels_used", "micro_f1", "macro_f1"]

CLOSE = 0.005
"""A recommendation gives up this much macro-F1 for fewer labels."""


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """One row for each setting: means after the last batch, and its gain over random sampling.

    `front` and `anti_front` compare settings with the same data, analyst and self-training. As in
    the paper, random sampling takes no part in them.
    """
    last = results.loc[results.groupby(AXES + RUN, dropna=False)["batch"].idxmax()].sort_index()
    last = last.assign(gain=_gains(last, results[results["batch"] == 0]))
    runs = last.groupby(AXES, dropna=False, sort=False)
    summary = runs[[*FIGURES, "gain"]].mean().assign(runs=runs.size())
    summary["gain_margin"] = runs["gain"].agg(margin_of_error)
    summary = summary.reset_index().assign(front=False, anti_front=False)
    ranked = summary[~summary["mode"].isin(["random", FULL, PRESET])]
    for _, group in ranked.groupby(["data", "analyst", "self_training"]):
        labels, f1 = group["labels_used"], group["micro_f1"]
        summary.loc[group.index, "front"] = undominated(labels, f1)
        summary.loc[group.index, "anti_front"] = undominated(-labels, -f1)
    return summary


def undominated(cost: ArrayLike, worth: ArrayLike) -> NDArray[np.bool_]:
    """Which points no other beats in one respect while matching them in the other."""
    costs, worths = np.round(np.asarray(cost, float), 9), np.round(np.asarray(worth, float), 9)
    cheaper, better = costs - costs[:, None], worths - worths[:, None]
    beaten = (cheaper <= 0) & (better >= 0) & ((cheaper < 0) | (better > 0))
    return np.asarray(~beaten.any(axis=1))


def margin_of_error(differences: ArrayLike) -> float:
    """Half the width of the 95% t interval of paired differences."""
    known = pd.Series(differences).dropna()
    return float(stats.t.ppf(0.975, len(known) - 1) * known.sem()) if len(known) > 1 else np.nan


def _gains(last: pd.DataFrame, first: pd.DataFrame) -> pd.Series:
    """Micro-F1 less that of random sampling on the same seed and fold.

    Under a budget, that is the random run with the same budget. Without one, the random runs are
    interpolated to the same number of labels.
    """
    pair = ["data", "self_training", "analyst", "budget", *RUN]
    starts = first[first["mode"] == "random"].groupby(["data", *RUN])["micro_f1"].first()
    gains = pd.Series(np.nan, last.index)
    for _, runs in last[last["mode"] != FULL].groupby(pair, dropna=False):
        random = runs[runs["mode"] == "random"].sort_values("labels_used")
        others = runs[runs["mode"] != "random"]
        if random.empty:
            continue
        one = random.iloc[0]
        baseline = one["micro_f1"]
        if pd.isna(one["budget"]):
            start = starts[one["data"], one["seed"], one["fold"]]
            labels, f1 = [0, *random["labels_used"]], [start, *random["micro_f1"]]
            baseline = np.interp(others["labels_used"], labels, f1, right=np.nan)
        gains[others.index] = others["micro_f1"] - baseline
    return gains


def best_analyst(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of the most reliable analyst that the study has, without the full-truth model."""
    rows = rows[rows["mode"] != FULL]
    return rows[rows["analyst"] == min(rows["analyst"], key=list(ANALYSTS).index)]


def front_counts(summary: pd.DataFrame) -> pd.DataFrame:
    """The paper's Table IV: how often each measure is on a front, by mode and data."""
    asking = summary[summary["mode"].isin(["stream", "pool"])]
    counted = asking[["front", "anti_front"]].mul(asking["labels_used"] > 0, axis=0)
    return counted.groupby([asking[key] for key in ("measure", "mode", "data")], sort=False).sum()


def recommend(summary: pd.DataFrame, cells: Sequence[Cell]) -> list[tuple[Cell, Any]]:
    """For each data set and budget, the cheapest setting that is close to the best, and its row."""
    chosen = []
    for _, rows in summary.groupby("data", sort=False):
        for _, rivals in best_analyst(rows).groupby("budget", dropna=False):
            close = rivals[rivals["macro_f1"] >= rivals["macro_f1"].max() - CLOSE]
            row = close.sort_values(["labels_used", "macro_f1"], ascending=[True, False]).iloc[0]
            axes = [None if pd.isna(value) else value for value in row[AXES]]
            chosen.append((next(c for c in cells if [getattr(c, k) for k in AXES] == axes), row))
    return chosen
