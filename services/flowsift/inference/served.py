"""The hot path: flows in, verdicts out. It knows no transport, and waits for nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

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


@dataclass(frozen=True, eq=False)
class Served:
    """Replaced whole when anything changes, so that a call sees one version throughout."""

    entry: Entry
    settings: ModelSettings
    shortlist: Shortlist
    champion: Loaded | None = None
    challenger: Loaded | None = None

    @property
    def version(self) -> int:
        return self.champion.version if self.champion else 0

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The champion's classes, under the names that they have now."""
        if self.champion is None:
            return ()
        bundle = self.champion.bundle
        return tuple(map(self.entry.class_names.get, bundle.class_ids, bundle.class_names))

    def predict(self, flows: FlowBatch, measures: Sequence[str] = ()) -> Verdicts:
        for name in measures:
            if name.lower() not in MEASURES:
                raise BadInput(f'there is no measure "{name[:40]}": try {", ".join(MEASURES)}')
        flows, errors = flows.conform(self.entry.schema)
        if not errors:
            return self._classify(flows, measures)
        sound = np.delete(np.arange(len(flows)), list(errors))
        return _spread(self._classify(flows.take(sound), measures), sound, errors)

    def _classify(self, flows: FlowBatch, measures: Sequence[str]) -> Verdicts:
        if self.champion is None or not len(flows):
            if len(flows):
                self.shortlist.offer(flows, None, None, None)
            return _blank(len(flows), self.version, self.classes, measures, {})
        settings, bundle = self.settings, self.champion.bundle
        prediction = bundle.predict(flows)
        unsure = uncertainty(settings.measure, prediction.probabilities)
        challenger = self.challenger.bundle if self.challenger else None
        self.shortlist.offer(flows, bundle, prediction, unsure, challenger, self.entry.benign)
        return Verdicts(
            self.champion.version,
            self.classes,
            prediction.labels,
            prediction.probabilities,
            unsure,
            is_uncertain(settings.measure, settings.threshold, unsure),
            prediction.novelty,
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
        errors,
        {name: np.ones(count, np.float32) for name in set(measures)},
    )


def _spread(some: Verdicts, rows: np.ndarray, errors: FlowErrors) -> Verdicts:
    """The sound flows' verdicts in their places, with blanks for the rest."""
    count = len(some) + len(errors)
    every = _blank(count, some.version, some.classes, list(some.measures), errors)
    for field in ("labels", "probabilities", "uncertainty", "uncertain", "novelty"):
        getattr(every, field)[rows] = getattr(some, field)
    for name, values in some.measures.items():
        every.measures[name][rows] = values
    return every
