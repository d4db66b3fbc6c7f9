"""What Dietz et al. leave to future work, on TOR: stream DIFF, the best analyst, three folds."""

import pandas as pd
from papers_data import SETS
from papers_output import show

from flowsift.study.cells import CellRunner
from flowsift.study.grid import PRESET, Cell

OFFICE = {"labels_per_day": 20, "work_start": 9, "work_end": 17, "work_days": "mon,tue,wed,thu,fri"}
VARIANTS = {
    "the paper's recipe": {},
    "20 labels a weekday": OFFICE,
    "the same, adaptive threshold": OFFICE | {"adaptive_threshold": True},
    "threshold 0.3": {"threshold": 0.3},
    "the same, self-training": {"threshold": 0.3, "self_training": True},
    "the same, dual thresholds": {
        "threshold": 0.3,
        "self_training": True,
        "self_training_threshold": 0.9,
    },
    "neural network": {"learners": "mlp"},
}


def main() -> None:
    runner, rows = CellRunner({"tor": SETS["tor"].experiment()}), []
    for name, changes in VARIANTS.items():
        overrides = tuple(changes.items())
        cells = [Cell("tor", "dietz", PRESET, fold=fold, overrides=overrides) for fold in range(3)]
        mean = pd.DataFrame(runner.run(cell)[-1] for cell in cells).mean(numeric_only=True)
        rows.append([name, f"{mean.micro_f1:.3f} @ {mean.labels_used:,.0f}"])
    show("Future work", pd.DataFrame(rows, columns=["setting", "micro-F1 @ labels"]))


if __name__ == "__main__":
    main()
