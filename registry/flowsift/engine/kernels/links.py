"""Scores to probabilities."""

from flowsift.engine.kernels.jit import part
from flowsift.engine.kernels.vectors import LANES, Pointer, exponentiate, squash

IDENTITY, LOGISTIC, SOFTMAX, SIGMOIDS = range(4)
CODES = {"identity": IDENTITY, "logistic": LOGISTIC, "softmax": SOFTMAX, "sigmoids": SIGMOIDS}


def width(link: str, classes: int) -> int:
    """How many scores the link turns into `classes` probabilities; 0 when it cannot."""
    if link == "logistic":
        return int(classes == 2)
    return classes if link in CODES else 0


@part
def finish(scores: Pointer, rows: int, link: int, classes: int) -> None:
    """Turns `rows` rows of float64 scores into rows of `classes` probabilities, in place.

    `scores` has room for the probabilities and LANES more.
    """
    if link == IDENTITY:
        return
    size = rows if link == LOGISTIC else rows * classes
    if link == SOFTMAX:
        for row in range(rows):
            top = scores[row * classes]
            for c in range(classes):
                score = scores[row * classes + c]
                top = score if score > top else top
            for c in range(classes):
                scores[row * classes + c] -= top
    for at in range(0, size, LANES):
        if link == SOFTMAX:
            exponentiate(scores, at)
        else:
            squash(scores, at, 1)
    for row in range(rows - 1, -1, -1):
        if link == LOGISTIC:
            scores[2 * row], scores[2 * row + 1] = 1 - scores[row], scores[row]
        else:
            total = 0.0
            for c in range(classes):
                total += scores[row * classes + c]
            share = 1 / total
            for c in range(classes):
                scores[row * classes + c] *= share
