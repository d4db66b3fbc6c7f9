"""Drains the shortlists and the alert groups into the store, off the hot path."""

import logging
from collections.abc import Iterable

from flowsift.alerts import ledger
from flowsift.flows.errors import Unavailable
from flowsift.inference.served import Served
from flowsift.scoring.pool import Pool, fold
from flowsift.store import models, pools
from flowsift.store.database import Store

log = logging.getLogger(__name__)


def write_alerts(store: Store, served: Served, hurry: bool = False) -> None:
    """Raises Unavailable while the store is away; the watch keeps gathering, within its bounds."""
    entry, backlog = served.entry, served.backlog
    with backlog.lock:
        backlog.seen = backlog.seen or served.watch.drain()
        if backlog.seen.probes or backlog.undecided or hurry:
            with store.write() as db:
                model = models.get(db, entry.name)
                if backlog.seen.probes:
                    ledger.record(db, model, backlog.seen, served.settings)
                undecided = ledger.decide(
                    db, model, served.settings, entry.thresholds, entry.rules, hurry
                )
            backlog.undecided = undecided
        backlog.seen = None


class Writer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unwritten: dict[int, Pool] = {}

    def drain(self, every: Iterable[Served]) -> None:
        for served in every:
            try:
                self._write_shortlist(served)
                write_alerts(self._store, served)
            except Unavailable as error:
                log.debug("the shortlist and the alerts wait: %s", error)

    def _write_shortlist(self, served: Served) -> None:
        model_id, pool = served.entry.id, served.shortlist.drain()
        if (earlier := self._unwritten.get(model_id)) is not None:
            # Folding keeps the lanes' bounds, however long the store is away.
            pool = fold([earlier, pool], served.settings.shortlist_rules(), earlier.seen)
        if not pool.seen:
            return
        self._unwritten[model_id], data = pool, pool.to_bytes()
        with self._store.write() as db:
            written = pools.add_part(db, model_id, data)
        if written:
            del self._unwritten[model_id]
