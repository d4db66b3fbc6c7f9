"""Keeps, in bounded memory, the flows of a stream that may be worth a review."""

import threading
from collections import defaultdict
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from flowsift.flows.batch import FlowBatch
from flowsift.flows.schema import Schema
from flowsift.flows.text import TextColumn
from flowsift.scoring import admission, measures
from flowsift.scoring.admission import SIZE, Scores
from flowsift.scoring.duplicates import Bits, Tags, category_hashes, merge_duplicates
from flowsift.scoring.hosts import host_bits
from flowsift.scoring.pool import OUT, Pool, best_in_lanes
from flowsift.scoring.rules import Lane, ShortlistRules

_NO_LABELS = np.empty(0, np.int32)
_NO_SCORES = np.empty(0, np.float32)
_NO_FLAGS = np.empty(0, np.bool_)
_CALL_FLOWS = 64
"""A call to the challenger costs about as much as this many flows, however few it has."""

_Texts = tuple[tuple[str, ...], tuple[str | None, ...]]
"""A flow's context names, then the values of its id, categories and context."""


class Model(Protocol):
    @property
    def class_ids(self) -> tuple[int, ...]: ...
    @property
    def commonest(self) -> int: ...
    def classify(self, flows: FlowBatch) -> NDArray[np.int64]: ...


class Answers(Protocol):
    @property
    def labels(self) -> NDArray[np.int32]: ...
    @property
    def novelty(self) -> Scores: ...


