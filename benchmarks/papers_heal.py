"""HEAL's case study on NSL-KDD over several seeds. Draws the first seed's plots in FOLDER."""

from pathlib import Path

import click
import pandas as pd
from papers_data import SETS
from papers_output import draw, show

from flowsift.settings.learning import resolve
from flowsift.study.heal import case_study

PAPERS_LAST = 0.973


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seeds", default=3)
def main(folder: Path, seeds: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    data = SETS["nsl-kdd"].experiment().data
    runs = [case_study(data, resolve("heal"), seed) for seed in range(seeds)]
    _, sizes, rounds, history = runs[0].sections()
    draw(sizes.figure, folder / "heal-4.png")
    draw(rounds.figure, folder / "heal-5.png")

    learners = pd.concat(run.learners for run in runs)
    learners["learner"] = learners["learner"].str.replace(r".*\+.*", "ensemble", regex=True)
    means = learners.pivot_table(["accuracy", "F1"], "learner", "training flows", sort=False)
    show("Table 1, means", means.map("{:.4f}".format).reset_index())
    samples = pd.concat(run.samples for run in runs).groupby("training flows")
    table = samples.agg({"accuracy": lambda values: f"{values.mean():.4f}", "members": "; ".join})
    show("Figure 4, means", table.reset_index())
    show("Table 2, seed 0", history.table)
    show("Figure 5", pd.DataFrame(ending(run.rounds) for run in runs).reset_index(names="seed"))


def ending(rounds: pd.DataFrame) -> dict[str, object]:
    first, last = rounds.iloc[0], rounds.iloc[-1]
    return {
        "initial": f"{first['evaluation accuracy']:.4f}",
        f"labels to {PAPERS_LAST}": rounds["labels"][
            rounds["evaluation accuracy"] >= PAPERS_LAST
        ].min(),
        "last": f"{last['evaluation accuracy']:.4f} @ {last['labels']}",
        "last, on test flows": f"{last['test accuracy']:.4f}",
        "promoted": f"{rounds['promoted'].sum()} of {len(rounds)}",
    }


if __name__ == "__main__":
    main()
