"""The hot path: flows in, verdicts out. It knows no transport, and waits for nothing."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from flowsift.alerts.watch import Policy, Seen, Sender, Watch
from flowsift.bundle import Bundle
from flowsift.flows.batch import FlowBatch, FlowErrors
from flowsift.flows.errors import BadInput
from flowsift.flows.verdicts import Verdicts
from flowsift.inference.catalog import Entry
from flowsift.scoring.measures import MEASURES, is_uncertain, uncertainty
from flowsift.scoring.shortlist import Shortlist
from flowsift.settings.model import ModelSettings


@dataclass(frozen=True, eq=False)
class Loaded:
    version: int
    bundle: Bundle


@dataclass(eq=False)
class Backlog:
    """What was drained from a watch and is not stored yet, and whether groups await a decision."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    seen: Seen | None = None
    undecided: bool = True


@dataclass(frozen=True, eq=False)
class Served:
    """Replaced whole when anything changes, so that a call sees one version throughout."""

    entry: Entry
    settings: ModelSettings
    shortlist: Shortlist
    champion: Loaded | None = None
    challenger: Loaded | None = None
    watch: Watch = field(default_factory=Watch)
    backlog: Backlog = field(default_factory=Backlog)

    @property
    def version(self) -> int:
        return self.champion.version if self.champion else 0

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The champion's classes, under the names that they have now."""
        if self.champion is None:
            return ()
        bundle = self.champion.bundle
        return tuple(
            map(self.entry.class_names.get, bundle.class_ids, bundle.class_names, strict=True)
        )

    @cached_property
    def policy(self) -> Policy | None:
        """None for a model that raises no alerts."""
        if self.champion is None or not self.entry.benign:
            return None
        class_ids, floor = np.array(self.champion.bundle.class_ids), self.settings.alert_threshold
        # A class that was merged away is neither until the next champion.
        attacks = np.isin(class_ids, list(self.entry.class_names.keys() - self.entry.benign))
        threshold = max(floor, self.entry.thresholds.get(self.version, 0))
        window, rules = self.settings.alert_window, self.entry.rules
        return Policy(self.version, class_ids, attacks, floor, threshold, window, rules)

    def predict(self, flows: FlowBatch, sender: Sender, measures: Sequence[str] = ()) -> Verdicts:
        for name in measures:
            if name.lower() not in MEASURES:
                raise BadInput(f'there is no measure "{name[:40]}": try {", ".join(MEASURES)}')
        flows, errors = flows.conform(self.entry.schema)
        if not errors:
            return self._classify(flows, sender, measures)
        sound = np.delete(np.arange(len(flows)), list(errors))
        return _spread(self._classify(flows.take(sound), sender, measures), sound, errors)

    def _classify(self, flows: FlowBatch, sender: Sender, measures: Sequence[str]) -> Verdicts:
        if self.champion is None or not len(flows):
            blank = _blank(len(flows), self.version, self.classes, measures, {})
            if len(flows):
                self.shortlist.offer(flows, None, None, None)
                self.watch.count(flows, sender.probe, (), blank.labels)
            return blank
        settings, bundle = self.settings, self.champion.bundle
        prediction = bundle.predict(flows)
        unsure = uncertainty(settings.measure, prediction.probabilities)
        challenger = self.challenger.bundle if self.challenger else None
        self.shortlist.offer(flows, bundle, prediction, unsure, challenger, self.entry.benign)
        self.watch.count(flows, sender.probe, bundle.class_ids, prediction.labels)
        if policy := self.policy:
            alert = self.watch.alert(
                flows, prediction.probabilities, prediction.labels, policy, sender
            )
        else:
            alert = np.zeros(len(unsure), np.bool_)
        return Verdicts(
            self.champion.version,
            self.classes,
            prediction.labels,
            prediction.probabilities,
            unsure,
            is_uncertain(settings.measure, settings.threshold, unsure),
            prediction.novelty,
            alert,
            {},
            {name: uncertainty(name.lower(), prediction.probabilities) for name in set(measures)},
        )


def _blank(
    count: int, version: int, classes: tuple[str, ...], measures: Sequence[str], errors: FlowErrors
) -> Verdicts:
    """Verdicts that know nothing."""
    return Verdicts(
        version,
        classes,
        np.full(count, -1, np.int32),
        np.zeros((count, len(classes)), np.float32),
        np.ones(count, np.float32),
        np.ones(count, np.bool_),
        np.ones(count, np.float32),
        np.zeros(count, np.bool_),
        errors,
        {name: np.ones(count, np.float32) for name in set(measures)},
    )


def _spread(some: Verdicts, rows: np.ndarray, errors: FlowErrors) -> Verdicts:
    """The sound flows' verdicts in their places, with blanks for the rest."""
    count = len(some) + len(errors)
    every = _blank(count, some.version, some.classes, list(some.measures), errors)
    for name in ("labels", "probabilities", "uncertainty", "uncertain", "novelty", "alert"):
        getattr(every, name)[rows] = getattr(some, name)
    for name, values in some.measures.items():
        every.measures[name][rows] = values
    return every
