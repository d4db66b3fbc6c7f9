"""Drains the shortlists into the store. Under pressure it drops flows, and counts them."""

import logging
from collections.abc import Iterable

from flowsift.flows.errors import Unavailable
from flowsift.inference.served import Served
from flowsift.scoring.pool import Pool, fold
from flowsift.store import pools
from flowsift.store.database import Store

log = logging.getLogger(__name__)


class Writer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unwritten: dict[int, Pool] = {}

    def drain(self, models: Iterable[Served]) -> None:
        for served in models:
            model_id, pool = served.entry.id, served.shortlist.drain()
            if (earlier := self._unwritten.pop(model_id, None)) is not None:
                # Folding keeps the lanes' bounds, however long the store is away.
                pool = fold([earlier, pool], served.settings.shortlist_rules(), earlier.seen)
            if pool.seen and not self._write(model_id, pool):
                self._unwritten[model_id] = pool

    def _write(self, model_id: int, pool: Pool) -> bool:
        data = pool.to_bytes()
        try:
            with self._store.write() as db:
                return pools.add_part(db, model_id, data)
        except Unavailable as error:
            log.debug("the shortlist waits: %s", error)
            return False
