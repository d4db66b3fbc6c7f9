import json
from dataclasses import replace

import numpy as np
import pytest

from flowsift.client.alerts import AlertClient
from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput
from flowsift.flows.records import context_records, feature_records
from flowsift.flows.text import TextColumn


@pytest.fixture(scope="module")
def kind(traffic):
    """`kind(name, count)` gives flows of one class that no model here trains on."""
    flows, names = traffic[0], np.array(traffic[1].tolist())
    return lambda name, count: flows.take(np.flatnonzero(names == name)[-count:])


def between(flows, source, destination="198.51.100.1"):
    same = {"src_ip": source, "dst_ip": destination, "time": "2027-01-01T01:00:00Z"}
    context = {name: TextColumn.of([text] * len(flows)) for name, text in same.items()}
    return replace(flows, context={**flows.context, **context})


def write(file, flows):
    rows = zip(feature_records(flows), context_records(flows), strict=True)
    file.write_text("".join(json.dumps(features | context) + "\n" for features, context in rows))
    return file


@pytest.fixture
def alerting(deployment, model, teach, until, kind):
    """A champion that names its benign class, and the client for its alerts."""
    gateway = deployment.gateway
    teach(gateway, model, slice(1_500), alert_delay=0)
    gateway.change_class(model, gateway.add_class(model, "benign").id, benign=True)
    assert gateway.train(model).champion
    assert gateway.await_serving(model, 1)
    return AlertClient(gateway, model)


def test_probe_prints_a_flood_as_one_ecs_event_whose_example_can_be_marked(
    deployment, model, alerting, kind, tmp_path
):
    flows = FlowBatch.concat([between(kind("scan", 300), "192.0.2.9"), kind("benign", 50)])
    printed = deployment.run("probe", write(tmp_path / "f.jsonl", flows), "-m", model, "--alerts")
    (event,) = map(json.loads, printed.stdout.splitlines())
    assert (event["event"]["kind"], event["rule"]["name"]) == ("alert", "scan")
    assert (event["source"]["ip"], event["@timestamp"]) == (
        "192.0.2.9",
        "2027-01-01T01:00:00+00:00",
    )
    assert event["network"]["community_id"].startswith("1:")
    assert 250 < event["flowsift"]["flows"] <= 300

    (group,) = alerting.groups()
    assert event["event"]["url"] == f"{deployment.gateway.url}/#/{model}/alerts?id={group.id}"
    assert (group.marked, group.flow.features["protocol"]) == (None, "tcp")
    assert [alerting.mark(group.id, true).marked for true in (True, False, False)] == [
        True,
        False,
        False,
    ]
    (label,) = deployment.gateway.labels(model, reason="alert")
    assert (label.label, label.flow.features) == ("benign", group.flow.features)
    with pytest.raises(BadInput, match="cannot be true"):
        alerting.mark(group.id, True, "benign")


def test_the_surest_groups_fill_the_budget_and_the_overflow_is_counted(
    deployment, model, alerting, kind, until, tmp_path
):
    gateway, scans = deployment.gateway, kind("scan", 1_500)
    gateway.configure(model, {"alert_budget": 10, "threshold": 0.25})
    until(lambda: deployment.inference.get_model(model).threshold == 0.25)
    hosts = TextColumn.of(f"2001:db8::{n:x}" for n in range(len(scans)))
    scans = replace(scans, context={**scans.context, "src_ip": hosts})
    raised = deployment.inference.predict(model, scans).alert.sum()
    out = tmp_path / "alerts.json"
    for _ in range(2):
        deployment.run("alerts", "-m", model, "--out", out, "--rotate-mb", 0.004)
    events = [
        json.loads(line) for f in tmp_path.glob("alerts*") for line in f.read_text().splitlines()
    ]
    assert (tmp_path / "alerts.json.1").exists()
    assert sorted(e["event"]["sequence"] for e in events if "rule" in e) == list(range(1, 11))
    assert {e["flowsift"]["groups"] for e in events if "rule" not in e} == {raised - 10}
    least = min(group.confidence for group in alerting.groups())
    assert least >= max(group.confidence for group in alerting.groups(state="overflow"))
    gateway.configure(model, {"alert_budget": 11})
    until(lambda: gateway.model_status(model).alerts.threshold > 0.9)
    assert "did not fit" in gateway.model_status(model).problems[0]


def test_a_suppression_silences_its_range_until_lifted(deployment, model, alerting, kind, until):
    def alerts(source):
        return deployment.inference.predict(model, between(kind("scan", 20), source)).alert.any()

    (rule,) = deployment.json(
        "suppress", "-m", model, "--source", "192.0.2.0/28", "--class", "scan"
    )
    assert (rule["created_by"], rule["expires_at"] > rule["created_at"]) == ("ops", True)
    until(lambda: not alerts("192.0.2.1"))
    assert (alerts("192.0.2.2"), alerts("192.0.2.99")) == (False, True)
    until(lambda: next(alerting.suppressions()).flows)
    alerting.lift(rule["id"])
    until(lambda: alerts("192.0.2.3"))
    with pytest.raises(BadInput, match="needs a source"):
        alerting.suppress(days=1)


def test_a_candidate_that_would_flood_the_budget_is_held(deployment, model, traffic, teach, until):
    gateway, (flows, classes) = deployment.gateway, traffic
    names = np.array(classes.tolist())
    known = np.flatnonzero(np.isin(names, ["benign", "dns tunnel"]))
    # At first scans pass for benign, so finding them turns a tenth of all traffic into alerts.
    teach(gateway, model, known[:300], alert_budget=20)
    gateway.change_class(model, gateway.add_class(model, "benign").id, benign=True)
    teach(gateway, model, slice(10_000, 11_000), holdout=True)
    assert gateway.train(model).champion
    assert gateway.await_serving(model, 1)
    deployment.inference.predict(model, flows.take(slice(12_000, 17_000)))
    until(lambda: (status := gateway.model_status(model)).flows_seen and status.probes)
    teach(gateway, model, slice(2_000, 3_500))
    held = gateway.train(model)
    assert held.outcome == "approved"
    assert "would flood the alert budget of 20" in held.reason


def test_a_sensors_own_alert_heads_the_queue_and_is_no_label(deployment, model, kind, until):
    gateway, flows = deployment.gateway, kind("benign", 3_000)
    flagged = [n % 1_000 == 7 for n in range(len(flows))]
    context = {
        "alerted": TextColumn.of(str(flag).lower() for flag in flagged),
        "signature": TextColumn.of("ET SCAN example" if flag else None for flag in flagged),
    }
    gateway.ensure_model(model, flows.schema)
    deployment.inference.predict(model, replace(flows, context=context))
    (review,) = until(lambda: list(gateway.reviews(model, reason="signature")))
    assert (review.flow.context["signature"], review.priority > 0.9) == ("ET SCAN example", True)
    assert gateway.model_status(model).labels == 0


def test_probe_says_when_a_model_cannot_alert(deployment, champion, kind, tmp_path):
    file = write(tmp_path / "f.jsonl", kind("scan", 3))
    assert (
        "--benign" in deployment.run("probe", file, "-m", champion, "--alerts", check=False).stderr
    )
