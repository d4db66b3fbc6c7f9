"""How a model learns: which flows it asks about, what it trains and what the gate demands."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Literal, Self, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from flowsift.flows.errors import BadInput
from flowsift.scoring.rules import ShortlistRules

Measure = Literal["max", "diff", "ent", "euc", "man", "che", "ws", "ks", "kl", "js", "top"]
Metric = Literal["macro_f1", "accuracy", "precision", "recall", "f1"]
Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
Learner = Literal[
    "logistic_regression",
    "knn",
    "linear_svc",
    "decision_tree",
    "random_forest",
    "bagging",
    "gradient_boosting",
    "xgboost",
    "extra_trees",
    "smooth_trees",
    "boosted_trees",
    "prototypes",
    "mlp",
]


class LearningSettings(BaseModel):
    """The defaults are the preset `default`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    measure: Measure = Field("diff", description="How probabilities become a confidence.")
    threshold: float = Field(
        0.5, ge=0, le=1, description="A verdict is uncertain below this (for `ent`: above)."
    )
    mode: Literal["coverage", "stream", "pool", "random"] = Field(
        "coverage",
        description="Ask about flows that cover what is uncertain or new, all flows past the "
        "threshold, each batch's most uncertain, or a random draw.",
    )
    batch_labels: int = Field(
        20, ge=0, description="Reviews a batch may add, unless the mode sets its own number."
    )
    pool_size: int | None = Field(None, ge=1, description="Reviews a batch in pool or random mode.")
    pool_share: float | None = Field(
        None, gt=0, le=1, description="The same as a share of the batch, if `pool_size` is unset."
    )
    strategy: str | None = Field(
        None,
        pattern=r"^[\w.]+:\w+$",
        description="Your own selection, as `module:function`. Replay and study only.",
    )
    audit_share: float = Field(
        0.05, ge=0, le=1, description="Share of reviews drawn uniformly, in coverage mode."
    )
    novel_share: float = Field(
        0.05, ge=0, le=1, description="Least share of reviews for flows unlike any labelled one."
    )
    repeat_share: float = Field(
        0.1, ge=0, le=1, description="Largest share of reviews that ask about a flow again."
    )
    lane_size: int = Field(512, ge=8, le=65_536, description="Flows kept in each shortlist lane.")

    labels_per_day: int | None = Field(None, ge=1, description="Answers a working day can give.")
    labels_per_hour: int | None = Field(None, ge=1, description="Answers a working hour can give.")
    work_start: float = Field(0, ge=0, lt=24, description="The hour at which analysts start.")
    work_end: float = Field(
        24, gt=0, le=24, description="The hour at which they stop; before the start, a night shift."
    )
    work_days: tuple[Day, ...] = Field(get_args(Day), min_length=1, description="Days they work.")
    timezone: str = Field("UTC", description="The time zone of those hours, as Europe/Berlin.")
    review_days: float = Field(3, gt=0, description="Working days until a waiting review expires.")
    adaptive_threshold: bool = Field(
        False, description="In stream mode, move the threshold to hold the time budget."
    )
    batch_hours: float = Field(24, gt=0, description="The time that a replayed batch stands for.")

    self_training: bool = Field(False, description="Train on confident verdicts as pseudo-labels.")
    self_training_threshold: float | None = Field(
        None, ge=0, le=1, description="A second threshold that a pseudo-label must clear."
    )
    pseudo_limit: int = Field(2_000, ge=0, description="Newest pseudo-labels a round trains on.")

    round_labels: int = Field(5, ge=1, description="New labels that start a round.")
    ensemble: Literal["weighted", "best_two", "all"] = Field(
        "weighted",
        description="Weight the learners by out-of-fold predictions and calibrate, soft-vote the "
        "two that score best, or soft-vote all of them unscored.",
    )
    learners: tuple[Learner, ...] = Field(
        ("extra_trees", "smooth_trees", "boosted_trees", "prototypes"),
        min_length=1,
        description="The learners to try.",
    )
    trees: int = Field(100, ge=1, le=2_000, description="Trees in a forest.")
    log_features: bool = Field(True, description="Give learners signed logs and ratios of numbers.")
    top_features: int | None = Field(
        None, ge=1, description="Filter by variance, scale to [0, 1] and keep this many features."
    )
    smote: bool = Field(False, description="Balance the classes of each training fold with SMOTE.")
    prototypes: int = Field(
        48, ge=0, le=4_096, description="Cluster centres that novelty is measured against."
    )
    cost_budget: float = Field(
        2.0, gt=0, description="Microseconds a flow that a weighted ensemble aims to stay under."
    )

    metric: Metric = Field("macro_f1", description="What ranks learners, and models at the gate.")
    gate: bool = Field(True, description="Off: use every candidate. Replay and study only.")
    duel: bool = Field(True, description="Off: judge by the reference alone, if there is one.")
    duel_labels: int = Field(25, ge=1, description="The most labels that one duel may cost.")
    tolerance: float = Field(0.02, ge=0, le=1, description="Loss overall past which a set vetoes.")
    class_tolerance: float = Field(0.05, ge=0, le=1, description="The same for one class's recall.")
    significance: float = Field(0.05, gt=0, lt=1, description="The p-value that a veto needs.")
    reference_share: float = Field(
        0.2, ge=0, le=0.9, description="Share of an import held out when there is no reference."
    )

    @field_validator("measure", "mode", "metric", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @field_validator("learners", "work_days", mode="before")
    @classmethod
    def _comma_separated(cls, value: Any) -> Any:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, value: str) -> str:
        try:
            ZoneInfo(value)
        except ZoneInfoNotFoundError, OSError:
            raise ValueError("there is no such time zone") from None
        return value

    @model_validator(mode="after")
    def _adaptive_has_a_budget(self) -> Self:
        budget = self.labels_per_day or self.labels_per_hour
        if self.adaptive_threshold and not (budget and self.mode == "stream"):
            raise ValueError(
                "adaptive_threshold needs mode=stream, and labels_per_day or labels_per_hour"
            )
        return self

    def shortlist_rules(self) -> ShortlistRules:
        second = self.self_training_threshold
        confident = self.threshold if second is None else second
        return ShortlistRules(
            self.lane_size,
            measure=self.measure,
            confident_above=confident if self.self_training else None,
        )


PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "heal": {
        "mode": "stream",
        "measure": "top",
        "threshold": 0.7,
        "round_labels": 20,
        "ensemble": "best_two",
        "learners": (
            "logistic_regression",
            "knn",
            "linear_svc",
            "decision_tree",
            "random_forest",
            "bagging",
            "gradient_boosting",
            "xgboost",
        ),
        "log_features": False,
        "smote": True,
        "metric": "accuracy",
        "duel": False,
    },
    "dietz": {
        "mode": "stream",
        "measure": "diff",
        "threshold": 0.8,
        "round_labels": 1,
        "ensemble": "all",
        "learners": ("random_forest",),
        "log_features": False,
        "top_features": 20,
        "lane_size": 2_048,
        "pseudo_limit": 250_000,
        "metric": "accuracy",
        "gate": False,
    },
}


def resolve[Settings: LearningSettings](
    preset: str = "default",
    overrides: Mapping[str, Any] = {},
    cls: type[Settings] = LearningSettings,  # type: ignore[assignment]
) -> Settings:
    """A preset with some keys changed. Text is coerced as `--set` needs, and "none" unsets."""
    if preset not in PRESETS:
        raise BadInput(f'there is no preset "{preset}": choose from {", ".join(PRESETS)}')
    values = dict(PRESETS[preset])
    for key, value in overrides.items():
        if key not in cls.model_fields:
            close = get_close_matches(key, cls.model_fields, 1)
            hint = f'did you mean "{close[0]}"?' if close else f"try {', '.join(cls.model_fields)}"
            raise BadInput(f'there is no setting "{key}": {hint}')
        values[key] = None if isinstance(value, str) and value.lower() == "none" else value
    try:
        return cls(**values)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        if first["loc"]:
            cause = f'the setting "{first["loc"][0]}" cannot be {first["input"]!r}: {cause}'
        raise BadInput(cause) from None
