from dataclasses import replace

import numpy as np
import pytest

from flowsift.flows.errors import Conflict
from flowsift.flows.text import TextColumn


@pytest.fixture
def send(deployment, traffic, until):
    """`send(model, rows)` returns once those flows have been turned into reviews."""

    def send(model, rows):
        flows = traffic[0].take(rows)
        before = deployment.gateway.model_status(model).flows_seen
        deployment.inference.predict(model, replace(flows, ids=flows.context["time"]))
        until(lambda: deployment.gateway.model_status(model).flows_seen >= before + len(flows))

    return send


def test_from_no_labels_to_a_champion_by_scheduled_rounds_and_a_duel(
    deployment, model, traffic, send, answer, until
):
    gateway, asked = deployment.gateway, []
    gateway.ensure_model(model, traffic[0].schema)
    gateway.configure(model, {"batch_seconds": 0.2, "round_seconds": 0})
    send(model, slice(3_000))
    until(lambda: asked.extend(answer(model)) or gateway.model_status(model).champion)
    duels = [review for review in asked if review.reason == "duel"]
    assert duels
    assert all(review.suggestion is None for review in duels)
    first = [version for version in gateway.versions(model) if version.outcome == "promoted"][-1]
    assert first.evidence["duel"]["wins"] > first.evidence["duel"]["losses"]
    gateway.configure(model, {"round_labels": 10**9})


def test_one_class_is_no_model_but_one_example_of_a_second_is(deployment, model, teach, traffic):
    names = np.array(traffic[1].tolist())
    teach(deployment.gateway, model, np.flatnonzero(names == "benign")[:30])
    with pytest.raises(Conflict, match="two classes"):
        deployment.gateway.train(model)
    teach(deployment.gateway, model, np.flatnonzero(names == "scan")[:1])
    assert deployment.gateway.train(model).version == 1


def test_heal_votes_its_best_two_and_asks_below_its_threshold(deployment, model, teach, send):
    gateway = deployment.gateway
    teach(gateway, model, slice(1_000, 1_500), holdout=True)
    teach(gateway, model, slice(60))
    gateway.configure(model, preset="heal")
    version = gateway.train(model)
    assert (version.champion, len(version.members)) == (True, 2)
    assert gateway.await_serving(model, 1)
    send(model, slice(2_000, 3_000))
    reviews = list(gateway.reviews(model))
    assert reviews
    assert all(max(review.suggestion.probabilities.values()) <= 0.7 for review in reviews)


def test_self_training_keeps_a_bounded_number_of_marked_pseudo_labels(
    deployment, model, teach, send
):
    gateway = deployment.gateway
    teach(gateway, model, slice(300), self_training=True, pseudo_limit=50)
    gateway.configure(model, preset="dietz")
    assert gateway.train(model).champion
    assert gateway.await_serving(model, 1)
    send(model, slice(2_000, 3_000))
    guesses = list(gateway.labels(model, reason="pseudo"))
    assert len(guesses) == 50
    assert not any(label.holdout for label in guesses)
    assert len(b"".join(gateway.export(model, "jsonl")).splitlines()) == 300


def test_a_flow_sent_again_under_its_id_is_not_reviewed_again(deployment, model, traffic, until):
    gateway, flows = deployment.gateway, traffic[0]
    gateway.ensure_model(model, flows.schema)
    gateway.configure(model, {"batch_flows": 5, "batch_seconds": 10**6})
    ids = TextColumn.of("abcde")
    for sent, rows in ((5, slice(5)), (10, slice(5, 10))):
        deployment.inference.predict(model, replace(flows.take(rows), ids=ids))
        until(lambda sent=sent: gateway.model_status(model).flows_seen == sent)
    assert sorted(review.flow.external_id for review in gateway.reviews(model)) == list("abcde")


def test_the_queue_keeps_its_bound(deployment, model, traffic, send):
    deployment.gateway.ensure_model(model, traffic[0].schema)
    deployment.gateway.configure(model, {"batch_seconds": 0.1, "queue_size": 25})
    for start in (0, 500, 1_000):
        send(model, slice(start, start + 500))
    assert deployment.gateway.model_status(model).queue == 25


def test_status_reports_drift_and_live_figures(
    deployment, model, teach, traffic, send, answer, until
):
    gateway = deployment.gateway
    teach(gateway, model, slice(300), audit_share=0.5)
    assert gateway.await_serving(model, gateway.train(model).version)
    for start in range(1_000, 6_000, 1_000):
        send(model, slice(start, start + 1_000))
        answer(model)
    health = until(lambda: (h := gateway.model_status(model).health).get("drift") and h)
    assert health["drift"]["drifted_features"] == 0
    assert health["live"]["accuracy"]["low"] < health["live"]["accuracy"]["value"]
    flows = traffic[0].take(slice(7_000, 12_000))
    slower = replace(flows, numbers=flows.numbers * np.float32([500, 1, 1, 1, 1, 1]))

    def drifted():
        deployment.inference.predict(model, slower)
        return any("duration" in problem for problem in gateway.model_status(model).problems)

    until(drifted)
    assert "recall of 'benign'" in deployment.run("status").stdout
