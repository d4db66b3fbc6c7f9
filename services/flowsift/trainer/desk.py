"""One model's state as the arrays that `flowsift.learning` takes, cached between turns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from flowsift.bundle import Bundle
from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput, NotFound
from flowsift.learning.gate import Version
from flowsift.learning.labels import Knowledge, Labels
from flowsift.registry.download import checked, download
from flowsift.registry.rest import Registry
from flowsift.scoring.pool import Pool
from flowsift.store import classes, flows, labels, models, pools, reviews, tables, versions
from flowsift.store.database import Store

TRAINER = "trainer"


@dataclass(frozen=True, eq=False)
class Waiting:
    """The queue. `open` leaves out the reviews that an analyst has skipped."""

    reviews: Sequence[tables.Review]
    flows: FlowBatch
    open: Sequence[tables.Review]


class Desk:
    """Used by one thread at a time, which holds the model's lock."""

    def __init__(self, store: Store, registry: Registry, model: tables.Model) -> None:
        self.store, self.registry = store, registry
        self.update(model)
        self.bundle = lru_cache(maxsize=4)(self._download)
        # What each job last saw, so that it is not done again for nothing.
        self.judged: object = None
        self.fitted: object = None
        self.reported: object = None
        self.resting_until = self.gathering_at = self.reporting_at = 0.0
        self._log: labels.Log | None = None
        self._parts: tuple[Labels, Labels] | None = None

    def update(self, model: tables.Model) -> None:
        self.model, self.name, self.settings = model, model.name, models.settings_of(model)

    def seed(self, step: int) -> int:
        """Equal labels give an equal candidate, so a repeated round is no lottery."""
        return int(np.random.SeedSequence([self.settings.seed, step]).generate_state(1)[0] >> 1)

    def knowledge(self) -> tuple[Knowledge, labels.Log]:
        with self.store.read() as db:
            log = labels.read(db, self.model, self._log)
            known = classes.every(db, self.model)
        if self._parts is None or log is not self._log:
            analysts = np.unique(log.analysts, return_inverse=True)[1].astype(np.int64)
            every = Labels(log.flows, log.flow_ids, log.classes, log.reasons, analysts)
            self._log, self._parts = log, (every.take(~log.holdout), every.take(log.holdout))
        benign = frozenset(row.id for row in known if row.benign)
        return Knowledge(*self._parts, {row.id: row.name for row in known}, benign), log

    def pool(self) -> Pool | None:
        """None for a model that has never seen traffic."""
        with self.store.read() as db:
            stored = pools.get(db, self.model)
            return Pool.from_bytes(stored.data) if stored else None

    def waiting(self) -> Waiting:
        with self.store.read() as db:
            rows, skipped = reviews.waiting(db, self.model), reviews.skipped(db, self.model)
        batch = flows.batch_of(self.model.schema, [row.flow for row in rows])
        return Waiting(rows, batch, [row for row in rows if row.id not in skipped])

    def newest(self) -> tuple[int, Bundle | None]:
        """The newest candidate, promoted or not: a fixed champion would ask the same for ever."""
        with self.store.read() as db:
            row = versions.newest(db, self.model)
        return (row.version, self.usable(row.version)) if row else (0, None)

    def usable(self, version: int | None) -> Bundle | None:
        """None for a version that is deleted or damaged. An outage of MLflow still raises."""
        try:
            return self.bundle(version) if version else None
        except BadInput, NotFound:
            return None

    def contender(self, version: int | None, log: labels.Log) -> Version | None:
        if version is None or (bundle := self.usable(version)) is None:
            return None
        with self.store.read() as db:
            through = versions.get(db, self.model, version).labels_through
        return Version(bundle, int(np.count_nonzero(log.origins[~log.holdout] <= through)))

    def _download(self, version: int) -> Bundle:
        return checked(download(self.registry, self.name, version), self.model.schema)
