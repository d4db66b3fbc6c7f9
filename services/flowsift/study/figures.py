"""The papers' figures, drawn from results."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from flowsift.study.analysis import best_analyst
from flowsift.study.analysts import ANALYSTS
from flowsift.study.grid import FULL, PRESET

MARKS = {"stream": ("o", "#0072b2"), "pool": ("s", "#e69f00"), "random": ("x", "#444444")}
OTHER_COLOURS = ("#009e73", "#cc79a7", "#56b4e9", "#d55e00")
SELF_TRAINING = {False: "without self-training", True: "with self-training"}


def trade_off(results: pd.DataFrame, summary: pd.DataFrame) -> Figure:
    """Dietz et al.'s Figure 3 for one data set: what each setting reached, and for how much."""
    panels = list(best_analyst(summary).groupby("self_training"))
    figure, (axes,) = _panels(1, len(panels), 4.2)
    for ax, (self_training, rows) in zip(axes, panels, strict=True):
        names = rows["mode"].where(rows["mode"] != PRESET, "preset " + rows["preset"])
        others = iter(OTHER_COLOURS * len(rows))
        for name, points in rows.groupby(names, sort=False):
            marker, colour = MARKS.get(name) or ("D", next(others))
            x, y = points["labels_used"], points["micro_f1"]
            ax.scatter(x, y, 22, colour, marker=marker, label=name, alpha=0.8, zorder=3)
        for column, colour, name in (
            ("front", "#00b7c7", "Pareto front"),
            ("anti_front", "#d62728", "anti-front"),
        ):
            on = rows[rows[column]].sort_values("labels_used")
            ax.plot(on["labels_used"], on["micro_f1"], color=colour, linewidth=1.2, label=name)
        _baselines(ax, results)
        ax.set(title=SELF_TRAINING[self_training], xlabel="labels asked for in all")
    axes[0].set_ylabel("micro-F1 after the last batch")
    return _with_legend(figure, axes)


def varied(results: pd.DataFrame, axis: str) -> pd.DataFrame:
    """The setting run with the most values of `axis`: of equals, the paper's stream DIFF 0.8."""
    rows = results[results["mode"] != FULL]
    rows = best_analyst(rows) if axis != "analyst" else rows
    fixed = [k for k in ("preset", "mode", "measure", "level", "budget") if k != axis]

    def interest(group: pd.DataFrame) -> tuple[Any, ...]:
        one = group.iloc[0]
        paper = one["mode"] == "stream", one["measure"] == "diff", (group["level"] == 0.8).any()
        return group[axis].nunique(), *paper

    return max((group for _, group in rows.groupby(fixed, dropna=False)), key=interest)


def over_batches(results: pd.DataFrame, axis: str) -> Figure:
    """Figure 4 (`axis` "analyst") or 5 ("level") for one data set: score and workload by batch."""
    rows = varied(results, axis)
    order = list(ANALYSTS).index if axis == "analyst" else None
    values = sorted(rows[axis].fillna(0).unique(), key=order)
    panels = list(rows.groupby("self_training"))
    figure, (scores, loads) = _panels(2, len(panels), 3)
    for top, bottom, (self_training, panel) in zip(scores, loads, panels, strict=True):
        for value, line in panel.groupby(panel[axis].fillna(0)):
            means = line.groupby("batch")[["micro_f1", "labels_used"]].mean()
            shade = colormaps["viridis"](0.92 * values.index(value) / max(len(values) - 1, 1))
            style = {"color": "black", "dashes": (4, 2)} if value == "adversary" else {"c": shade}
            top.plot(means["micro_f1"], **style)
            bottom.plot(means["labels_used"].diff(), label=str(value or "no level"), **style)
        _baselines(top, results)
        top.set_title(SELF_TRAINING[self_training])
        bottom.set_xlabel("batch")
        bottom.xaxis.set_major_locator(MaxNLocator(integer=True))
    scores[0].set_ylabel("micro-F1")
    loads[0].set_ylabel("labels asked for in the batch")
    return _with_legend(figure, [loads[0], scores[0]], [str(value) for value in values])


def lines(table: pd.DataFrame, ylabel: str, steps: bool = False) -> Figure:
    """HEAL's Figures 4 and 5: each column against the index."""
    figure, ((ax,),) = _panels(1, 1, 3.4)
    for name, marker in zip(table, "osD^v", strict=False):
        drawn = "steps-post" if steps else "default"
        ax.plot(table[name], marker=marker, markersize=4, label=name, drawstyle=drawn)
    ax.set(xlabel=table.index.name, ylabel=ylabel)
    return _with_legend(figure, [ax])


def to_png(figure: Figure, dpi: int = 150) -> bytes:
    figure.savefig(out := BytesIO(), format="png", dpi=dpi, metadata={"Software": None})
    return out.getvalue()


def _baselines(ax: Any, results: pd.DataFrame) -> None:
    full = results["mode"] == FULL
    initial = results[~full & (results["batch"] == 0) & (results["mode"] != PRESET)]
    ax.axhline(initial["micro_f1"].mean(), color="#d62728", ls=":", label="initial model")
    ax.axhline(results[full]["micro_f1"].mean(), color="#c218c2", lw=1, label="full ground truth")


def _panels(rows: int, columns: int, height: float) -> tuple[Figure, Any]:
    figure = Figure((2.6 + 4.2 * columns, height * rows), layout="constrained")
    axes = figure.subplots(rows, columns, sharex=True, sharey="row", squeeze=False)
    for ax in axes.flat:
        ax.grid(alpha=0.25)
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _with_legend(figure: Figure, axes: Sequence[Any], first: Sequence[str] = ()) -> Figure:
    found = {
        n: line for ax in axes for line, n in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    names = [name for name in dict.fromkeys([*first, *found]) if name in found]
    figure.legend([found[n] for n in names], names, loc="outside right upper", frameon=False)
    return figure
