"""What the preset `default` and its peers reach with the same labels. It resumes from FOLDER.

Prints the tables of docs/learning.md, and draws the learning curves in FOLDER.
"""

from pathlib import Path

import click
import joblib
import pandas as pd
from labels_run import METHODS, STRATEGIES, run
from labels_work import WORK
from matplotlib.figure import Figure
from papers_output import draw, show
from tqdm import tqdm

OURS = "flowsift"
TARGETED = [name for name, work in WORK.items() if work.target]


def cell(folder: Path, name: str, method: str, seed: int) -> dict:
    if not (file := folder / f"{method} {name} {seed}.joblib").exists():
        joblib.dump(run(name, method, seed), part := file.with_suffix(".part"))
        part.rename(file)
    return joblib.load(file)


def compare(runs: pd.DataFrame) -> list[str]:
    """Prints every method's scores, and returns those to draw, with scikit-activeml's best two."""
    scores = runs.pivot_table("score", "work", "method", sort=False).loc[TARGETED]
    best = scores[list(STRATEGIES)].rank(axis=1).mean().nlargest(2).index
    table = scores[list(METHODS)].map("{:.4f}".format)
    table.insert(0, "target", [WORK[name].target for name in TARGETED])
    table.insert(0, "labels", [f"{WORK[name].budget:,}" for name in TARGETED])
    show(f"Micro-F1, or attack recall. Best by mean rank: {', '.join(best)}", table.reset_index())
    return [method for method in METHODS if method not in STRATEGIES or method in best]


def details(ours: pd.DataFrame) -> None:
    figures = ["labels", "macro_f1", "error", "alert_error", "cost", "seconds"]
    means = ours.groupby("work", sort=False)[figures].mean().round(4)
    show("Means of ours, with calibration error and estimated µs a flow", means.reset_index())
    rare = ours.dropna(subset="first_attack").groupby("work", sort=False)
    table = rare.agg(
        recall=("score", "mean"),
        worst=("score", "min"),
        false_alerts=("false_alert_rate", lambda rate: 1e5 * rate.mean()),
        first_attack=("first_attack", "max"),
    )
    show("Rare attacks; false alerts in 100,000 benign flows", table.round(3).reset_index())
    kinds = {
        name: pd.concat(pd.DataFrame(counts).T for counts in seeds).groupby(level=0).sum()
        for name, seeds in rare["kinds"]
    }
    table = pd.DataFrame({name: sums[0] / sums[1] for name, sums in kinds.items()}).round(2)
    table.insert(0, "test flows", (next(iter(kinds.values()))[1] / 20).round(1))
    show("Recall by kind", table.sort_values("test flows", ascending=False).reset_index())


def curves(runs: pd.DataFrame, methods: list[str]) -> Figure:
    figure = Figure((13, 12), layout="constrained")
    panels = figure.subplots(5, 4).reshape(-1, 2)
    for name, pair in zip(TARGETED, panels, strict=False):
        for method in methods:
            seeds = runs.query("work == @name and method == @method")["points"]
            means = pd.concat(map(pd.DataFrame, seeds)).groupby("batch").mean()
            for axes, metric in zip(pair, ("micro_f1", "macro_f1"), strict=True):
                width = 2.4 if method == OURS else 1.1
                axes.plot(means["labels_used"], means[metric], label=method, linewidth=width)
                axes.set(title=f"{name}, {metric.replace('_f1', '-F1')}", xlabel="labels")
                axes.grid(alpha=0.3)
    for axes in panels[-1]:
        axes.set_axis_off()
    panels[-1, 0].legend(*panels[0, 0].get_legend_handles_labels(), loc="center", fontsize=12)
    return figure


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--jobs", default=-1)
def main(folder: Path, jobs: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    cells = [
        joblib.delayed(cell)(folder, name, method, seed)
        for method in METHODS
        for name in (WORK if method == OURS else TARGETED)
        for seed in range(WORK[name].seeds)
    ]
    runs = pd.DataFrame(tqdm(joblib.Parallel(jobs, return_as="generator")(cells), total=len(cells)))
    is_rare = runs["work"].map(lambda name: WORK[name].rare)
    runs["score"] = runs["attack_recall"].where(is_rare, runs["micro_f1"]).astype(float)
    draw(curves(runs, compare(runs)), folder / "learning-curves.png")
    details(runs[runs["method"] == OURS])


if __name__ == "__main__":
    main()
