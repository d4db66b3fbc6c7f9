from concurrent.futures import ThreadPoolExecutor

import pytest

from flowsift.client.resources import Review
from flowsift.flows.errors import BadInput, Conflict, Forbidden


def test_analysts_at_once_never_get_the_same_review(deployment, queued, analyst):
    clients = [analyst(f"analyst-{n}") for n in range(6)]
    with ThreadPoolExecutor(6) as threads:
        leases = list(threads.map(lambda client: client.lease(queued, 7), clients))
    leased = sorted(review.id for lease in leases for review in lease)
    assert leased == sorted(review.id for review in deployment.gateway.reviews(queued))


def test_pages_cover_the_queue_once_most_useful_first(deployment, queued):
    whole = list(deployment.gateway.reviews(queued))
    assert list(deployment.gateway.pages(Review, f"/models/{queued}/reviews", limit=3)) == whole
    priorities = [review.priority for review in whole]
    assert priorities == sorted(priorities, reverse=True)
    assert "src_ip" in whole[0].flow.context


def test_an_ended_lease_frees_the_review_and_loses_no_label(queued, analyst, until):
    slow, quick = analyst("slow"), analyst("quick")
    (review,) = slow.lease(queued, seconds=0.2)
    until(lambda: next(quick.reviews(queued)).leased_by is None)
    assert quick.lease(queued)[0].id == review.id
    quick.label(queued, review.id, "scan")
    slow.label(queued, review.id, "benign")
    answers = {(label.analyst, label.label) for label in slow.labels(queued)}
    assert answers == {("quick", "scan"), ("slow", "benign")}


def test_a_skipped_review_goes_to_others_only(queued, analyst):
    unsure, other = analyst("unsure"), analyst("other")
    (review,) = unsure.lease(queued)
    unsure.skip(queued, review.id)
    assert unsure.lease(queued)[0].id != review.id
    assert other.lease(queued)[0].id == review.id


def test_labelling_is_idempotent_and_a_bulk_is_all_or_nothing(deployment, queued):
    gateway = deployment.gateway
    first, second, third = (review.id for review in gateway.lease(queued, 3))
    assert gateway.label(queued, first, "scan") == gateway.label(queued, first, " SCAN ")
    with pytest.raises(BadInput, match='no class "scna"'):
        gateway.label_many(queued, {second: "scan", third: "scna"})
    assert gateway.model_status(queued).labels == 1
    answers = {first: "scan", second: "scan", third: "benign"}
    assert gateway.label_many(queued, answers) == gateway.label_many(queued, answers)
    assert gateway.model_status(queued).labels == 3


def test_a_correction_is_a_new_entry_and_undo_reopens_the_review(deployment, queued):
    gateway = deployment.gateway
    (review,) = gateway.lease(queued)
    wrong = gateway.label(queued, review.id, "scan")
    right = gateway.correct(queued, wrong.id, "benign", "a health check")
    assert gateway.correct(queued, wrong.id, "benign", "a health check") == right
    with pytest.raises(Conflict, match="already replaced"):
        gateway.correct(queued, wrong.id, "scan")
    assert list(gateway.labels(queued)) == [right]
    gateway.withdraw(queued, right.id)
    assert [entry.label for entry in gateway.labels(queued, history=True)] == [
        None,
        "benign",
        "scan",
    ]
    assert gateway.lease(queued)[0].id == review.id


def test_revoking_an_analyst_undoes_their_corrections_too(deployment, queued, analyst):
    careful, careless = analyst("careful"), analyst("careless")
    first, second = careful.lease(queued, 2)
    careless.correct(queued, careful.label(queued, first.id, "scan").id, "benign")
    careless.label(queued, second.id, "benign")
    with pytest.raises(Forbidden):
        careful.revoke_analyst(queued, "careless")
    assert deployment.gateway.revoke_analyst(queued, "careless").labels == 2
    assert [(label.analyst, label.label) for label in careful.labels(queued)] == [
        ("careful", "scan")
    ]


def test_a_time_budget_stops_handing_out_reviews(deployment, queued):
    gateway = deployment.gateway
    always = {"work_start": 0, "work_end": 24, "work_days": "mon,tue,wed,thu,fri,sat,sun"}
    gateway.configure(queued, always | {"labels_per_hour": 3})
    leased = gateway.lease(queued, 10)
    gateway.label(queued, leased[0].id, "scan")
    assert (len(leased), gateway.lease(queued)) == (3, [])


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "detail"),
    [
        ("GET", "/models/absent/reviews", None, 404, 'no model "absent"'),
        ("GET", "/models/shared/reviews/999999", None, 404, "no review 999999"),
        ("GET", "/models/shared/reviews?after=x", None, 422, "`after` must be"),
        ("POST", "/models/shared/leases", {"count": 0}, 422, "count"),
        ("PATCH", "/models/shared/settings", {"set": {"treshold": 1}}, 422, '"threshold"'),
        ("PATCH", "/models/shared/settings", {"set": {"gate": False}}, 422, "`replay`"),
        ("PATCH", "/models/shared/settings", {"set": {"strategy": "os:abort"}}, 422, "`replay`"),
        ("POST", "/models", {"name": "a/b", "features": {"a": "number"}}, 422, "cannot name"),
        ("GET", "/absent", None, 404, "Not Found"),
    ],
)
def test_errors_are_rfc_9457_problems(http, champion, method, path, body, status, detail):
    response = http.request(method, path, json=body)
    assert response.headers["content-type"] == "application/problem+json"
    assert response.status_code == response.json()["status"] == status
    assert detail in response.json()["detail"]


def test_openapi_has_examples_and_documents_problems(deployment, http):
    document = http.get(f"{deployment.gateway.url}/openapi.json").json()
    assert document["components"]["schemas"]["Answer"]["properties"]["label"]["examples"]
    labelling = document["paths"]["/api/v1/models/{model}/reviews/{review_id}/label"]["put"]
    assert "application/problem+json" in labelling["responses"]["4XX"]["content"]
