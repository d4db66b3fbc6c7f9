"""Keeps the served models in step with the database and with MLflow's aliases."""

import logging
import threading
import time
from dataclasses import replace
from typing import Any

from flowsift.alerts.watch import Sender
from flowsift.bundle import to_files
from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import FlowsiftError
from flowsift.flows.records import from_records
from flowsift.inference.cache import Cache
from flowsift.inference.catalog import Catalog, Entry, read_catalog
from flowsift.inference.served import Loaded, Served
from flowsift.registry.download import checked, download
from flowsift.registry.rest import CHALLENGER, CHAMPION, Aliases, Registry
from flowsift.scoring.shortlist import Shortlist
from flowsift.settings.model import model_settings
from flowsift.store.database import Store

RETRY_SECONDS = 5
log = logging.getLogger(__name__)


class Follower:
    """`catalog` and `served` are read without a lock: they are replaced, never changed."""

    def __init__(self, store: Store, cache: Cache) -> None:
        self.catalog = Catalog("", {}, {})
        self.served: dict[str, Served] = {}
        self.ready = threading.Event()
        self._store, self._cache = store, cache
        self._registry = Registry(lambda: self.catalog.deployment)
        self._changing, self._reading = threading.Lock(), threading.Lock()
        self._read_at = 0.0
        self._outages: dict[str, str] = {}
        self._problems: dict[str, str] = {}
        self._failed: dict[tuple[str, int], tuple[float, str]] = {}

    def restore(self) -> None:
        """Serves what the last run served."""
        if (catalog := self._cache.catalog()) is None:
            return
        self._adopt(catalog)
        for name, entry in catalog.models.items():
            if kept := self._cache.champion(catalog.deployment, entry.id):
                try:
                    self._swap(name, champion=_load(entry, *kept))
                except FlowsiftError as error:
                    log.warning("the local copy of %s is unusable: %s", name, error)
        self.ready.set()

    def refresh_catalog(self) -> None:
        with self._reading:
            self._read_catalog()

    def look_again(self) -> None:
        """For a call that is about to be refused: its token or model may be a moment old."""
        if "database" in self._outages or not self._reading.acquire(timeout=0.2):
            return
        try:
            # Strangers must not be able to keep the database busy.
            time.sleep(max(0, self._read_at + 0.05 - time.monotonic()))
            self._read_catalog()
        finally:
            self._reading.release()

    def refresh_aliases(self) -> None:
        if not self.catalog.deployment:
            return
        try:
            aliases = self._registry.all_aliases()
        except FlowsiftError as error:
            self._note_outage("registry", f"{error}; the last champions keep serving")
            return
        self._note_outage("registry", None)
        problems = {name: self._follow(name, aliases.get(name, {})) for name in self.served}
        self._problems = {name: problem for name, problem in problems.items() if problem}
        self.ready.set()

    def report(self) -> dict[str, Any]:
        return {
            "ready": self.ready.is_set(),
            "problems": list(self._outages.values()),
            "serving": {name: served.version for name, served in self.served.items()},
            "models": self._problems,
        }

    def _read_catalog(self) -> None:
        self._read_at = time.monotonic()
        try:
            catalog = read_catalog(self._store)
        except FlowsiftError as error:
            self._note_outage("database", f"{error}; new settings and revocations wait")
            return
        self._note_outage("database", None)
        if catalog != self.catalog:
            self._adopt(catalog)
            self._cache.keep_catalog(catalog)

    def _adopt(self, catalog: Catalog) -> None:
        with self._changing:
            old = self.served if catalog.deployment == self.catalog.deployment else {}
            self.served = {
                name: _updated(old.get(name), entry) for name, entry in catalog.models.items()
            }
            self.catalog = catalog

    def _follow(self, name: str, aliases: Aliases) -> str | None:
        """Load, check, warm, swap. When a step fails, the last good version keeps serving."""
        served, wanted, problem = self.served[name], aliases.get(CHAMPION), None
        if wanted is None and served.champion:
            problem = "the alias `champion` is gone from MLflow"
        elif wanted and wanted != served.version:
            if loaded := self._fetch(served, wanted):
                self._swap(name, champion=loaded, challenger=None)
                log.info("%s now serves version %d", name, wanted)
                files = to_files(loaded.bundle)
                self._cache.keep_champion(self.catalog.deployment, served.entry.id, wanted, files)
            else:
                problem = f"version {wanted} cannot be served: {self._failed[name, wanted][1]}"
        rival = aliases.get(CHALLENGER)
        challenger = self._fetch(served, rival) if rival and rival != wanted else None
        if challenger is not self.served[name].challenger:
            self._swap(name, challenger=challenger)
        if problem and served.champion:
            return f"{problem}; version {served.version} keeps serving"
        return problem

    def _fetch(self, served: Served, version: int) -> Loaded | None:
        if served.challenger and served.challenger.version == version:
            return served.challenger
        key = (served.entry.name, version)
        if key in self._failed and time.monotonic() < self._failed[key][0]:
            return None
        try:
            return _load(served.entry, version, download(self._registry, *key))
        except FlowsiftError as error:
            if key not in self._failed:
                log.warning("version %d of %s cannot be loaded: %s", version, key[0], error)
            self._failed[key] = (time.monotonic() + RETRY_SECONDS, str(error))
            return None

    def _swap(self, name: str, **changes: Any) -> None:
        with self._changing:
            self.served = {**self.served, name: replace(self.served[name], **changes)}

    def _note_outage(self, what: str, message: str | None) -> None:
        # Before the first answer, the others are most likely just starting too.
        if message and what not in self._outages and self.ready.is_set():
            log.warning("%s", message)
        others = {key: text for key, text in self._outages.items() if key != what}
        self._outages = others | ({what: message} if message else {})


def _updated(old: Served | None, entry: Entry) -> Served:
    if old and old.entry == entry:
        return old
    settings = model_settings(entry.preset, entry.overrides)
    rules = settings.shortlist_rules()
    if old and old.settings.shortlist_rules() == rules:
        return replace(old, entry=entry, settings=settings)
    shortlist = Shortlist(entry.schema, rules, time.time_ns() % 2**32)
    if old:
        return replace(old, entry=entry, settings=settings, shortlist=shortlist)
    return Served(entry, settings, shortlist)


def _load(entry: Entry, version: int, files: dict[str, bytes]) -> Loaded:
    loaded = Loaded(version, checked(files, entry.schema))
    loaded.bundle.warm()
    rehearse(entry, loaded)
    return loaded


def rehearse(entry: Entry, champion: Loaded | None = None) -> None:
    """Runs the whole hot path on a copy, so that no caller waits for a compile."""
    served = replace(_updated(None, entry), champion=champion, challenger=champion)
    flows: FlowBatch = from_records([dict.fromkeys(entry.schema.names, n) for n in range(3)])
    for count in (1, 3):
        served.predict(flows.take(slice(count)), Sender())
    served.shortlist.drain()
