"""A live model's settings: how it learns, and what only a running system needs."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from flowsift.flows.errors import BadInput
from flowsift.settings.learning import LearningSettings, resolve


class ModelSettings(LearningSettings):
    auto_promote: bool = Field(True, description="Off: a winner waits for `flowsift promote`.")
    batch_flows: int = Field(10_000, ge=1, description="Flows that close a batch.")
    batch_seconds: float = Field(
        3, gt=0, le=10**6, description="Seconds that close a batch with fewer flows."
    )
    round_seconds: float = Field(
        10, ge=0, le=10**7, description="Least time from a round, or an import, to the next round."
    )
    queue_size: int = Field(
        200, ge=1, le=10**6, description="Reviews that may wait, unless a time budget is set."
    )
    alert_budget: int = Field(100, ge=1, le=10**5, description="Alert groups in any 24 hours.")
    alert_threshold: float = Field(
        0.9, ge=0, le=1, description="The least probability of not being benign that alerts."
    )
    alert_window: float = Field(
        21_600, ge=1, le=10**7, description="Seconds of flows' own time that one group spans."
    )
    alert_delay: float = Field(
        5, ge=0, le=3_600, description="Seconds for which a group gathers flows before it goes out."
    )
    signature_reviews: int = Field(
        20,
        ge=0,
        le=10_000,
        description="Reviews a day for flows that the sensor itself alerted on.",
    )
    gateway_url: str = Field(
        "",
        max_length=2_000,
        pattern=r"^(https?://[^\s/@]+(/\S*)?)?$",
        description="Where alerts link to, if not this machine's gateway.",
    )
    siem_link: str = Field(
        "",
        max_length=2_000,
        pattern=r"^(https?://[^\s/{}]+(/\S*)?)?$",
        description="A link into the SIEM, with {source}, {destination}, {source_port}, "
        "{destination_port}, {protocol}, {time}, {from}, {to} or {id}.",
    )
    seed: int = Field(0, ge=0, lt=2**31, description="Seeds training and selection.")


def model_settings(preset: str, overrides: Mapping[str, Any]) -> ModelSettings:
    for key in ("gate", "strategy"):
        if key in overrides:
            raise BadInput(f'the setting "{key}" is for `replay` and `study` only')
    return resolve(preset, {**overrides, "gate": True}, ModelSettings)
