"""What a study cell costs beside a plain scikit-learn loop, and whether the two agree.

Both run Dietz et al.'s recipe (stream, DIFF 0.8, best analyst, no self-training) on the same
splits, and score the test flows after every batch. Times are CPU time on one thread.
"""

import time
import warnings
from dataclasses import replace

import click
import numpy as np
import pandas as pd
from papers_data import SETS
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from threadpoolctl import threadpool_limits

from flowsift.study.cells import CellRunner
from flowsift.study.data import Dataset
from flowsift.study.grid import Cell
from flowsift.study.splits import Split


def plain_loop(split: Split) -> tuple[int, float]:
    """Labels asked for, and the last micro-F1."""

    def matrix(part: Dataset) -> np.ndarray:
        words = [np.eye(len(c.values) + 1)[c.codes] for c in part.flows.categories]
        return np.hstack([np.nan_to_num(part.flows.numbers, posinf=0, neginf=0), *words])

    model = make_pipeline(
        VarianceThreshold(),
        MinMaxScaler(),
        SelectKBest(k=20),
        RandomForestClassifier(100, max_depth=20, random_state=0),
    )
    X, y, test = matrix(split.initial), split.initial.classes, matrix(split.test)
    f1 = model.fit(X, y).score(test, split.test.classes)
    for batch in split.batches:
        ranked = np.sort(model.predict_proba(flows := matrix(batch)), axis=1)
        if (unsure := ranked[:, -1] - ranked[:, -2] <= 0.8).any():
            X, y = np.vstack([X, flows[unsure]]), np.concatenate([y, batch.classes[unsure]])
            f1 = model.fit(X, y).score(test, split.test.classes)
    return len(y) - len(split.initial), f1


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(SETS)))
@click.option("--seeds", default=3, help="Shuffles to average.")
def main(names: tuple[str, ...], seeds: int) -> None:
    warnings.simplefilter("ignore")  # features that are constant within a class
    threadpool_limits(1)
    print("| data | plain loop | cell | plain loop, s | cell, s | ratio |\n" + "|---" * 6 + "|")
    for name in names or ("tor", "ids", "nsl-kdd"):
        experiment = SETS[name].experiment()
        cell = Cell(name, "dietz", "stream", "diff", 0.8)
        CellRunner({name: replace(experiment, batches=1)}).run(replace(cell, budget=1))  # warm-up
        runs = []
        for seed in range(seeds):
            ours = CellRunner({name: experiment}).run(replace(cell, seed=seed))[-1]
            started = time.process_time()
            labels, f1 = plain_loop(experiment.split(seed))
            runs.append(ours | {"labels": labels, "f1": f1, "s": time.process_time() - started})
        mean = pd.DataFrame(runs).mean(numeric_only=True)
        print(
            f"| {name.upper()} | {mean.f1:.4f} @ {mean.labels:,.0f} "
            f"| {mean.micro_f1:.4f} @ {mean.labels_used:,.0f} "
            f"| {mean.s:.1f} | {mean.cpu_seconds:.2f} | {mean.s / mean.cpu_seconds:.1f}x |",
            flush=True,
        )


if __name__ == "__main__":
    main()
