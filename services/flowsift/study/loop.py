"""The live loop, offline: batches of labelled flows stand in for traffic and for the analyst."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowsift.bundle import Bundle
from flowsift.flows.batch import FlowBatch
from flowsift.flows.text import Rows, TextColumn
from flowsift.learning import gate, selection
from flowsift.learning.answers import can_train
from flowsift.learning.budget import HOUR, TimeBudget, adapt_threshold
from flowsift.learning.gate import Decision, Outcome, Version
from flowsift.learning.labels import Ids, Knowledge, Labels, Reason
from flowsift.learning.training import Candidate, train_candidate
from flowsift.scoring import measures
from flowsift.scoring.pool import Pool, fold
from flowsift.scoring.shortlist import Shortlist
from flowsift.settings.learning import LearningSettings

Train = Callable[[Knowledge, LearningSettings, int, Pool | None], Candidate]


@dataclass(frozen=True, eq=False)
class Labelled:
    """Flows with their true class ids, and the row ids by which a Step names them."""

    flows: FlowBatch
    classes: Ids
    rows: Ids

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, rows: Rows) -> Labelled:
        return Labelled(self.flows.take(rows), self.classes[rows], self.rows[rows])


@dataclass(frozen=True, eq=False)
class Step:
    """The state after a batch. `rows`, `reasons` and `answers` are the labels bought in it."""

    batch: int
    labels_used: int
    champion: Bundle | None
    decision: Decision | None
    rows: Ids
    reasons: NDArray[np.str_]
    answers: Ids
    pseudo_rows: Ids
    pseudo_classes: Ids
    candidate: Candidate | None

    @property
    def trained(self) -> bool:
        return self.candidate is not None


def run_loop(
    initial: Labelled,
    batches: Sequence[Labelled],
    analyst: Callable[[Ids], Ids],
    classes: Mapping[int, str],
    benign: frozenset[int],
    settings: LearningSettings,
    budget: int | None,
    seed: int,
    reference: Labelled | None = None,
    train: Train = train_candidate,
) -> Iterator[Step]:
    """Step 0 is the initial model, which serves from the start unless a reference rejects it."""
    if settings.mode != "coverage":
        settings = settings.model_copy(update={"prototypes": 0})  # nothing would read novelty
    held = initial.take(slice(0)) if reference is None else reference
    knowledge = Knowledge(_imported(initial), _imported(held), classes, benign)
    truth = np.concatenate([initial.classes, *(batch.classes for batch in batches)])
    rows = np.concatenate([initial.rows, *(batch.rows for batch in batches)])
    loop = _Loop(knowledge, settings, budget, seed, train, analyst, rows, truth)
    yield loop.start()
    offset = len(initial)
    for number, batch in enumerate(batches, 1):
        # A flow's id is its place in the stream, which is how the analyst looks up its class.
        places = range(offset, offset := offset + len(batch))
        ids = TextColumn(np.arange(len(batch), dtype=np.int32), list(map(str, places)))
        flows = replace(batch.flows.without_context(), ids=ids)
        yield loop.close_batch(flows, number, len(batches) - number + 1)


def _imported(flows: Labelled) -> Labels:
    return Labels.of(flows.flows.without_context(), flows.rows, flows.classes, Reason.IMPORT)


def _places(flows: FlowBatch) -> Ids:
    return np.array(flows.ids.tolist() if flows.ids else [], np.int64)


@dataclass(eq=False)
class _Loop:
    """Plays the parts of inference, the store and the trainer. It decides nothing itself."""

    knowledge: Knowledge
    settings: LearningSettings
    budget: int | None
    seed: int
    train: Train
    analyst: Callable[[Ids], Ids]
    rows: Ids
    truth: Ids
    used: int = 0
    champion: Version | None = None
    best: Bundle | None = None
    newest: Version | None = None
    waits: bool = False
    evidence: dict[str, Any] | None = None
    earlier: dict[str, Any] | None = None
    reasons: NDArray[np.str_] = field(default_factory=lambda: np.empty(0, np.str_))
    queued_at: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        self.schema = self.knowledge.labels.flows.schema
        self.pool = Pool.empty(self.schema)
        self.waiting = FlowBatch.empty(self.schema)
        self.time = TimeBudget.of(self.settings)
        self.spare: int | None = None
        self.draws = np.random.default_rng([self.seed, 2])

    def start(self) -> Step:
        before = len(self.knowledge.labels)
        candidate, decision = self._train(None), None
        if len(self.knowledge.reference):
            decision = self._judge(None)
        else:
            self.champion, self.waits = self.newest, False
        return self._step(0, before, candidate, decision)

    def close_batch(self, flows: FlowBatch, number: int, batches_left: int) -> Step:
        before = len(self.knowledge.labels)
        self.spare = self.time and self.time.replay_answers(number, self.settings.batch_hours)
        self._serve(flows)
        decision = self._judge(self.pool)
        taken = self._review(number, batches_left)
        pseudo, classes = selection.choose_pseudo_labels(
            self.pool, taken, self.champion and self.champion.bundle, self.settings
        )
        self._record(self.pool.flows.take(pseudo), Reason.PSEUDO, classes)
        self.pool = self.pool.take(~np.isin(np.arange(len(self.pool)), [*taken, *pseudo]))
        candidate = None
        new = len(self.knowledge.labels) - (self.newest.trained_on if self.newest else 0)
        if new >= (self.settings.round_labels if batches_left > 1 else 1):
            candidate = self._train(self.pool)
            decision = self._judge(self.pool) or decision
        self.pool = selection.carry_over(self.pool, np.empty(0, np.int64), self.settings)
        return self._step(number, before, candidate, decision)

    def _serve(self, flows: FlowBatch) -> None:
        """The papers' modes see whole batches, as in the papers; coverage sees the shortlist."""
        if self.settings.mode != "coverage" or self.settings.strategy:
            self.pool = Pool.whole(flows, self._draw())
            return
        rules = self.settings.shortlist_rules()
        shortlist = Shortlist(self.schema, rules, self._draw())
        champion = self.champion and self.champion.bundle
        prediction = champion and champion.predict(flows)
        doubt = prediction and measures.uncertainty(rules.measure, prediction.probabilities)
        challenger = self.newest.bundle if self.newest and self.waits else None
        shortlist.offer(flows, champion, prediction, doubt, challenger, self.knowledge.benign)
        self.pool = fold([self.pool, shortlist.drain()], rules, self._draw())

    def _review(self, number: int, batches_left: int) -> Ids:
        """Chooses this batch's reviews and has them answered. Returns the pool rows taken."""
        settings, newest = self.settings, self.newest and self.newest.bundle
        limit = None if self.budget is None else self.budget - self.used - len(self.waiting)
        if limit is not None:
            paced = selection.pace(limit, batches_left, settings)
            settings = settings.model_copy(update={"batch_labels": paced})
        elif self.time:
            settings = settings.model_copy(update={"batch_labels": self.time.capacity})
        self.pool = selection.join_waiting(self.pool, self.waiting)[0]
        choices = selection.choose_reviews(
            self.pool, self.knowledge, self.waiting, newest, limit, settings, self._draw()
        )
        self._ask_again(choices.repeats)
        chosen = self.pool.flows.take(choices.rows)
        if self.time is None:
            self._ask(chosen, choices.reasons)
        else:
            self._queue(chosen, choices.reasons, self.time, number)
        return choices.taken

    def _queue(
        self, chosen: FlowBatch, reasons: NDArray[np.str_], time: TimeBudget, number: int
    ) -> None:
        """The best reviews are answered as time allows. The next best wait, and the rest expire."""
        settings, newest = self.settings, self.newest and self.newest.bundle
        now = time.replay_clock(number * settings.batch_hours)
        flows = FlowBatch.concat([self.waiting, chosen])
        reasons = np.concatenate([self.reasons, reasons])
        times = np.concatenate([self.queued_at, np.full(len(chosen), now)])
        priorities = selection.rerank(flows, reasons, self.knowledge, newest, settings)
        order = np.argsort(-priorities, kind="stable")
        answered, rest = np.split(order, [self._affordable(len(order))])
        self._ask(flows.take(answered), reasons[answered])
        rest = rest[time.keep(priorities[rest], times[rest], now)]
        self.waiting, self.reasons, self.queued_at = flows.take(rest), reasons[rest], times[rest]
        if settings.adaptive_threshold and newest:
            wanted = time.pace(settings.batch_hours * HOUR)
            moved = adapt_threshold(settings.measure, settings.threshold, len(chosen), wanted)
            self.settings = settings.model_copy(update={"threshold": moved})

    def _train(self, pool: Pool | None) -> Candidate | None:
        if not can_train(self.knowledge):
            return None
        candidate = self.train(self.knowledge, self.settings, self.seed, pool)
        self.newest, self.waits = Version(candidate.bundle, len(self.knowledge.labels)), True
        self.earlier = self.evidence
        return candidate

    def _judge(self, pool: Pool | None) -> Decision | None:
        """Takes the waiting candidate to the gate, and buys the duel labels that it asks for."""
        if not self.settings.gate:
            self.champion, self.waits = self.newest, False
        decision = None
        while self.waits and self.newest:
            rivals = self.newest, self.champion
            decision = gate.judge(
                *rivals, self.best, self.knowledge, self.settings, pool, self.earlier
            )
            self.evidence = decision.evidence
            self.waits = decision.outcome == Outcome.WAITING
            if decision.outcome == Outcome.PROMOTED:
                self.champion = self.newest
                self.best = self.newest.bundle if decision.is_best else self.best
            if not self.waits or pool is None:
                break
            bundles = self.newest.bundle, self.champion and self.champion.bundle
            count = self._affordable(decision.missing)
            rows = gate.draw_duel(pool, *bundles, self.knowledge, self.waiting, count, self.seed)
            if not len(rows):
                break
            self._ask(pool.flows.take(rows), Reason.DUEL)
        return decision

    def _affordable(self, count: int) -> int:
        left = None if self.budget is None else self.budget - self.used
        return min(bound for bound in (count, left, self.spare) if bound is not None)

    def _ask(self, flows: FlowBatch, reasons: NDArray[np.str_] | Reason) -> None:
        self._record(flows, reasons, self._answers(_places(flows)))

    def _ask_again(self, flow_ids: Ids) -> None:
        labels = self.knowledge.labels
        for flow_id in flow_ids[: self._affordable(len(flow_ids))]:
            flow = labels.flows.take(np.flatnonzero(labels.flow_ids == flow_id)[:1])
            place = TextColumn.of([str(np.argmax(self.rows == flow_id))])
            self._ask(replace(flow, ids=place), Reason.REPEAT)

    def _answers(self, places: Ids) -> Ids:
        self.used += len(places)
        self.spare = self.spare and self.spare - len(places)
        return self.analyst(self.truth[places])

    def _record(self, flows: FlowBatch, reasons: NDArray[np.str_] | Reason, classes: Ids) -> None:
        if len(flows):
            new = Labels.of(flows, self.rows[_places(flows)], classes, Reason.IMPORT)
            # Imports are analyst 0's, and the simulated analyst is another person.
            new = replace(new, reasons=np.full(len(new), reasons), analysts=new.analysts + 1)
            labels = Labels.concat([self.knowledge.labels, new])
            self.knowledge = replace(self.knowledge, labels=labels)

    def _draw(self) -> int:
        return int(self.draws.integers(2**31))

    def _step(
        self, batch: int, before: int, candidate: Candidate | None, decision: Decision | None
    ) -> Step:
        new = self.knowledge.labels.take(slice(before, None))
        guessed = new.given_for(Reason.PSEUDO)
        bought, pseudo = new.take(~guessed), new.take(guessed)
        return Step(
            batch,
            self.used,
            self.champion and self.champion.bundle,
            decision,
            bought.flow_ids,
            bought.reasons,
            bought.classes,
            pseudo.flow_ids,
            pseudo.classes,
            candidate,
        )
