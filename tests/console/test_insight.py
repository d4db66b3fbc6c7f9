import numpy as np
import pytest

from flowsift.client.alerts import AlertClient
from flowsift.flows.errors import BadInput, Conflict
from flowsift.flows.records import from_records
from flowsift.gateway.evidence.influence import effects


def test_effects_of_a_sum_are_its_terms_and_an_interaction_is_shared():
    flow = from_records([{"a": 3, "b": 1, "c": 1, "idle": 9, "kind": "x"}])
    contrasts = from_records([{"a": 1, "b": 0, "c": 0, "idle": 0, "kind": "y"}] * 400)

    def score(made):
        a, b, c, _ = made.numbers.T
        return 2 * a + b * c - made.categories[0].map("x".__eq__, False, float)

    found = effects(score, flow, contrasts, np.random.default_rng(0))
    assert found == pytest.approx([4, 0.5, 0.5, 0, -1], abs=0.06)
    assert found.sum() == pytest.approx(4)


def test_evidence_has_influences_votes_neighbours_and_the_host(deployment, trained):
    gateway = deployment.gateway
    review = next(each for each in gateway.reviews(trained) if each.suggestion)
    evidence = gateway.evidence(trained, review.id)
    sizes = [abs(each.effect) for each in evidence.influences]
    assert sizes == sorted(sizes, reverse=True)
    assert sum(each.effect for each in evidence.influences) > 0
    assert evidence.influences[0].usual[0].label == review.suggestion.label
    assert {vote.member for vote in evidence.votes} == set(next(gateway.versions(trained)).members)
    assert len(evidence.similar) == 5
    host = review.flow.endpoints.source
    assert {each.flow.endpoints.source for each in evidence.host} == {host}


def test_a_new_label_is_at_once_the_most_similar_flow(deployment, asked, teach, traffic):
    gateway = deployment.gateway
    teach(gateway, asked, slice(100, 400))
    AlertClient(gateway, asked).request_reviews(traffic[0].take([30, 30]))
    one, twin = gateway.lease(asked, 2)
    assert gateway.evidence(asked, twin.id).similar[0].distance > 0
    label = gateway.label(asked, one.id, "scan")
    nearest = gateway.evidence(asked, twin.id).similar[0]
    assert (nearest.flow.id, nearest.label, nearest.distance) == (one.flow.id, "scan", 0)
    gateway.withdraw(asked, label.id)
    assert gateway.evidence(asked, twin.id).similar[0].distance > 0


def test_nothing_gives_away_the_suggestion_of_an_audit(deployment, trained):
    gateway = deployment.gateway
    audit = next(gateway.reviews(trained, reason="audit"))
    evidence = gateway.evidence(trained, audit.id)
    assert (audit.suggestion, evidence.influences, evidence.votes, evidence.similar) == (
        None,
        [],
        [],
        [],
    )
    for each in gateway.model(trained).classes:
        found = list(gateway.reviews(trained, label=each.name))
        assert all(review.suggestion.label == each.name for review in found)


def test_a_malformed_range_is_named(deployment, asked):
    with pytest.raises(BadInput, match=r'"10\.0\.0\.0/99" is no address range'):
        list(deployment.gateway.labels(asked, address="10.0.0.0/99"))


def test_a_review_cannot_be_taken_from_its_holder(asked, analyst):
    (review,) = analyst("holder").lease(asked)
    with pytest.raises(Conflict, match='"holder" is working on'):
        analyst("other").hold(asked, review.id)


def test_counts_and_the_analysts_figures_follow_the_log(deployment, asked, analyst):
    gateway, one, other = deployment.gateway, analyst("one"), analyst("other")
    ids = [review.id for review in gateway.reviews(asked)]
    given = {key: one.label(asked, key, "scan") for key in ids[:5]}
    assert gateway.model_status(asked).labels == 5
    one.undo(asked, ids[:1])
    one.label(asked, ids[1], "benign")
    other.label(asked, ids[2], "scan")
    other.correct(asked, given[ids[3]].id, "benign")
    assert gateway.model_status(asked).labels == len(list(gateway.labels(asked))) == 5
    recon, scan = gateway.add_class(asked, "recon"), gateway.add_class(asked, "scan")
    one.merge_class(asked, scan.id, recon.id)
    assert gateway.model_status(asked).labels == 5
    overview = gateway.overview(asked)
    work = {e.name: (e.answers, e.with_others.hits, e.with_others.of) for e in overview.analysts}
    assert work == {"one": (4, 1, 2), "other": (2, 1, 1)}
    assert (overview.queue.waiting, overview.queue.answered) == (8, 6)


def test_progress_agrees_with_the_gates_evidence(deployment, trained):
    (step,) = deployment.gateway.overview(trained).progress
    scores = next(deployment.gateway.versions(trained)).evidence["reference"]["candidate"]
    assert {name: each.hits / each.of for name, each in step.recall.items()} == scores[
        "class_recall"
    ]
    assert 0 < step.alert_precision.hits <= step.alert_precision.of
