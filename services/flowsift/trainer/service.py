"""The trainer's loop: a busy model gets a turn several times a second, and a quiet one seldom."""

import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from flowsift.flows.errors import FlowsiftError, Unavailable
from flowsift.registry.rest import CHALLENGER, CHAMPION, Aliases, Registry
from flowsift.settings.service import ServiceSettings
from flowsift.store import champion, heartbeats, models, versions
from flowsift.store.database import Busy, Store
from flowsift.store.pulse import pulses
from flowsift.store.tables import Round
from flowsift.trainer import alerting, batches, judging, queue, reporting, rounds
from flowsift.trainer.desk import Desk

TURN_SECONDS, QUIET_TURN_SECONDS = 0.25, 5
ALIAS_SECONDS = 1
REST_AFTER_FAILURE = 5
log = logging.getLogger(__name__)


def serve(settings: ServiceSettings, stop: threading.Event) -> None:
    # Where they share cores, Predict goes first.
    os.nice(10)
    store = Store(settings.database)
    store.migrate()
    trainer = Trainer(store, Registry(cache(store.deployment_id)))
    with heartbeats.beating(store, "trainer", str(settings.home.path), lambda: {"ready": True}):
        while not stop.wait(TURN_SECONDS):
            with suppress(Unavailable):
                trainer.start_turns()


@dataclass
class Pace:
    """News brings a turn at once. Without any, turns only serve timers, and grow further apart."""

    pulse: object = None
    aliases: Aliases | None = None
    news_at: float = 0
    turn_at: float = 0

    def is_due(self, pulse: object, aliases: Aliases | None, now: float) -> bool:
        if pulse != self.pulse or aliases not in (None, self.aliases):
            self.pulse, self.news_at = pulse, now
            self.aliases = self.aliases if aliases is None else aliases
        if now < self.turn_at + min((now - self.news_at) / 10, QUIET_TURN_SECONDS):
            return False
        self.turn_at = now
        return True


class Trainer:
    """A turn has its own thread, so that one model's round does not hold up the others."""

    def __init__(self, store: Store, registry: Registry) -> None:
        self._store, self._registry = store, registry
        self._desks: dict[str, Desk] = {}
        self._turns: dict[str, threading.Thread] = {}
        self._paces: dict[str, Pace] = defaultdict(Pace)
        self._aliases: dict[str, Aliases] | None = None
        self._aliases_due = 0.0

    def start_turns(self) -> None:
        with self._store.read() as db:
            every, news = models.every(db), pulses(db)
        self._aliases = None
        if every and time.monotonic() >= self._aliases_due:
            self._aliases_due = time.monotonic() + ALIAS_SECONDS
            with suppress(Unavailable):
                self._aliases = self._registry.all_aliases()
        for model in every:
            if model.name not in self._desks:
                self._desks[model.name] = Desk(self._store, self._registry, model)
            elif self._turns[model.name].is_alive():
                continue
            aliases = None if self._aliases is None else self._aliases.get(model.name, {})
            if not self._paces[model.name].is_due(news.get(model.id), aliases, time.monotonic()):
                continue
            # A round is safe to abandon at any point, so stopping does not wait for one.
            turn = threading.Thread(target=_turn, args=(self._desks[model.name], aliases))
            turn.daemon, self._turns[model.name] = True, turn
            turn.start()


def _turn(desk: Desk, aliases: Aliases | None) -> None:
    with suppress(Unavailable), desk.store.lock(f"the training of {desk.name}", wait=0):
        with desk.store.read() as db:
            desk.update(models.get(db, desk.name))
            requested = versions.requested_rounds(db, desk.model)
        if desk.resting_until > time.monotonic() and not requested:
            return
        version = problem = None
        try:
            version = tend(desk, aliases, forced=bool(requested))
        except Busy:
            return
        except FlowsiftError as error:
            problem = str(error)
        except Exception as error:
            log.exception("%s: the trainer failed", desk.name)
            problem = f"the trainer failed with {type(error).__name__}: see its log"
        desk.resting_until = time.monotonic() + REST_AFTER_FAILURE if problem else 0
        if requested or problem != desk.model.problem:
            _report(desk, requested, version, problem)


def tend(desk: Desk, aliases: Aliases | None, forced: bool) -> int | None:
    """One turn. Returns the version that it trained, if any."""
    if aliases is not None:
        _follow_aliases(desk, aliases)
    batches.gather(desk)
    judging.advance(desk)
    alerting.refit_champion(desk)
    reporting.refresh(desk)
    if not forced and not rounds.is_due(desk):
        return None
    version = rounds.run(desk)
    queue.rerank(desk)
    judging.advance(desk)
    _follow_aliases(desk, desk.registry.aliases(desk.name))
    return version


def _follow_aliases(desk: Desk, aliases: Aliases) -> None:
    """Records outside moves of `champion`, and points `challenger` at the waiting candidate."""
    with desk.store.read() as db:
        known, unsettled = versions.champion(db, desk.model), versions.pending_moves(db, desk.model)
    if unsettled or aliases.get(CHAMPION) != known:
        champion.reconcile(desk.store, desk.registry, desk.name)
    with desk.store.read() as db:
        row = versions.challenger(db, desk.model)
    wanted = row.version if row and desk.usable(row.version) else None
    if aliases.get(CHALLENGER) != wanted:
        desk.registry.set_alias(desk.name, CHALLENGER, wanted)


def _report(desk: Desk, requested: Sequence[int], version: int | None, problem: str | None) -> None:
    if problem:
        log.warning("%s: %s", desk.name, problem)
    with desk.store.write() as db:
        models.get(db, desk.name).problem = problem
        for round_id in requested:
            row = db.get_one(Round, round_id)
            row.state, row.version, row.error = "done" if version else "failed", version, problem
