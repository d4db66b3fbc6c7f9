from collections import Counter
from datetime import timedelta
from ipaddress import ip_network

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowsift.gateway.evidence.atlas import Atlas
from flowsift.store import classes, flows, imports, labels, models, search, workload
from flowsift.store.endpoints import address_key, address_range
from flowsift.store.paging import Window
from flowsift.store.tables import Review, now

ROWS = slice(600)
SEARCHES = [
    ("192.0.2.0/24", None, None),
    ("192.0.2.9", None, None),
    ("198.51.100.0/28", None, "benign"),
    ("192.0.2.0/24", 443, None),
    (None, 22, "scan"),
]


@pytest.fixture
def filled(store, traffic):
    """Each flow has an imported label, and is also waiting for review."""
    some, truth = traffic[0].take(ROWS), traffic[1].take(ROWS)
    for name in ("other", "edge"):
        model, _ = models.ensure(store, name, some.schema, "default", "ops")
        imports.import_flows(store, name, some, truth, False, "ops")
    with store.write() as db:
        for flow_id, name in zip(flows.add(db, model, some), truth.tolist(), strict=True):
            hint = {"classes": [classes.named(db, model, name).id], "probabilities": [1]}
            db.add(
                Review(
                    model_id=model.id, flow_id=flow_id, reason="novel", priority=1, suggestion=hint
                )
            )
    return model


@given(st.ip_addresses(), st.ip_addresses(), st.integers(0, 32), st.booleans())
def test_a_range_of_keys_holds_exactly_the_networks_addresses(address, other, prefix, own):
    network = ip_network(f"{address if own else other}/{prefix}", strict=False)
    first, last = address_range(str(network))
    assert (first <= address_key(str(address)) <= last) == (address in network)


def test_index_and_scan_both_find_exactly_the_matching_flows(store, filled, traffic, monkeypatch):
    names = ("src_ip", "dst_ip", "src_port", "dst_port", "time")
    columns = [traffic[0].take(ROWS).column(name).tolist() for name in names]
    for address, port, label in SEARCHES:
        network = ip_network(address or "0.0.0.0/0")
        expected = [
            time
            for *ends, source_port, destination_port, time, name in zip(
                *columns, traffic[1].tolist(), strict=False
            )
            if any(ip_network(end).subnet_of(network) for end in ends)
            and (port is None or str(port) in (source_port, destination_port))
            and label in (None, name)
        ][::-1]
        assert expected
        for few in (0, 5_000):
            monkeypatch.setattr(search, "FEW", few)
            with store.read() as db:
                wanted = search.Filter(address, port, label and classes.named(db, filled, label).id)
                for page in (
                    search.find_labels(db, filled, wanted, False, Window(limit=1_000)),
                    search.find_reviews(
                        db, filled, wanted, "waiting", ["audit"], Window(limit=1_000)
                    ),
                ):
                    assert [row.flow.context["time"] for row in page.rows] == expected


def test_running_counts_equal_a_recount_after_any_change(store, filled):
    rng = np.random.default_rng(0)
    for step in range(30):
        with store.write() as db:
            known = classes.every(db, filled)
            for label_id in rng.choice(labels.read(db, filled).ids, 3, replace=False).tolist():
                chosen = rng.choice([None, *(row.id for row in known)])
                labels.correct(db, labels.get(db, filled, label_id), chosen, f"analyst {step % 3}")
            if step % 10 == 4:
                classes.merge(db, filled, known[-1], known[0], "ops")
            if step % 10 == 9:
                labels.revoke(db, filled, "analyst 1", "ops")
        if step % 2:
            with store.read() as db:
                recount = Counter((key, False) for key in labels.read(db, filled).classes.tolist())
                assert labels.class_counts(db, filled) == recount
                assert len(Atlas.read(db, filled).classes) == recount.total()


def test_groups_hosts_and_work_are_found_on_both_databases(store, filled):
    with store.write() as db:
        wanted = search.Filter(port=123)
        review = search.find_reviews(db, filled, wanted, "waiting", [], Window()).rows[0]
        group = search.group_of(db, review, "first", ["audit"])
        assert {row.flow.destination_port for row in group} == {123}
        assert review.flow.fingerprint in {
            row.flow.fingerprint for row in search.labelled_alike(db, review.flow, 5)
        }
        assert {row.source for row in search.of_host(db, review.flow, 5)} == {review.flow.source}
        for analyst in ("first", "second"):
            labels.answer(db, review, review.suggested, analyst, "")
        work = workload.by_analyst(db, filled, now() - timedelta(days=1))["first"]
        assert work.beside_model == work.beside_others == [(review.suggested, review.suggested)]
        assert workload.waiting_by_reason(db, filled) == {"novel": 599}
