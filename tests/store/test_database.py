import threading

import pytest
from sqlalchemy import func, select

from flowsift.flows.errors import BadInput
from flowsift.store import events
from flowsift.store.database import Busy, Store
from flowsift.store.tables import Event


def count(db):
    return db.scalar(select(func.count(Event.id)))


def test_migrating_again_keeps_the_deployment(store):
    before = store.deployment_id()
    store.migrate()
    assert store.deployment_id() == before


def test_failed_transaction_leaves_nothing(store):
    def fail():
        with store.write() as db:
            events.record(db, "ops", "test")
            db.flush()
            raise BadInput("no")

    with pytest.raises(BadInput):
        fail()
    with store.read() as db:
        assert count(db) == 0


def test_reader_keeps_its_snapshot(store):
    with store.read() as reader:
        assert count(reader) == 0
        with store.write() as db:
            events.record(db, "ops", "test")
        assert count(reader) == 0
    with store.read() as reader:
        assert count(reader) == 1


def test_lock_excludes_another_thread_until_it_is_let_go(store):
    outcomes = []

    def attempt(name):
        try:
            with store.lock(name, wait=0):
                outcomes.append("held")
        except Busy:
            outcomes.append("busy")

    def elsewhere(name):
        thread = threading.Thread(target=attempt, args=(name,))
        thread.start()
        thread.join()

    with store.lock("a round"):
        elsewhere("a round")
        elsewhere("another round")
    elsewhere("a round")
    assert outcomes == ["busy", "held", "held"]


@pytest.mark.parametrize("url", ["hunter2", "mysql://me:hunter2@127.0.0.1/db"])
def test_unusable_url_is_refused_without_being_repeated(url):
    with pytest.raises(BadInput, match="database_url") as refusal:
        Store(url)
    assert "hunter2" not in str(refusal.value)
