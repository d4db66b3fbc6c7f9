from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select

from flowsift.alerts import ledger
from flowsift.alerts.watch import Policy, Sender, Watch
from flowsift.flows.records import feature_records, from_records
from flowsift.flows.text import TextColumn
from flowsift.store import alerts, classes, flows, imports, labels, models, reviews
from flowsift.store.database import Busy
from flowsift.store.tables import Alert, Flow, Label, Review, Table, now


def some(count, start=0):
    numbers = range(start, start + count)
    features = [{"n": n, "kind": "ab"[n % 2]} for n in numbers]
    return from_records(features, [{"src_ip": f"2001:db8::{n:x}"} for n in numbers])


@pytest.fixture
def edge(store):
    """A model with 20 imported labels of two classes."""
    models.ensure(store, "edge", some(1).schema, "default", "tests")
    imports.import_flows(store, "edge", some(20), TextColumn.of("xy" * 10), False, "importer")
    return lambda db: models.get(db, "edge")


def queue(store, edge, count):
    with store.write() as db:
        for flow_id in flows.add(db, edge(db), some(count, 100)):
            db.add(Review(model_id=edge(db).id, flow_id=flow_id, reason="novel", priority=0.5))


def test_the_migrations_build_the_tables_that_the_code_expects(store):
    store.migrate()
    with store.read() as db:
        assert compare_metadata(MigrationContext.configure(db.connection()), Table.metadata) == []


def test_flows_come_back_as_they_went_in_and_only_once(store, edge):
    again = imports.import_flows(store, "edge", some(22), TextColumn.of("XY" * 11), False, "other")
    assert (again.added, again.known) == (2, 20)
    with store.read() as db:
        assert feature_records(labels.read(db, edge(db)).flows) == feature_records(some(22))


@pytest.mark.parametrize("seed", range(3))
def test_any_past_state_of_the_log_can_be_rebuilt_and_followed(store, edge, seed):
    rng, past, followed = np.random.default_rng(seed), {}, None
    for step in range(15):
        with store.write() as db:
            model = edge(db)
            known = [row.id for row in classes.every(db, model)]
            standing = db.scalars(select(Label).where(labels.in_force(model)).order_by(Label.id))
            label, action = rng.choice(standing.all()), rng.integers(5)
            if action < 3:
                labels.correct(db, label, [*known, None][action], f"analyst-{step % 2}")
            elif action == 3:
                labels.revoke(db, model, "analyst-1", "ops")
            else:
                labels.replace_all(db, model, Label.id == label.id, "ops", holdout=True)
        with store.read() as db:
            whole, followed = labels.read(db, model), labels.read(db, model, followed)
            assert labels.counts(db, model) == ((~whole.holdout).sum(), whole.holdout.sum())
        assert followed.ids.tolist() == whole.ids.tolist()
        assert feature_records(followed.flows) == feature_records(whole.flows)
        past[whole.through] = sorted(whole.ids)
    with store.read() as db:
        for through, ids in past.items():
            assert (
                sorted(db.scalars(select(Label.id).where(labels.in_force(model, through)))) == ids
            )


def test_leases_at_once_never_share_a_review(store, edge):
    def lease(analyst):
        with store.write() as db:
            return [review.id for review in reviews.lease(db, edge(db), analyst, 7, 60)]

    queue(store, edge, 40)
    with ThreadPoolExecutor(8) as threads:
        leased = [review for some in threads.map(lease, "abcdefgh") for review in some]
    assert len(leased) == len(set(leased)) == 40


def test_retention_deletes_old_reviews_and_pseudo_labels_but_no_answer(store, edge):
    queue(store, edge, 5)
    with store.write() as db:
        model, answered = edge(db), reviews.waiting(db, edge(db))[0]
        class_id = classes.named(db, model, "x").id
        labels.correct(db, labels.answer(db, answered, class_id, "analyst", ""), None, "analyst")
        reviews.reopen(db, answered.id)
        labels.add(db, model, some(9, 200), [class_id] * 9, "trainer", labels.PSEUDO, [False] * 9)
        labels.forget_pseudo(db, model, keep=2)
        reviews.expire(db, model, Review.id > 0)
        reviews.forget_expired(db, model, now() + timedelta(seconds=1))
        left = [db.scalar(select(func.count(table.id))) for table in (Review, Label, Flow)]
    assert left == [1, 20 + 2 + 2, 20 + 1 + 2]


def test_replicas_keep_one_alert_budget_and_count_every_group(store, edge):
    def replica(start):
        watch, sure = Watch(), np.tile(np.float32([0, 1]), (400, 1))
        policy = Policy(1, np.array(ids), np.array([False, True]), 0.9, 0.9, 60, ())
        watch.alert(some(400, start), sure, np.ones(400, np.int32), policy, Sender())
        with store.write() as db:
            model = edge(db)
            ledger.record(db, model, watch.drain(), models.settings_of(model))
            ledger.decide(db, model, models.settings_of(model), {}, (), hurry=True)

    with store.read() as db:
        ids = [row.id for row in classes.every(db, edge(db))]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(replica, range(0, 1_600, 400)))
    with store.read() as db:
        sent = db.scalars(select(Alert.sequence).where(Alert.state == "sent"))
        assert sorted(sent) == list(range(1, 101))
        assert alerts.overflow(db, edge(db)) == (1_500, 1_500)
        assert db.scalar(select(func.count(Alert.id))) == 100 + ledger.MIN_UNSENT


def test_a_lock_excludes_others_until_it_is_released(store):
    def try_lock():
        with store.lock("a round", wait=0):
            return True

    with ThreadPoolExecutor(1) as other:
        with store.lock("a round"), pytest.raises(Busy):
            other.submit(try_lock).result()
        assert other.submit(try_lock).result()