class Shortlist:
    """Thread-safe. Near-duplicates merge and are counted before anything is evicted."""

    def __init__(self, schema: Schema, rules: ShortlistRules, seed: int) -> None:
        self._schema, self._rules = schema, rules
        self._lock = threading.Lock()
        slots = (len(Lane) + 2) * rules.lane_size
        self._state = np.array([0, np.random.default_rng(seed).integers(2**62)], np.int64)
        self._table = np.empty(1 << (2 * slots).bit_length(), np.int64)
        self._ledger = np.empty((4, slots), np.int64)  # key, tag, count and hosts of each slot
        self._bits = np.empty((slots, len(schema.numbers)), np.int32)
        self._scores = np.empty((slots, len(Lane)), np.float32)
        self._tallies = np.zeros((len(schema.names), admission.RARITY_BINS + 1), np.float32)
        self._texts: list[_Texts]
        self._clear()

    def offer(
        self,
        flows: FlowBatch,
        champion: Model | None,
        prediction: Answers | None,
        uncertainty: Scores | None,
        challenger: Model | None = None,
        benign: frozenset[int] = frozenset(),
    ) -> None:
        """With no benign class named, every class but the commonest counts as an attack."""
        bits = np.ascontiguousarray(flows.numbers.T).view(np.int32)
        hashes, hosts = category_hashes(flows), host_bits(flows)
        labels, novelty, attacks, confident = _NO_LABELS, None, _NO_FLAGS, _NO_FLAGS
        if champion is None or prediction is None or uncertainty is None:
            champion, uncertainty = None, _NO_SCORES
        else:
            labels, novelty = prediction.labels, prediction.novelty
            ordinary = benign or (champion.commonest,)
            attacks = np.array([class_id not in ordinary for class_id in champion.class_ids])
            if (threshold := self._rules.confident_above) is not None:
                confident = ~measures.is_uncertain(self._rules.measure, threshold, uncertainty)
        disagree = self._shadow(flows, champion, labels, challenger)
        with self._lock:
            if novelty is None:
                novelty = admission.rarity(bits, hashes, self._tallies)
            verdicts = hosts, labels, uncertainty, novelty, attacks, disagree, confident
            done = 0
            while done < len(flows):
                kept = self._state, self._table, self._ledger, self._bits, self._scores
                done, rows = admission.admit(bits, hashes, *verdicts, done, *kept, self._floors)
                if len(rows):
                    self._texts += _texts(flows, rows)
                    if len(self._texts) == len(self._bits):
                        self._evict()
            self._seen += done

    def drain(self) -> Pool:
        """What was kept since the last drain."""
        with self._lock:
            texts, seen, size = self._texts, self._seen, len(self._texts)
            ledger, bits, scores = self._ledger[:, :size], self._bits[:size], self._scores[:size]
            ledger, bits, scores = ledger.copy(), bits.copy(), scores.copy()
            self._clear()
        # Outside the lock, which calls wait for.
        rows = self._survivors(ledger, bits, scores)[0]
        flows = _flows(
            self._schema, bits[rows].view(np.float32), [texts[at] for at in rows.tolist()]
        )
        counts, hosts = ledger[2:, rows]
        return Pool(flows, counts, hosts, scores[rows], seen, seen - int(counts.sum()))

    def _shadow(
        self,
        flows: FlowBatch,
        champion: Model | None,
        labels: NDArray[np.int32],
        challenger: Model | None,
    ) -> NDArray[np.bool_]:
        """Where the challenger disagrees, for as many of the first flows as the bound allows."""
        if challenger is None:
            return _NO_FLAGS
        with self._lock:
            count = min(len(flows), self._rules.shadow_flows - self._shadowed)
            if count <= 0:
                return _NO_FLAGS
            self._shadowed += max(count, _CALL_FLOWS)
        theirs = challenger.classify(flows if count == len(flows) else flows.take(slice(count)))
        ours = np.take(champion.class_ids, labels[:count]) if champion else challenger.commonest
        return np.asarray(theirs != ours)

    def _survivors(self, ledger: Tags, bits: Bits, scores: Scores) -> tuple[Tags, Scores]:
        """Merges in place. Returns the slots to keep, largest group first, and lanes' floors."""
        _, tags, counts, hosts = ledger
        rows = merge_duplicates(bits.view(np.float32), tags, counts, hosts, scores)
        kept, floors = best_in_lanes(scores[rows], self._rules.lane_size)
        return rows[kept][np.argsort(-counts[rows[kept]], kind="stable")], floors

    def _evict(self) -> None:
        """Every slot is in use."""
        rows, self._floors = self._survivors(self._ledger, self._bits, self._scores)
        self._state[SIZE] = size = len(rows)
        self._ledger[:, :size] = self._ledger[:, rows]
        self._bits[:size], self._scores[:size] = self._bits[rows], self._scores[rows]
        self._texts = [self._texts[row] for row in rows.tolist()]
        admission.index(self._table, self._ledger[0, :size])

    def _clear(self) -> None:
        self._state[SIZE] = self._seen = self._shadowed = 0
        self._table[:] = -1
        self._floors = np.full(len(Lane), OUT)
        self._texts = []


def _texts(flows: FlowBatch, rows: NDArray[np.int64]) -> list[_Texts]:
    """Copied out row by row, so that a kept flow does not keep its whole request alive."""
    names = tuple(flows.context)
    columns = [
        [None if code < 0 else column.values[code] for code in column.codes[rows].tolist()]
        if column is not None
        else [None] * len(rows)
        for column in (flows.ids, *flows.categories, *flows.context.values())
    ]
    return [(names, values) for values in zip(*columns, strict=True)]


def _flows(schema: Schema, numbers: Scores, texts: list[_Texts]) -> FlowBatch:
    fixed = 1 + len(schema.categories)
    ids, *categories = (TextColumn.of([values[at] for _, values in texts]) for at in range(fixed))
    context: dict[str, list[str | None]] = defaultdict(lambda: [None] * len(texts))
    for row, (names, values) in enumerate(texts):
        for at, name in enumerate(names, fixed):
            context[name][row] = values[at]
    columns = {name: TextColumn.of(values) for name, values in context.items()}
    return FlowBatch(schema, numbers, tuple(categories), columns, ids if ids.values else None)
