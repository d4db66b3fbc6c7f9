"""Runs a study's cells one after another, and fits no model twice that it still remembers."""

import time
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import asdict, replace
from hashlib import blake2b
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from flowsift.learning.labels import Knowledge
from flowsift.learning.training import Candidate, train_candidate
from flowsift.scoring.pool import Pool
from flowsift.settings.learning import LearningSettings
from flowsift.study.experiment import Experiment, fold_seed
from flowsift.study.grid import FULL, Cell
from flowsift.study.replay import Scorer, replay
from flowsift.study.splits import Split

Records = list[dict[str, Any]]

# These choose flows. Given the same labels, they leave a fit as it is.
SELECTION = {"mode", "measure", "threshold", "pool_share", "strategy", "self_training"}


class SharedFits:
    """Stands in for `train_candidate` on one split, where a flow's id fixes its features."""

    def __init__(self, size: int) -> None:
        self.size, self.fitted = size, 0
        self._known: OrderedDict[bytes, Candidate] = OrderedDict()

    def __call__(
        self, knowledge: Knowledge, settings: LearningSettings, seed: int, pool: Pool | None
    ) -> Candidate:
        if settings.ensemble != "all":  # weights and calibration also depend on the pool
            self.fitted += 1
            return train_candidate(knowledge, settings, seed, pool)
        labels = knowledge.labels
        pairs = np.stack([labels.flow_ids, labels.classes])[:, np.argsort(labels.flow_ids)]
        about = f"{seed} {len(labels)} {settings.model_dump_json(exclude=SELECTION)}".encode()
        key = blake2b(about + pairs.tobytes() + knowledge.reference.flow_ids.tobytes()).digest()
        if key not in self._known:
            self.fitted += 1
            self._known[key] = train_candidate(knowledge, settings, seed, pool)
        self._known.move_to_end(key)
        if len(self._known) > self.size:
            self._known.popitem(last=False)
        return self._known[key]


class CellRunner:
    def __init__(self, experiments: Mapping[str, Experiment]) -> None:
        self._experiments = experiments
        self._on: tuple[str, int, int] | None = None

    def run(self, cell: Cell) -> Records:
        """One record for each batch, from the initial model at batch 0."""
        started, experiment = time.process_time(), self._experiments[cell.data]
        if self._on != (cell.data, cell.seed, cell.fold):
            self._on = cell.data, cell.seed, cell.fold
            self._split = experiment.split(cell.seed, cell.fold)
            self._scorer = Scorer(self._split.test)
            self._fits = SharedFits(2 * experiment.batches + 3)
        self._fits.fitted = 0
        # Cells run side by side, and one thread gives the same sums on every machine.
        with threadpool_limits(1):
            result = replay(
                _all_labelled(self._split) if cell.mode == FULL else self._split,
                cell.settings(),
                cell.analyst,
                cell.budget,
                experiment.benign,
                fold_seed(cell.seed, cell.fold),
                curve=True,
                train=self._fits,
                scorer=self._scorer,
            )
        totals = {
            "rounds": result.rounds,
            "fits": self._fits.fitted,
            "cpu_seconds": time.process_time() - started,
        }
        axes = {key: value for key, value in asdict(cell).items() if key != "overrides"}
        return [axes | point._asdict() | totals for point in result.points]


def _all_labelled(split: Split) -> Split:
    return replace(split, initial=split.training, batches=[])
