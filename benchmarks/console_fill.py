"""Fills a store with a year's worth of synthetic labels and a long queue, for console.py."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
from sqlalchemy import insert

from flowsift.demo import synthetic
from flowsift.flows.batch import FlowBatch
from flowsift.flows.text import TextColumn
from flowsift.store import classes, flows, labels, models, versions
from flowsift.store.database import Store
from flowsift.store.tables import Label, Review, now

CHUNK = 50_000
ANSWERED_SHARE, DAYS = 0.2, 100
"""A fifth of the labels are five analysts' answers over 100 days. The rest were imported."""
REASONS = ["uncertain"] * 14 + ["novel"] * 3 + ["attack"] * 2 + ["audit"]
HOSTS = [f"10.{host // 250}.{host % 250}.7" for host in range(5_000)]


def varied(base: FlowBatch, rows: np.ndarray, rng: np.random.Generator) -> FlowBatch:
    """No two flows are equal, and a few of the 5,000 hosts send most of them."""
    some = base.take(rows)
    some.numbers[:, :3] *= rng.lognormal(0, 0.2, (len(rows), 3))
    hosts = TextColumn(((rng.zipf(1.3, len(rows)) - 1) % len(HOSTS)).astype(np.int32), HOSTS)
    return replace(some, context={**some.context, "src_ip": hosts})


def fill(store: Store, name: str, label_count: int, review_count: int) -> None:
    (base, truth), rng = synthetic.traffic(1), np.random.default_rng(1)
    answered = int(label_count * ANSWERED_SHARE)
    with store.read() as db:
        model = models.get(db, name)
        ids = truth.map(lambda text: classes.named(db, model, text).id, 0, np.int64)
        champion, known = versions.champion(db, model), np.unique(ids).tolist()
    hints = {
        key: {"version": champion, "classes": known}
        | {"probabilities": [0.6 if other == key else 0.1 for other in known]}
        for key in known
    }
    parts = {"imported": label_count - answered, "done": answered, "waiting": review_count}
    for state, total in parts.items():
        for start in range(0, total, CHUNK):
            rows = rng.integers(len(base), size=min(CHUNK, total - start))
            some, said = varied(base, rows, rng), ids[rows].tolist()
            with store.write() as db:
                if state == "imported":
                    labels.add(db, model, some, said, "ops", labels.IMPORT, [False] * len(rows))
                    continue
                asked = [
                    {"model_id": model.id, "flow_id": flow, "reason": REASONS[flow % len(REASONS)]}
                    for flow in flows.add(db, model, some)
                ]
                queued = [
                    row
                    | {"state": state, "priority": rank, "suggestion": hints[key], "suggested": key}
                    for row, key, rank in zip(
                        asked, said, rng.random(len(rows)).tolist(), strict=True
                    )
                ]
                made = sorted(db.connection().scalars(insert(Review).returning(Review.id), queued))
                if state == "done":
                    ages = DAYS * (1 - (start + np.arange(len(rows))) / total)
                    db.connection().execute(insert(Label), _answers(asked, made, said, ages))


def _answers(
    asked: list[dict], reviews: list[int], said: list[int], ages: np.ndarray
) -> list[dict]:
    today = now()
    return [
        row
        | dict.fromkeys(("analyst", "actor"), f"analyst-{review // 97 % 5}")
        | {"review_id": review, "class_id": key, "at": today - timedelta(days=age)}
        for row, review, key, age in zip(asked, reviews, said, ages.tolist(), strict=True)
    ]
