"""How the services and the models are doing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta

from fastapi import APIRouter
from sqlalchemy.orm import Session

from flowsift.client.status import AlertStatus, ModelStatus, ProbeStatus, ServiceStatus, Status
from flowsift.gateway.deps import Analyst, Services
from flowsift.learning.stalls import stalls
from flowsift.store import alerts, classes, heartbeats, labels, models, reviews, traffic, versions
from flowsift.store.tables import Json, Model, now

router = APIRouter(tags=["status"])
SILENT = timedelta(minutes=10)


@router.get("/status")
def status(services: Services, caller: Analyst) -> Status:
    """`ready` is true only when every service is."""
    registry = services.registry
    outage = [] if registry.is_ready() else [f"MLflow at {registry.url} does not answer"]
    with services.store.read() as db:
        beats = {name: heartbeats.alive(db, name) for name in ("inference", "gateway", "trainer")}
        visible = [model for model in models.every(db) if caller.reaches(model.name)]
        described = [_model(db, model, beats["inference"]) for model in visible]
    states = {name: _service(replicas) for name, replicas in beats.items()}
    states["registry"] = ServiceStatus(ready=not outage, replicas=1, problems=outage)
    ready = all(state.ready for state in states.values())
    return Status(ready=ready, services=states, models=described, mlflow=registry.url)


@router.get("/models/{model}/status")
def model_status(model: str, services: Services, _: Analyst) -> ModelStatus:
    with services.store.read() as db:
        return _model(db, models.get(db, model), heartbeats.alive(db, "inference"))


def _service(replicas: Sequence[Json]) -> ServiceStatus:
    problems = {problem for beat in replicas for problem in beat.get("problems", ())}
    return ServiceStatus(
        ready=any(beat["ready"] for beat in replicas),
        replicas=len(replicas),
        problems=sorted(problems) if replicas else [heartbeats.why_silent()],
    )


def _model(db: Session, model: Model, inference: Sequence[Json]) -> ModelStatus:
    champion, challenger = versions.champion(db, model), versions.challenger(db, model)
    problems = {model.problem, *(beat["models"].get(model.name) for beat in inference)}
    if champion:
        through = versions.get(db, model, champion).labels_through
        if gone := labels.withdrawn_since(db, model, through):
            problems.add(f"the champion was trained on {gone:,} labels since withdrawn or revoked")
    problems.update(stalls(now(), model.paused_at, versions.starved_since(db, model)))
    if challenger and challenger.outcome == "approved":
        problems.add(f"version {challenger.version} won, and waits for `flowsift promote`")
    problems.update(_drift(model.health.get("drift")))
    if (alerting := _alerts(db, model, champion)) and alerting.overflow_groups:
        problems.add(f"{alerting.overflow_groups:,} alert groups did not fit the day's budget")
    (rate, by_id), names = traffic.last_hour(db, model), classes.current_names(db, model)
    mix = sum((Counter({names[key]: count}) for key, count in by_id.items()), Counter[str]())
    training, reference = labels.counts(db, model)
    return ModelStatus(
        name=model.name,
        champion=champion,
        challenger=challenger.version if challenger else None,
        serving=[beat["serving"].get(model.name, 0) for beat in inference],
        paused=model.paused,
        queue=reviews.count_waiting(db, model),
        labels=training,
        reference=reference,
        flows_seen=model.flows_seen,
        shortlist_dropped=model.shortlist_dropped,
        flows_per_second=rate,
        class_mix=mix,
        probes=[
            ProbeStatus.model_validate({**vars(p), "silent": now() - p.seen_at > SILENT})
            for p in traffic.probes(db, model)
        ],
        alerts=alerting,
        health=model.health,
        problems=sorted(filter(None, problems)),
    )


def _drift(drift: Json | None) -> Iterator[str]:
    if drift and (count := drift["drifted_features"]):
        names = [feature["name"] for feature in drift["features"][: min(count, 3)]]
        yield f"features that have drifted: {count}, most of all {', '.join(names)}"
    if drift and (doubt := drift["uncertainty"])["drifted"]:
        yield f"unsure verdicts have gone from {doubt['before']:.1%} to {doubt['now']:.1%}"


def _alerts(db: Session, model: Model, champion: int | None) -> AlertStatus | None:
    if not any(row.benign for row in classes.every(db, model)):
        return None
    settings, (groups, flows) = models.settings_of(model), alerts.overflow(db, model)
    fitted = alerts.thresholds(db)[model.id].get(champion or 0, 0)
    return AlertStatus(
        budget=settings.alert_budget,
        threshold=max(settings.alert_threshold, fitted),
        sent=len(alerts.confidences(db, model, *alerts.decided_today("sent"))),
        overflow_groups=groups,
        overflow_flows=flows,
    )
