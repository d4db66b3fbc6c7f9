"""Groups and counts verdicts as they pass through Predict, in bounded memory."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowsift.alerts.columns import Columns
from flowsift.alerts.rules import Rule, alarm, suppressed_by
from flowsift.flows.batch import FlowBatch

MAX_GROUPS = 500
"""Between two drains. Past it, the least confident are only counted."""
MAX_SIGNATURES = 100
MAX_SENDERS = 1_000
_MIX = np.array([0x1E3779B97F4A7C15, 0x3F58476D1CE4E5B9, 0x14D049BB133111EB, 1])


class Sender(NamedTuple):
    token: str = ""
    probe: str = ""


class Key(NamedTuple):
    sender: Sender
    class_id: int
    source: str | None
    destination: str | None
    window: int


@dataclass(eq=False)
class Group:
    """Its example is row `row` of `examples`. Times are the flows' own."""

    version: int
    confidence: float
    count: int
    first: float
    last: float
    examples: FlowBatch
    row: int


@dataclass(frozen=True, eq=False)
class Policy:
    """How one version's verdicts become alerts. `attacks` marks its classes that are not benign."""

    version: int
    class_ids: NDArray[np.int64]
    attacks: NDArray[np.bool_]
    floor: float
    threshold: float
    window: float
    rules: Sequence[Rule]


@dataclass(eq=False)
class Seen:
    """What passed between two drains. `classes` is keyed by a version's class ids."""

    probes: Counter[str] = field(default_factory=Counter)
    classes: dict[tuple[int, ...], NDArray[np.intp]] = field(default_factory=dict)
    groups: dict[Key, Group] = field(default_factory=dict)
    overflow_groups: int = 0
    overflow_flows: int = 0
    bar: float = -1
    suppressed: Counter[int] = field(default_factory=Counter)
    signatures: dict[str, FlowBatch] = field(default_factory=dict)


class Watch:
    """Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seen = Seen()

    def drain(self) -> Seen:
        with self._lock:
            seen, self._seen = self._seen, Seen()
        return seen

    def count(
        self, flows: FlowBatch, probe: str, class_ids: tuple[int, ...], labels: NDArray[np.int32]
    ) -> None:
        mix = np.bincount(labels, minlength=len(class_ids)) if class_ids else None
        with self._lock:
            seen = self._seen
            if len(seen.probes) < MAX_SENDERS or probe in seen.probes:
                seen.probes[probe] += len(labels)
            if mix is not None:
                seen.classes[class_ids] = mix + seen.classes.get(class_ids, 0)
        if "alerted" in flows.context:
            self._note_signatures(flows)

    def alert(
        self,
        flows: FlowBatch,
        probabilities: NDArray[np.float32],
        labels: NDArray[np.int32],
        policy: Policy,
        sender: Sender,
    ) -> NDArray[np.bool_]:
        """Returns which flows are past the version's threshold, and not suppressed."""
        raised: NDArray[np.bool_] = policy.attacks[labels]
        if not raised.any():
            return raised
        confidence = alarm(probabilities, labels, policy.attacks)
        rows, now = np.flatnonzero(confidence >= policy.floor), time.time()
        if policy.rules and len(rows):
            class_ids = policy.class_ids[labels[rows]]
            by = suppressed_by(policy.rules, Columns(flows.take(rows)), class_ids, now)
            ids, counts = np.unique(by[by > 0], return_counts=True)
            with self._lock:
                self._seen.suppressed.update(dict(zip(ids.tolist(), counts.tolist(), strict=True)))
            confidence[rows[by > 0]], rows = -1, rows[by == 0]
        if len(rows):
            self._group(flows.take(rows), labels[rows], confidence[rows], policy, sender, now)
        return confidence >= policy.threshold

    def _group(
        self,
        flows: FlowBatch,
        labels: NDArray[np.int32],
        confidence: NDArray[np.float32],
        policy: Policy,
        sender: Sender,
        now: float,
    ) -> None:
        columns = Columns(flows)
        source, destination = columns.text("source"), columns.text("destination")
        seconds = np.nan_to_num(columns.seconds, nan=now)
        windows = (seconds // policy.window * policy.window).astype(np.int64)
        parts = np.stack([labels, source.codes, destination.codes, windows])
        # One hashed key sorts far quicker than four. A collision only splits a group, until below.
        order = np.argsort(_MIX @ parts)
        starts = np.flatnonzero(np.append(True, np.diff(parts[:, order]).any(axis=0)))
        counts = np.diff(starts, append=len(order))
        first, last = (end.reduceat(seconds[order], starts) for end in (np.minimum, np.maximum))
        surest = np.maximum.reduceat(confidence[order], starts)
        is_surest = confidence[order] == np.repeat(surest, counts)
        leaders = np.minimum.reduceat(np.where(is_surest, order, len(order)), starts)
        # The surest first, and of equally sure ones the largest.
        kept = np.lexsort((leaders, -counts, -surest))[:MAX_GROUPS]
        best = leaders[kept]
        keys = zip(
            policy.class_ids[labels[best]].tolist(),
            source.take(best).tolist(),
            destination.take(best).tolist(),
            windows[best].tolist(),
            strict=True,
        )
        figures = (confidence[best], counts[kept], first[kept], last[kept])
        found = zip(keys, best.tolist(), *(column.tolist() for column in figures), strict=True)
        with self._lock:
            seen, new = self._seen, []
            seen.overflow_groups += len(starts) - len(kept)
            seen.overflow_flows += len(order) - int(counts[kept].sum())
            for named, row, sure, count, since, until in found:
                if group := seen.groups.get(key := Key(sender, *named)):
                    group.confidence, group.count = max(group.confidence, sure), group.count + count
                    group.first, group.last = min(group.first, since), max(group.last, until)
                elif sure > seen.bar:
                    new.append(Group(policy.version, sure, count, since, until, flows, row))
                    seen.groups[key] = new[-1]
                else:
                    seen.overflow_groups += 1
                    seen.overflow_flows += count
            if new:
                # A copy, so that an example does not keep its whole request alive.
                examples = flows.take(np.array([group.row for group in new])).compact()
                for row, group in enumerate(new):
                    group.examples, group.row = examples, row
                _evict(seen)

    def _note_signatures(self, flows: FlowBatch) -> None:
        rows = np.flatnonzero(sensor_alerted(flows))
        signatures = flows.column("signature").take(rows)
        firsts = np.unique(signatures.codes, return_index=True)[1][:MAX_SIGNATURES]
        with self._lock:
            kept = self._seen.signatures
            for row, text in zip(rows[firsts], signatures.take(firsts).tolist(), strict=True):
                if (text or "") not in kept and len(kept) < MAX_SIGNATURES:
                    kept[text or ""] = flows.take(slice(row, row + 1)).compact()


def sensor_alerted(flows: FlowBatch) -> NDArray[np.bool_]:
    """Suricata's own opinion. It says where to look, and is never a label."""
    return flows.column("alerted").map("true".__eq__, False, np.bool_)


def _evict(seen: Seen) -> None:
    if len(seen.groups) > 2 * MAX_GROUPS:
        ranked = sorted(seen.groups.items(), key=lambda item: (item[1].confidence, item[1].count))
        evicted, seen.groups = ranked[:-MAX_GROUPS], dict(ranked[-MAX_GROUPS:])
        seen.bar = ranked[-MAX_GROUPS][1].confidence
        seen.overflow_groups += len(evicted)
        seen.overflow_flows += sum(group.count for _, group in evicted)
