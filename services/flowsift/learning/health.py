"""What `status` says of a model's state: drift, figures on live traffic, and analysts."""

from dataclasses import asdict
from typing import Any

import numpy as np

from flowsift.bundle import Bundle
from flowsift.learning import drift
from flowsift.learning.answers import reliability, settle
from flowsift.learning.drift import Json
from flowsift.learning.labels import Ids, Knowledge, Mask, Reason
from flowsift.learning.metrics import proportion
from flowsift.learning.selection import Choices
from flowsift.scoring import measures
from flowsift.scoring.pool import Pool

AUDITS_KEPT = 2_000


def watch(
    memory: Json, pool: Pool, chosen: Choices, champion: Bundle, version: int, measure: str
) -> Json:
    """Takes note of a batch that closes. `memory` is JSON, and starts empty.

    An audit's verdict is noted before anyone answers it, so later training cannot flatter it.
    """
    if not pool.seen or not len(pool):
        return memory
    sample = pool.sample(min(pool.seen, 512))
    doubt = measures.uncertainty(measure, champion.predict(sample.flows).probabilities)
    same = memory.get("version") == version and memory.get("measure") == measure
    profile = drift.observe(memory["profile"] if same else None, sample.flows, doubt, sample.counts)
    audited = pool.flows.take(chosen.rows[chosen.reasons == Reason.AUDIT.value])
    verdicts = np.column_stack([audited.fingerprints(), champion.classify(audited)]).tolist()
    audits = (memory.get("audits", []) + verdicts)[-AUDITS_KEPT:]
    return {"version": version, "measure": measure, "profile": profile, "audits": audits}


def report(memory: Json, knowledge: Knowledge, flows_a_day: float | None = None) -> Json:
    """Every share comes as {value, low, high}, and a value that labels cannot tell is None."""
    answers = knowledge.answers
    settled = answers.take(settle(answers))
    known = dict(zip(settled.fingerprints.tolist(), settled.classes.tolist(), strict=True))
    pairs = [(known[key], said) for key, said in memory.get("audits", []) if key in known]
    truth, said = np.array(pairs, np.int64).reshape(-1, 2).T
    return {
        "drift": drift.summarise(memory.get("profile"), answers.flows.schema.names),
        "live": live_figures(truth, said, knowledge, flows_a_day),
        "analysts": [{"id": key, **asdict(found)} for key, found in reliability(answers).items()],
    }


def live_figures(truth: Ids, said: Ids, knowledge: Knowledge, flows_a_day: float | None) -> Json:
    """From uniformly drawn flows. The figures on alerts need a benign class."""
    right, benign = truth == said, list(knowledge.benign)
    figures: dict[str, Any] = {
        "audits": len(truth),
        "accuracy": _share(right),
        "recall": {name: _share(right[truth == key]) for key, name in knowledge.classes.items()},
        "alert_precision": None,
        "false_alerts_a_day": None,
    }
    if benign:
        alert, harmless = ~np.isin(said, benign), np.isin(truth, benign)
        figures["alert_precision"] = _share(~harmless[alert])
        if flows_a_day:
            rate = _share(alert & harmless)
            figures["false_alerts_a_day"] = {k: v and v * flows_a_day for k, v in rate.items()}
    return figures


def _share(hits: Mask) -> Json:
    return asdict(proportion(int(hits.sum()), len(hits)))
