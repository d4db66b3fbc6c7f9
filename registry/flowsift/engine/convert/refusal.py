"""The error for an estimator that the engine cannot match exactly."""

from typing import Any

from flowsift.flows.errors import BadInput

SEVERAL_LABELS = "it predicts several labels for each flow"


def refuse_if(condition: object, estimator: Any, why: str) -> None:
    if condition:
        raise BadInput(f"cannot compile this {type(estimator).__name__}: {why}")
