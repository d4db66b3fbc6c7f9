"""A study's report: the settings to use, then Dietz et al.'s figures and table."""

import math
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from flowsift.study.analysis import CLOSE, best_analyst, front_counts, recommend
from flowsift.study.experiment import Experiment
from flowsift.study.figures import SELF_TRAINING, over_batches, trade_off, varied
from flowsift.study.grid import FULL, PRESET, Cell
from flowsift.study.page import Section


def recommendations(
    summary: pd.DataFrame,
    cells: Sequence[Cell],
    experiments: Mapping[str, Experiment],
    arguments: Mapping[str, Sequence[str]],
) -> list[dict[str, Any]]:
    """`arguments` are what `replay` needs in order to read and split each data set."""
    advice = []
    for cell, row in recommend(summary, cells):
        changes = cell.changes()
        run = ["--analyst", cell.analyst] * (cell.analyst != "best")
        run += ["--budget", str(cell.budget)] * (cell.budget is not None)
        run += ["--seed", str(cell.seed)] * (cell.seed != 0)
        commands = [["flowsift", "replay", *arguments[cell.data], *run, *_flags(cell, changes)]]
        if "strategy" not in changes:
            if cell.budget is not None:  # live, there is no last batch to spread a budget up to
                share = math.ceil(cell.budget / experiments[cell.data].batches)
                changes = changes | {"batch_labels": share} if cell.mode != "stream" else changes
            commands.append(["flowsift", "configure", "--model", "MODEL", *_flags(cell, changes)])
        advice.append(
            {
                "data": cell.data,
                "budget": cell.budget,
                "preset": cell.preset,
                "settings": cell.changes(),
                "summary": f"The setting {setting_name(row)} reaches macro-F1 "
                f"{row['macro_f1']:.4f} and micro-F1 {row['micro_f1']:.4f} with "
                f"{row['labels_used']:,.0f} labels.",
                "commands": [shlex.join(command) for command in commands],
            }
        )
    return advice


def sections(
    results: pd.DataFrame, summary: pd.DataFrame, advice: Sequence[Mapping[str, Any]]
) -> list[Section]:
    def of(data: str) -> str:
        return f"{data}: " if results["data"].nunique() > 1 else ""

    found = [
        Section(
            f"{of(item['data'])}Recommended settings{_within(item['budget'])}",
            f"{item['summary']} It is the cheapest setting within {CLOSE} of the best macro-F1. "
            "It was chosen on the test flows, so expect a little less on new ones.",
            code="\n\n".join(item["commands"]),
        )
        for item in advice
    ]
    for data, rows in results.groupby("data", sort=False):
        found += _data_sections(of(data), rows, summary[summary["data"] == data])
    for self_training, rows in best_analyst(summary).groupby("self_training"):
        if rows["mode"].isin(["stream", "pool"]).any():
            title = f"Table IV: measures on the fronts, {SELF_TRAINING[self_training]}"
            text = (
                "How many of each measure's settings lie on the Pareto front / on the anti-front "
                "of Figure 3. Settings that asked for no label are not counted."
            )
            found.append(Section(title, text, table=table_iv(rows)))
    return found


def table_iv(summary: pd.DataFrame) -> pd.DataFrame:
    counts = front_counts(summary)
    totals = counts.groupby("measure", sort=False).sum()
    totals = totals.sort_values(["front", "anti_front"], ascending=[False, True])
    table = pd.DataFrame({"measure": totals.index.str.upper()}, totals.index)
    for mode in ("stream", "pool"):
        for (of_mode, data), part in counts.groupby(["mode", "data"], sort=False):
            if of_mode == mode:
                table[f"{mode}, {data}"] = _pairs(part.droplevel(["mode", "data"]))
    return table.assign(total=_pairs(totals)).fillna("")


def setting_name(row: Any) -> str:
    if row["mode"] == PRESET:
        return f"preset {row['preset']}"
    level = "" if pd.isna(row["level"]) else f"{row['level']:g}"
    name = " ".join(filter(None, [row["mode"], row["measure"].upper(), level]))
    return name + " with self-training" * bool(row["self_training"])


def _data_sections(prefix: str, results: pd.DataFrame, summary: pd.DataFrame) -> list[Section]:
    rows = best_analyst(summary)
    analyst, runs = rows["analyst"].iloc[0], rows["runs"].max()
    full = summary[summary["mode"] == FULL].iloc[0]
    analysts = varied(results, "analyst").iloc[0].copy()
    levels = varied(results, "level").iloc[0].copy()
    analysts["self_training"] = levels["self_training"] = False
    levels["level"] = None
    top = rows.groupby("budget", dropna=False)["micro_f1"].rank("first", ascending=False) <= 10
    baseline = (rows["mode"] == "random") & rows["budget"].notna()
    leading = rows[rows["front"] | top | baseline | (rows["mode"] == PRESET)]
    return [
        Section(
            f"{prefix}Figure 3: accuracy against workload",
            f"Each point is one setting with the analyst “{analyst}”, as the mean of {runs} "
            f"run{'s' * int(runs > 1)}. With every training flow labelled, the model reaches "
            f"micro-F1 {full['micro_f1']:.4f} and macro-F1 {full['macro_f1']:.4f}.",
            figure=trade_off(results, summary),
        ),
        Section(
            f"{prefix}Figure 4: analysts",
            f"Each line is one analyst, answering {setting_name(analysts)}"
            f"{_within(analysts['budget'])}.",
            figure=over_batches(results, "analyst"),
        ),
        Section(
            f"{prefix}Figure 5: thresholds",
            f"Each line is one {'threshold' if levels['mode'] == 'stream' else 'share of a batch'} "
            f"for {setting_name(levels)}{_within(levels['budget'])}.",
            figure=over_batches(results, "level"),
        ),
        Section(
            f"{prefix}Against random sampling",
            "The settings on the Pareto fronts, and the ten best for each budget. The gain is in "
            "micro-F1 over random sampling with the same budget or, without one, as many labels. "
            "Runs are paired by seed and fold, and the interval is a 95% t interval. Folds share "
            "training flows, which makes it somewhat narrow.",
            table=_comparison(leading),
        ),
    ]


def _comparison(rows: pd.DataFrame) -> pd.DataFrame:
    def gain(row: Any) -> str:
        margin = "" if pd.isna(row["gain_margin"]) else f" ± {row['gain_margin']:.4f}"
        return "" if pd.isna(row["gain"]) else f"{row['gain']:+.4f}{margin}"

    rows = rows.sort_values(["budget", "self_training", "labels_used", "micro_f1"])
    table = {
        "setting": rows.apply(setting_name, axis=1),
        "budget": rows["budget"].map("{:,.0f}".format, na_action="ignore"),
        "labels": rows["labels_used"].map("{:,.0f}".format),
        "micro-F1": rows["micro_f1"].map("{:.4f}".format),
        "macro-F1": rows["macro_f1"].map("{:.4f}".format),
        "gain over random": rows.apply(gain, axis=1),
    }
    return pd.DataFrame(table).dropna(axis=1, how="all").fillna("")


def _pairs(counts: pd.DataFrame) -> pd.Series:
    return counts["front"].astype(str) + " / " + counts["anti_front"].astype(str)


def _within(budget: Any) -> str:
    return "" if pd.isna(budget) else f" within {budget:,.0f} labels"


def _flags(cell: Cell, changes: Mapping[str, Any]) -> list[str]:
    texts = {k: str(v).lower() if isinstance(v, bool) else v for k, v in changes.items()}
    return ["--preset", cell.preset, *(w for k, v in texts.items() for w in ("--set", f"{k}={v}"))]
