"""One run of the learning loop, scored on test flows that the loop never sees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from flowsift.bundle import Bundle
from flowsift.learning.training import Candidate, train_candidate
from flowsift.settings.learning import LearningSettings
from flowsift.study.analysts import Analyst, make_analyst
from flowsift.study.data import Dataset, Ids, class_id
from flowsift.study.loop import Labelled, Step, run_loop
from flowsift.study.scores import Score, score
from flowsift.study.splits import Split


class Point(NamedTuple):
    batch: int
    labels_used: int
    micro_f1: float | None
    macro_f1: float | None


class Question(NamedTuple):
    """The flows asked about in one batch. A negative row is the initial file's row `-1 - row`."""

    batch: int
    rows: Ids
    reasons: NDArray[np.str_]
    answers: Ids


@dataclass(frozen=True, eq=False)
class Replay:
    """`predictions` index the split's names, and are -1 when nothing was ever labelled."""

    labels_used: int
    rounds: int
    promotions: int
    champion: Bundle | None
    predictions: Ids
    score: Score
    points: list[Point]
    questions: list[Question]


class Scorer:
    """Classifies a split's test flows, once for each model that is still in use."""

    def __init__(self, test: Dataset) -> None:
        self._flows = test.flows.without_context()
        self._known: WeakKeyDictionary[Bundle, Ids] = WeakKeyDictionary()

    def predict(self, champion: Bundle | None, labelled: Ids) -> Ids:
        """Before the first champion, the incumbent is the commonest labelled class."""
        if champion is None or not len(self._flows):
            commonest = np.bincount(labelled).argmax() if len(labelled) else -1
            return np.full(len(self._flows), commonest, np.int64)
        if champion not in self._known:
            self._known[champion] = champion.classify(self._flows)
        return self._known[champion]


def replay(
    split: Split,
    settings: LearningSettings,
    analyst: str | Analyst = "best",
    budget: int | None = None,
    benign: Sequence[str] = (),
    seed: int = 0,
    *,
    curve: bool = False,
    reference: Dataset | None = None,
    train: Callable[..., Candidate] = train_candidate,
    scorer: Scorer | None = None,
    on_step: Callable[[Step], object] = lambda step: None,
) -> Replay:
    """With `curve`, `points` scores the champion after every batch, from the initial model on."""
    classes, names, truth = split.training_classes, split.names, split.test.classes
    harmless = frozenset(class_id(names, name) for name in benign)
    scorer = scorer or Scorer(split.test)
    steps = run_loop(
        _labelled(split.initial),
        [_labelled(batch) for batch in split.batches],
        make_analyst(analyst, classes, seed) if isinstance(analyst, str) else analyst,
        classes,
        harmless & classes.keys(),
        settings,
        budget,
        seed,
        None if reference is None else _labelled(reference),
        train,
    )
    points, questions = [], []
    labelled, champion = split.initial.classes, None
    rounds = promotions = 0
    for step in steps:
        on_step(step)
        rounds += step.trained
        promotions += step.champion is not champion
        labelled, champion = np.concatenate([labelled, step.answers]), step.champion
        questions.append(Question(step.batch, step.rows, step.reasons, step.answers))
        if curve:
            now = score(truth, scorer.predict(champion, labelled), names)
            points.append(Point(step.batch, step.labels_used, now.micro_f1, now.macro_f1))
    predictions = scorer.predict(champion, labelled)
    final = score(truth, predictions, names, harmless)
    return Replay(
        step.labels_used, rounds, promotions, champion, predictions, final, points, questions
    )


def _labelled(part: Dataset) -> Labelled:
    return Labelled(part.flows.without_context(), part.classes, part.rows)
