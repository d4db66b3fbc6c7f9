"""Scores to probabilities."""

import math

from flowsift.engine.kernels.jit import part
from flowsift.engine.model import Array

IDENTITY, LOGISTIC, SOFTMAX, SIGMOIDS = range(4)
CODES = {"identity": IDENTITY, "logistic": LOGISTIC, "softmax": SOFTMAX, "sigmoids": SIGMOIDS}


def width(link: str, classes: int) -> int:
    """How many scores the link turns into `classes` probabilities; 0 when it cannot."""
    if link == "logistic":
        return int(classes == 2)
    return classes if link in CODES else 0


@part
def finish(scores: Array, rows: int, link: int, out: Array, start: int, count: int) -> None:
    """Fills `count` rows of `out` from (rows, flows) scores: the mean over groups of rows."""
    classes = out.shape[1]
    step = 1 if link == LOGISTIC else classes
    share = step / rows
    for i in range(count):
        for c in range(classes):
            out[start + i, c] = 0
        for g in range(0, rows, step):
            if link == LOGISTIC:
                p = 1 / (1 + math.exp(-scores[g, i]))
                out[start + i, 0] += (1 - p) * share
                out[start + i, 1] += p * share
                continue
            total = 1.0
            if link != IDENTITY:
                top, total = -math.inf, 0.0
                for c in range(g, g + classes):
                    if scores[c, i] > top:
                        top = scores[c, i]
                for c in range(g, g + classes):
                    s = scores[c, i]
                    scores[c, i] = math.exp(s - top) if link == SOFTMAX else 1 / (1 + math.exp(-s))
                    total += scores[c, i]
            for c in range(classes):
                out[start + i, c] += share * (scores[g + c, i] / total if total else 1 / classes)
