from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowsift.alerts import budget
from flowsift.alerts.columns import Columns
from flowsift.alerts.community import community_ids
from flowsift.alerts.rules import Rule, suppressed_by
from flowsift.alerts.watch import MAX_GROUPS, Policy, Sender, Watch
from flowsift.flows.records import from_records


def batch(contexts, exporter=""):
    return from_records([{"n": n} for n in range(len(contexts))], contexts, exporter=exporter)


def watched(rows, cut=None):
    """Rows are (source, second, probability of the one attack class)."""
    flows = batch([{"src_ip": source, "dst_ip": "b", "ts": second} for source, second, _ in rows])
    attack = np.array([sure for *_, sure in rows], np.float32)
    probabilities, labels = np.column_stack([1 - attack, attack]), (attack > 0.5).astype(np.int32)
    policy = Policy(1, np.array([7, 8]), np.array([False, True]), 0.75, 0.75, 60, ())
    watch = Watch()
    for start in range(0, len(rows), cut or len(rows)):
        part = slice(start, start + (cut or len(rows)))
        watch.alert(flows.take(part), probabilities[part], labels[part], policy, Sender())
    return watch.drain()


flow = st.tuples(st.sampled_from("xyz"), st.integers(0, 200), st.sampled_from([0, 0.625, 0.875, 1]))


@given(st.lists(flow, min_size=1, max_size=40), st.integers(1, 40))
def test_groups_match_a_plain_count_whatever_the_batch_size(rows, cut):
    groups = watched(rows, cut).groups
    alerts = [row for row in rows if row[2] >= 0.75]
    expected = Counter((source, second // 60 * 60) for source, second, _ in alerts)
    assert {(key.source, key.window): group.count for key, group in groups.items()} == expected
    for key, group in groups.items():
        own = [row for row in alerts if (row[0], row[1] // 60 * 60) == (key.source, key.window)]
        assert (group.first, group.last) == (min(r[1] for r in own), max(r[1] for r in own))
        assert group.confidence == max(row[2] for row in own)
        assert group.examples.context["src_ip"].tolist()[group.row] == key.source


def test_a_scan_is_bounded_keeps_the_surest_and_loses_no_count():
    rows = [(f"host{n}", 0, 1 if n == 4_000 else 0.875) for n in range(5_000)]
    seen = watched(rows, 700)
    assert len(seen.groups) <= 2 * MAX_GROUPS
    assert len(seen.groups) + seen.overflow_groups == 5_000
    assert sum(group.count for group in seen.groups.values()) + seen.overflow_flows == 5_000
    assert "host4000" in {key.source for key in seen.groups}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"source": "192.0.2.0/25"}, [1, 0, 0, 0]),
        ({"source": "2001:DB8::/32"}, [0, 0, 1, 0]),
        ({"destination": "198.51.100.1", "port": 443}, [0, 1, 0, 0]),
        ({"class_id": 5, "port": 22}, [1, 0, 0, 0]),
        ({"source": "0.0.0.0/0", "expires": 99}, [0, 0, 0, 0]),
    ],
)
def test_a_suppression_needs_every_condition_and_expires(rule, expected):
    ends = [("192.0.2.9", 22), ("192.0.2.200", 443), ("2001:db8::1", 22), (None, None)]
    flows = batch([{"src_ip": s, "dst_ip": "198.51.100.1", "dst_port": p} for s, p in ends])
    unset = dict.fromkeys(["source", "destination", "port", "class_id"]) | {"expires": 101}
    found = suppressed_by([Rule(1, **unset | rule)], Columns(flows), np.array([5, 5, 6, 6]), 100)
    assert found.tolist() == expected


def test_times_are_read_as_sensors_write_them():
    texts = ["86400.5", "1970-01-02T02:00:00.5+0200", "1970-01-02 00:00:00.5", "7/7/2017", None]
    seconds = Columns(batch([{"ts": text} for text in texts])).seconds
    np.testing.assert_array_equal(seconds, [86_400.5] * 3 + [np.nan] * 2)


# From the baseline of the Community ID specification, by Corelight.
@pytest.mark.parametrize(
    ("exporter", "values", "expected"),
    [
        ("", "tcp 128.232.110.120 66.35.250.204 34855 80", "1:LQU9qZlK+B5F3KDmev6m5PMibrg="),
        ("", "6 66.35.250.204 128.232.110.120 80 34855", "1:LQU9qZlK+B5F3KDmev6m5PMibrg="),
        ("", "UDP 192.168.1.52 8.8.8.8 54585 53", "1:d/FP5EW3wiY1vCndhwleRRKHowQ="),
        ("", "sctp 192.168.170.8 192.168.170.56 7 7", "1:MP2EtRCAUIZvTw6MxJHLV7N7JDs="),
        ("", "46 10.1.12.1 10.1.12.2 0 0", "1:KHlLkgoJW7ifUTyTSgyVfkFHzKw="),
        ("zeek", "icmp 192.168.0.1 192.168.0.89 0 8", "1:X0snYXpgwiv9TZtqg64sgzUn6Dk="),
        ("nfdump", "ICMP 192.168.0.89 192.168.0.1 0 2048", "1:X0snYXpgwiv9TZtqg64sgzUn6Dk="),
        ("suricata", "ICMP 10.0.0.1 10.0.0.2 - - 11 0", "1:YHxtAirCG//0OzkcVAukqKQN9xM="),
        ("zeek", "icmp fe80::200:86ff:fe05:80da ff02::2 133 134", "1:hO+sN4H+MG5MY/8hIrXPqc4ZQz0="),
        ("", "tcp laptop 8.8.8.8 1 2", None),
        ("", "tcp 10.0.0.1 10.0.0.2 - 80", None),
    ],
)
def test_community_ids_agree_with_the_specification(exporter, values, expected):
    names = ["proto", "src_ip", "dst_ip", "src_port", "dst_port", "icmp_type", "icmp_code"]
    flows = batch([dict(zip(names, values.split(), strict=False))], exporter)
    assert community_ids(Columns(flows)) == [expected]


@given(st.lists(st.lists(st.floats(0, 1), max_size=12), max_size=8), st.integers(1, 20))
def test_the_budget_is_never_passed_and_no_less_sure_group_jumps_the_queue(arrivals, allowed):
    sent = []
    for sure in map(np.array, arrivals):
        admitted = budget.admit(sure.tolist(), sent, allowed)
        assert sure[admitted].min(initial=1) >= sure[~admitted].max(initial=0)
        sent += sure[admitted].tolist()
    assert min(allowed // 2, sum(map(len, arrivals))) <= len(sent) <= allowed


def test_a_dull_morning_leaves_room_for_a_sure_evening():
    sent = []
    for sure in np.random.default_rng(0).uniform(0.9, 0.95, 150):
        sent += [sure] * int(budget.admit([sure], sent, 100)[0])
    assert budget.admit([0.99], sent, 100)[0]


def test_the_threshold_is_where_the_days_groups_use_up_the_budget():
    assert budget.fit_threshold([0.91, 0.99, 0.95], [50, 2, 2], 3) == 0.95
    assert budget.fit_threshold([0.91, 0.99, 0.95], [50, 2, 2], 54) == 0
    assert budget.groups_behind(["a", "b", "b"], [30, 30, 30]).tolist() == [30, 0.5, 0.5]
