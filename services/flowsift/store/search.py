"""Finding labels, reviews and flows by address, port, class, reason and analyst."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, false, func, or_, select, union_all
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from flowsift.store import endpoints, labels, reviews
from flowsift.store.paging import Paged, Window, newest_first, unindexed
from flowsift.store.tables import Flow, Label, Model, Review

FEW = 5_000
"""Up to so many flows are fetched by index and sorted. More are met soon enough by scanning."""
MAX_GROUP = 1_000


@dataclass(frozen=True)
class Filter:
    """An address or a port matches either end of a flow."""

    address: str | None = None
    port: int | None = None
    class_id: int | None = None
    reason: str | None = None
    analyst: str | None = None


def find_labels(
    db: Session, model: Model, wanted: Filter, history: bool, window: Window
) -> Paged[Label]:
    """Newest first."""
    where = _narrowed(db, model, wanted, Label.model_id, Label.flow_id)
    where += [] if history else [Label.replaced_by.is_(None), unindexed(Label.class_id) > 0]
    where += [Label.class_id == wanted.class_id] if wanted.class_id else []
    where += [Label.reason == wanted.reason] if wanted.reason else []
    where += [Label.analyst == wanted.analyst] if wanted.analyst else []
    return newest_first(db, select(Label).where(*where), Label.id, window)


def find_reviews(
    db: Session, model: Model, wanted: Filter, state: str, blind: Collection[str], window: Window
) -> Paged[Review]:
    """Most useful first. The class is the suggested one, and the analyst holds the lease."""
    where = _narrowed(db, model, wanted, Review.model_id, Review.flow_id)
    where += [Review.reason == wanted.reason] if wanted.reason else []
    if wanted.class_id:
        where += [Review.suggested == wanted.class_id, Review.reason.not_in(blind)]
    if wanted.analyst:
        held = select(Review.id).where(*reviews.leased(model), Review.leased_by == wanted.analyst)
        where += [Review.id.in_(db.scalars(held).all())]
    return reviews.listed(db, window, Review.state == state, *where)


def group_of(db: Session, review: Review, analyst: str, blind: Collection[str]) -> Sequence[Review]:
    """The other waiting reviews of flows much like this one that the analyst may answer."""
    alike = select(Flow.id).where(*_alike(review.flow)).order_by(Flow.id.desc()).limit(FEW)
    query = select(Review).where(Review.flow_id.in_(alike.correlate(None)), Review.id != review.id)
    query = query.where(Review.state == "waiting", Review.reason.not_in(blind))
    query = query.where(or_(reviews.free(), Review.leased_by == analyst))
    return db.scalars(query.order_by(unindexed(Review.id).desc()).limit(MAX_GROUP - 1)).all()


def labelled_alike(db: Session, flow: Flow, limit: int) -> Sequence[Label]:
    """Labels of flows with the same features, and of the newest flows much like this one."""
    same = (Flow.model_id == flow.model_id, Flow.fingerprint == flow.fingerprint)
    ids = [
        *db.scalars(select(Flow.id).where(*same).limit(limit)),
        *db.scalars(select(Flow.id).where(*_alike(flow)).order_by(Flow.id.desc()).limit(limit)),
    ]
    return labels_of(db, ids)


def labels_of(db: Session, flow_ids: Sequence[int]) -> Sequence[Label]:
    """Those in force, less pseudo-labels, oldest first."""
    standing = (Label.replaced_by.is_(None), Label.class_id.is_not(None))
    query = select(Label).where(Label.flow_id.in_(flow_ids), *standing)
    return sorted(db.scalars(query.where(Label.reason != labels.PSEUDO)), key=lambda row: row.id)


def of_host(db: Session, flow: Flow, limit: int) -> list[Flow]:
    """The newest other flows from or to this flow's source."""
    if flow.source is None:
        return []
    others = select(Flow).where(Flow.model_id == flow.model_id).order_by(Flow.id.desc())
    found = {
        row.id: row
        for end in (Flow.source, Flow.destination)
        for row in db.scalars(others.where(end == flow.source).limit(limit + 1))
        if row.id != flow.id
    }
    return [found[key] for key in sorted(found, reverse=True)[:limit]]


def _alike(flow: Flow) -> tuple[ColumnElement[bool], ...]:
    return Flow.model_id == flow.model_id, Flow.likeness == flow.likeness


def _narrowed(
    db: Session,
    model: Model,
    wanted: Filter,
    model_id: InstrumentedAttribute[int],
    flow_id: InstrumentedAttribute[int],
) -> list[ColumnElement[bool]]:
    """Conditions that keep the model's rows whose flow has the address and the port."""
    flow, tests = aliased(Flow), list[list[ColumnElement[bool]]]()
    if wanted.address:
        first, last = endpoints.address_range(wanted.address)
        tests.append([end.between(first, last) for end in (flow.source, flow.destination)])
    if wanted.port is not None:
        tests.append([end == wanted.port for end in (flow.source_port, flow.destination_port)])
    if not tests:
        return [model_id == model.id]
    matches = select(flow.id).where(flow.id == flow_id, *(or_(*ends) for ends in tests)).exists()
    # Filters that each match many flows may together match none, and a scan would not stop.
    few = FEW * (10 if sum(value is not None for value in vars(wanted).values()) > 1 else 1)
    for ends in tests:
        found = union_all(*(select(flow.id).where(flow.model_id == model.id, end) for end in ends))
        count = db.scalars(select(func.count()).select_from(found.limit(few).subquery())).one()
        if count < few:
            return [flow_id.in_(found), matches] if count else [false()]
    return [model_id == model.id, matches]
