"""The study of Dietz et al. on their four data sets. It resumes from FOLDER.

Writes the results, the report and the plots there, and prints the tables of docs/papers.md.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from papers_data import SETS
from papers_output import draw, show

from flowsift.study import figures, report
from flowsift.study.analysis import best_analyst, summarise
from flowsift.study.grid import FULL, Grid
from flowsift.study.page import write_page
from flowsift.study.runs import check_study, run_study

NOISY = ["mediocre", "worst"]
SETTING = ["mode", "measure", "level"]


def smaller(thresholds: list[float], shares: list[float], **overrides: int) -> list[Grid]:
    """All ten measures on the first fold, with fewer levels and no self-training."""
    fixed = {"self_training": [False], "folds": 1, "overrides": overrides}
    return [
        Grid(modes=["stream"], levels=thresholds, **fixed),
        Grid(modes=["pool", "random"], levels=shares, **fixed),
    ]


GRIDS = {
    "TOR": [
        Grid(),
        Grid(modes=["stream"], measures=["diff"], levels=[0.2, 0.5, 0.8], analysts=NOISY),
    ],
    "VPN": [
        Grid().with_every_analyst(),
        Grid(modes=["stream"], measures=["diff"]),
        *smaller([0.2, 0.5, 0.8], [0.1, 0.3]),
    ],
    "IDS": smaller([0.2, 0.5, 0.8], [0.1, 0.3], top_features=10),
    "IOT": smaller([0.5], [0.02], top_features=10),
}


def claims(summary: pd.DataFrame) -> pd.DataFrame:
    """The paper's claims about Figure 3 as numbers, for each data set and self-training."""
    full = summary[summary["mode"] == FULL].set_index("data")
    rows = []
    for (data, on), runs in best_analyst(summary).groupby(["data", "self_training"], sort=False):
        stream, pool = (runs[runs["mode"] == mode] for mode in ("stream", "pool"))
        if pool.empty:
            continue
        edges = pd.concat(
            own["micro_f1"]
            - np.interp(own["labels_used"], rival["labels_used"], rival["micro_f1"], np.nan, np.nan)
            for measure, own in stream.groupby("measure")
            for rival in [pool[pool["measure"] == measure]]
        ).dropna()
        gains = pd.concat([stream, pool]).query("labels_used > 0")["gain"].dropna()
        best = runs.loc[runs["micro_f1"].idxmax()]
        rows.append(
            {
                "data": data + ", self-training" * on,
                "all labels": f"{full.loc[data, 'micro_f1']:.4f}",
                "best setting": f"{best['micro_f1']:.4f} @ {best['labels_used']:,.0f}",
                "beat random": f"{(gains > 0).sum()} of {len(gains)}",
                "stream less pool": f"{edges.mean():+.4f}" if len(edges) else "",
                "front: stream, pool": f"{stream['front'].sum()}, {pool['front'].sum()}",
                "KS asks nothing": "{} of {}".format(
                    *(stream.query("measure == 'ks'")["labels_used"] == 0).agg(["sum", "size"])
                ),
                "rank correlation": f"{runs['micro_f1'].corr(runs['macro_f1'], 'spearman'):.2f}",
            }
        )
    return pd.DataFrame(rows)


def ends(results: pd.DataFrame, axis: str) -> pd.DataFrame:
    """Where the lines of Figure 4 or 5 end, and how the workload moved."""

    def end(line: pd.DataFrame) -> pd.Series:
        means = line.groupby("batch")[["micro_f1", "labels_used"]].mean()
        load, (f1, labels) = means["labels_used"].diff(), means.iloc[-1]
        moved = f"{load.iloc[1]:.0f} to {load.iloc[-1]:.0f}"
        return pd.Series({"micro-F1 @ labels": f"{f1:.3f} @ {labels:,.0f}", "a batch": moved})

    lines = figures.varied(results, axis).groupby(["self_training", axis], sort=False).apply(end)
    return lines.loc[False].join(lines.loc[True].add_prefix("self-training: ")).reset_index()


def tor_in_detail(summary: pd.DataFrame) -> None:
    tor = summary[summary["data"] == "TOR"]
    paired = best_analyst(tor).query("mode != 'random'")
    paired = paired.pivot(index=SETTING, columns="self_training", values="micro_f1")
    loss = paired[False] - paired[True]
    print(f"\nTOR: self-training loses {loss.mean():.3f}, in {(loss > 0).sum()} of {len(loss)}")
    noisy = tor.query("mode == 'stream' and measure == 'diff' and not self_training")
    table = noisy.pivot(index="analyst", columns="level", values="micro_f1").dropna(axis=1)
    show("TOR: analysts and DIFF thresholds", table.map("{:.3f}".format).reset_index())


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--jobs", type=int)
def main(folder: Path, jobs: int | None) -> None:
    experiments = {name: SETS[name.lower()].experiment() for name in GRIDS}
    cells = [c for name, grids in GRIDS.items() for grid in grids for c in grid.cells(name)]
    cells = list(dict.fromkeys(cells))
    check_study(experiments, cells)
    results = run_study(experiments, cells, folder, jobs)
    # Settings are compared on the folds that all of them ran on.
    compared = results.query("data == 'TOR' or fold == 0")
    summary = summarise(compared)
    write_page(folder / "report.html", "Dietz et al.", [], report.sections(results, summary, []))

    runs = results[results["batch"] == 0].groupby("data", sort=False)
    costs = runs[["rounds", "fits", "cpu_seconds"]].sum().round().astype(int)
    show("Cost", costs.assign(cells=runs.size()).reset_index())
    show("Figure 3", claims(summary))
    tor_in_detail(summary)
    vpn = results[results["data"] == "VPN"]
    initial = vpn.query("batch == 0 and mode != @FULL")["micro_f1"].mean()
    show(f"Figure 4, from {initial:.3f}", ends(vpn, "analyst"))
    show("Figure 5", ends(vpn, "level"))
    for on, rows in best_analyst(summary).groupby("self_training"):
        whole = rows[rows["data"] == "TOR"] if on else rows
        show(f"Table IV, {figures.SELF_TRAINING[on]}", report.table_iv(whole))

    for name in GRIDS:
        shown = summary.query("data == @name and (data == 'TOR' or not self_training)")
        figure = figures.trade_off(compared[compared["data"] == name], shown)
        draw(figure, folder / f"dietz-3-{name.lower()}.png")
    draw(figures.over_batches(vpn, "analyst"), folder / "dietz-4-vpn.png")
    draw(figures.over_batches(vpn, "level"), folder / "dietz-5-vpn.png")


if __name__ == "__main__":
    main()
