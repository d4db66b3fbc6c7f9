"""The case study of HEAL (Chhabra et al.): its Table 1, Figures 4 and 5, and Table 2."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, precision_recall_fscore_support
from tqdm import tqdm

from flowsift.bundle import Bundle
from flowsift.flows.errors import BadInput
from flowsift.learning.labels import Knowledge, Labels, Reason
from flowsift.learning.training import Candidate, train_candidate
from flowsift.settings.learning import LearningSettings
from flowsift.study.data import Dataset
from flowsift.study.figures import lines
from flowsift.study.loop import Step
from flowsift.study.page import Section
from flowsift.study.replay import replay
from flowsift.study.splits import Split, make_split

INITIAL = 20
HELD_OUT = 4_000
LARGEST_SAMPLE = 10_000
SMALL_SAMPLE = 100
# Short batches, so that a round starts soon after its number of labels is reached.
BATCH = 50


@dataclass(frozen=True, eq=False)
class CaseStudy:
    learners: pd.DataFrame
    samples: pd.DataFrame
    rounds: pd.DataFrame
    held_out: int

    def sections(self) -> list[Section]:
        curves = self.samples.set_index("training flows")[["accuracy", "precision", "recall", "F1"]]
        rounds = self.rounds.set_index("labels")[["evaluation accuracy", "test accuracy"]]
        history = self.rounds[self.rounds["promoted"]].drop(columns=["promoted", "candidate"])
        history.insert(0, "id", range(1, len(history) + 1))
        history["deployed"] = history["id"] == len(history)
        return [
            Section(
                "Table 1: the learners",
                f"Each learner alone, and the ensemble, on {self.held_out:,} test flows. "
                "Precision, recall and F1 are weighted by class.",
                table=_as_text(self.learners),
            ),
            Section(
                "Figure 4: random samples of growing size",
                "The ensemble, whose members are chosen without the test flows. Weighted recall "
                "equals accuracy, and with balanced classes all four lines nearly coincide.",
                figure=lines(curves, "score on the test flows"),
                table=_as_text(self.samples),
            ),
            Section(
                "Figure 5: active learning",
                f"The champion after each round, from {INITIAL} initial flows. The gate decides "
                f"on {self.held_out:,} evaluation flows, and never sees the test flows.",
                figure=lines(rounds.rename_axis("labels asked for"), "accuracy", steps=True),
            ),
            Section(
                "Table 2: deployment history",
                f"The {len(history)} of {len(self.rounds)} candidates that became champion.",
                table=_as_text(history),
            ),
        ]


def case_study(data: Dataset, settings: LearningSettings, seed: int) -> CaseStudy:
    """The paper's sizes, scaled down for a file too small to hold them."""
    flows = len(data.labelled())
    if flows < 10 * INITIAL:
        raise BadInput(f"HEAL's study needs {10 * INITIAL} labelled flows, and there are {flows}")
    held_out = min(HELD_OUT, flows // 6)
    cut = make_split(data, initial=held_out, test=held_out, batches=1, seed=seed)
    evaluation, (training,), test = cut.initial, cut.batches, cut.test
    sizes = [min(LARGEST_SAMPLE, len(training)) * fifths // 5 for fifths in range(1, 6)]

    def train(size: int, learners: Sequence[str], ensemble: str) -> Candidate:
        sample = training.take(slice(size))
        labels = Labels.of(sample.flows, sample.rows, sample.classes, Reason.IMPORT)
        knowledge = Knowledge(labels, Labels.empty(data.flows.schema), dict(enumerate(data.names)))
        chosen = settings.model_copy(update={"learners": tuple(learners), "ensemble": ensemble})
        return train_candidate(knowledge, chosen, seed, None)

    small = sorted({min(SMALL_SAMPLE, sizes[0]), sizes[0]})
    ensembles = {
        size: train(size, settings.learners, settings.ensemble)
        for size in tqdm(sorted({*small, *sizes}), "ensembles")
    }
    learners = [
        {"learner": name, "training flows": size} | _metrics(candidate.bundle, test)
        for size in tqdm(small, "learners")
        for name, candidate in [
            *((name, train(size, [name], "all")) for name in settings.learners),
            (" + ".join(ensembles[size].members), ensembles[size]),
        ]
    ]
    samples = [
        {"members": " + ".join(ensembles[size].members), "training flows": size}
        | _metrics(ensembles[size].bundle, test)
        for size in sizes
    ]
    stream = make_split(training, INITIAL, test, math.ceil(len(training) / BATCH), shuffle=False)
    rounds = _rounds(stream, evaluation, settings, seed)
    return CaseStudy(pd.DataFrame(learners), pd.DataFrame(samples), rounds, held_out)


def _rounds(
    split: Split, evaluation: Dataset, settings: LearningSettings, seed: int
) -> pd.DataFrame:
    rounds: list[dict[str, object]] = []

    def accuracy(bundle: Bundle | None, flows: Dataset) -> float:
        return _metrics(bundle, flows)["accuracy"] if bundle else np.nan

    def record(step: Step) -> None:
        progress.update()
        if step.trained and step.candidate:
            rounds.append(
                {
                    "round": len(rounds),
                    "labels": step.labels_used,
                    "members": " + ".join(step.candidate.members),
                    "promoted": step.champion is step.candidate.bundle,
                    "candidate": accuracy(step.candidate.bundle, evaluation),
                    "evaluation accuracy": accuracy(step.champion, evaluation),
                    "test accuracy": accuracy(step.champion, split.test),
                }
            )

    with tqdm(total=len(split.batches) + 1, desc="active learning", unit="batch") as progress:
        replay(split, settings, seed=seed, reference=evaluation, on_step=record)
    return pd.DataFrame(rounds)


def _metrics(bundle: Bundle, test: Dataset) -> dict[str, float]:
    predicted = bundle.classify(test.flows)
    *weighted, _ = precision_recall_fscore_support(
        test.classes, predicted, average="weighted", zero_division=0
    )
    figures = [accuracy_score(test.classes, predicted), *weighted]
    return dict(zip(("accuracy", "precision", "recall", "F1"), figures, strict=True))


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    def text(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return format(value, {float: ".4f", int: ","}.get(type(value), ""))

    return table.astype(object).map(text)
