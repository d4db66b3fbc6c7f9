"""The analysts' queue."""

from datetime import timedelta
from typing import Literal

from fastapi import APIRouter
from sqlalchemy.orm import Session

from flowsift.client import bodies
from flowsift.client import resources as api
from flowsift.gateway import views
from flowsift.gateway.deps import Analyst, Paging, PathId, Services
from flowsift.gateway.filters import Search
from flowsift.learning.budget import TimeBudget
from flowsift.learning.labels import BLIND
from flowsift.store import classes, labels, models, reviews, search, tables
from flowsift.store.tables import now

router = APIRouter(prefix="/models/{model}", tags=["reviews"])


@router.get("/reviews")
def list_reviews(
    model: str,
    services: Services,
    _: Analyst,
    window: Paging,
    wanted: Search,
    state: Literal["waiting", "done", "expired"] = "waiting",
) -> api.Page[api.Review]:
    """Most useful first. Listing leases nothing.

    `address` (also a CIDR range) and `port` match either end of a flow. `label` is the suggested
    class, and `analyst` holds the lease.
    """
    with services.store.read() as db:
        owner = models.get(db, model)
        page = search.find_reviews(db, owner, wanted.of(db, owner), state, BLIND, window)
        return api.Page(items=views.reviews(db, owner, page.rows), next=page.next)


@router.post("/leases")
def lease_reviews(
    model: str, services: Services, caller: Analyst, body: bodies.Lease | None = None
) -> api.Leased:
    """The most useful reviews that nobody holds. Nobody else gets them until the lease ends."""
    body = body or bodies.Lease.model_validate({})
    with services.store.write() as db:
        owner = models.get(db, model)
        allowed = _allowance(db, owner)
        count = body.count if allowed is None else min(body.count, allowed)
        leased = reviews.lease(db, owner, caller.name, count, body.seconds)
        return api.Leased(items=views.reviews(db, owner, leased), out_of_budget=allowed == 0)


@router.get("/reviews/{review_id}")
def get_review(model: str, review_id: PathId, services: Services, _: Analyst) -> api.Review:
    with services.store.read() as db:
        owner = models.get(db, model)
        return views.reviews(db, owner, [reviews.get(db, owner, review_id)])[0]


@router.put("/reviews/{review_id}/label")
def label_review(
    model: str, review_id: PathId, body: bodies.Answer, services: Services, caller: Analyst
) -> api.Label:
    """Safe to repeat, and needs no lease. Another class from the same analyst is a correction."""
    answer = bodies.ReviewAnswer(review=review_id, label=body.label, note=body.note)
    return label_reviews(model, bodies.Answers(labels=[answer]), services, caller).items[0]


@router.post("/labels")
def label_reviews(
    model: str, body: bodies.Answers, services: Services, caller: Analyst
) -> api.Page[api.Label]:
    """Labels many reviews: all are stored, or none. Safe to repeat."""
    with services.store.write() as db:
        owner = models.get(db, model)
        ids = {name: classes.named(db, owner, name).id for name in {a.label for a in body.labels}}
        stored = [
            labels.answer(db, reviews.get(db, owner, a.review), ids[a.label], caller.name, a.note)
            for a in body.labels
        ]
        return api.Page(items=views.labels(db, owner, stored), next=None)


@router.post("/reviews/{review_id}/skip")
def skip_review(model: str, review_id: PathId, services: Services, caller: Analyst) -> api.Review:
    """For an analyst who is unsure. Others are still offered the review."""
    with services.store.write() as db:
        owner = models.get(db, model)
        review = reviews.get(db, owner, review_id)
        reviews.skip(db, review, caller.name)
        return views.reviews(db, owner, [review])[0]


@router.post("/undo")
def undo_reviews(model: str, body: bodies.Undo, services: Services, caller: Analyst) -> api.Changed:
    """Takes back the caller's labels and skips of these reviews. Safe to repeat."""
    with services.store.write() as db:
        owner = models.get(db, model)
        rows = [reviews.get(db, owner, key) for key in body.reviews]
        return api.Changed(labels=sum(reviews.take_back(db, row, caller.name) for row in rows))


@router.put("/reviews/{review_id}/lease")
def hold_review(
    model: str, review_id: PathId, body: bodies.Hold, services: Services, caller: Analyst
) -> api.Review:
    """Leases this review, or extends the lease. 409 if it is answered, or another holds it."""
    with services.store.write() as db:
        owner = models.get(db, model)
        review = reviews.get(db, owner, review_id)
        reviews.hold(review, caller.name, body.seconds)
        return views.reviews(db, owner, [review])[0]


@router.delete("/reviews/{review_id}/lease")
def release_review(
    model: str, review_id: PathId, services: Services, caller: Analyst
) -> api.Review:
    """Gives a review back before the lease ends."""
    with services.store.write() as db:
        owner = models.get(db, model)
        review = reviews.get(db, owner, review_id)
        reviews.release(review, caller.name)
        return views.reviews(db, owner, [review])[0]


def _allowance(db: Session, owner: tables.Model) -> int | None:
    if (budget := TimeBudget.of(models.settings_of(owner))) is None:
        return None
    answered = labels.answered_since(db, owner, now() - timedelta(days=1))
    return max(0, budget.allowance(now().timestamp(), answered) - reviews.count_leased(db, owner))
