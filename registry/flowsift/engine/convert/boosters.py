"""XGBoost's trees, read from its saved model."""

import json
import re
from typing import Any

import numpy as np

from flowsift.engine.convert.refusal import SEVERAL_LABELS, refuse_if
from flowsift.engine.forest import Forest
from flowsift.engine.model import Array

LINKS = {"binary:logistic": "logistic", "multi:softprob": "softmax", "multi:softmax": "softmax"}
TYPES = {b"l": ">i4", b"L": ">i8", b"d": ">f4", b"U": "u1"}


def xgboost(fitted: Any) -> Forest:
    booster = fitted.get_booster()
    learner = json.loads(booster.save_config())["learner"]
    objective, parameters = learner["objective"]["name"], learner["learner_model_param"]
    refuse_if(objective not in LINKS, fitted, f"its objective must be one of {', '.join(LINKS)}")
    refuse_if(learner["gradient_booster"]["name"] != "gbtree", fitted, "its booster must be gbtree")
    refuse_if(parameters["num_target"] != "1", fitted, SEVERAL_LABELS)
    other_missing = fitted.missing is not None and not np.isnan(fitted.missing)
    refuse_if(other_missing, fitted, "its missing value must be NaN")
    refuse_if(fitted.multi_strategy == "multi_output_tree", fitted, "its leaves are vectors")
    refuse_if(fitted.n_classes_ < 2, fitted, "it knows only one class")
    if (best := booster.attr("best_iteration")) is not None:
        booster = booster[: int(best) + 1]
    rounds = booster.num_boosted_rounds()
    refuse_if(not rounds, fitted, "it has no trees")
    saved = bytes(booster.save_raw("ubj"))
    refuse_if(_field(saved, b"split_type")[0].any(), fitted, "it has categorical splits")
    refuse_if(b"weight_drop" in saved, fitted, "its trees are weighted by dropout")

    left, sizes = _field(saved, b"left_children")
    condition = _field(saved, b"split_conditions")[0].astype(np.float32)
    scores = max(1, int(parameters["num_class"]))
    base = np.resize(np.array(json.loads(parameters["base_score"]), np.float32), scores)
    if LINKS[objective] == "logistic":
        base = -np.log(1 / base - 1)
    # Each round holds its trees class after class, `parallel` of each.
    parallel = len(sizes) // (rounds * scores)
    return Forest(
        sizes=sizes,
        outputs=np.arange(len(sizes), dtype=np.int32) // parallel % scores,
        feature=np.where(left < 0, 0, _field(saved, b"split_indices")[0]).astype(np.int32),
        # XGBoost goes left below the condition, and keeps a leaf's value in the same field.
        threshold=np.nextafter(condition, np.float32(-np.inf)),
        left=left.astype(np.int32),
        right=_field(saved, b"right_children")[0].astype(np.int32),
        missing_left=_field(saved, b"default_left")[0].astype(np.uint8),
        values=condition[left < 0, None],
        base=base.astype(np.float64),
        scale=1.0,
        link=LINKS[objective],
    )


def _field(saved: bytes, key: bytes) -> tuple[Array, Array]:
    """One typed UBJSON array of every tree, joined, and their lengths.

    Picking these out is much quicker than saving and parsing the model as JSON.
    """
    found = list(re.finditer(re.escape(key + b"[$") + b"(.)#L(.{8})", saved, re.DOTALL))
    dtype = np.dtype(TYPES[found[0][1]])
    lengths = [int.from_bytes(match[2]) for match in found]
    parts = [
        saved[match.end() : match.end() + length * dtype.itemsize]
        for match, length in zip(found, lengths, strict=True)
    ]
    return np.frombuffer(b"".join(parts), dtype), np.array(lengths, np.int32)
