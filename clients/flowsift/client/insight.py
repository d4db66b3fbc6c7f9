"""What the REST API tells people: the evidence on a review, and a model's overview."""

from datetime import datetime

from pydantic import Field

from flowsift.client.resources import Flow, Resource


class Usual(Resource):
    """One class's labelled flows: percentiles of a number, or the share with this category."""

    label: str
    low: float | None = Field(default=None, description="The 5th percentile.")
    median: float | None = None
    high: float | None = Field(default=None, description="The 95th percentile.")
    share: float | None = None


class Spread(Resource):
    feature: str
    usual: list[Usual]


class Influence(Spread):
    """`usual` is of the likeliest classes."""

    effect: float = Field(description="What it adds to the suggested class's probability.")


class Vote(Resource):
    member: str = Field(examples=["extra_trees"])
    weight: float
    label: str
    probability: float


class Related(Resource):
    flow: Flow
    label: str | None
    analyst: str | None
    distance: float | None = Field(None, description="In standard deviations; 0 is identical.")


class Group(Resource):
    """A review, and the waiting reviews of flows much like it."""

    reviews: list[int]
    flows: int = Field(description="How many flows they stand for.")
    hosts: int = Field(description="At least so many sources sent them; 0 without addresses.")


class Evidence(Resource):
    """A blind review has no influences, votes or similar flows, and is a group of one."""

    influences: list[Influence] = Field(description="The strongest first.")
    profile: list[Spread] = Field(
        description="Without a suggestion: the features that best tell the largest classes apart."
    )
    votes: list[Vote]
    similar: list[Related]
    host: list[Related] = Field(description="The newest other flows from or to its source.")
    group: Group
    problem: str | None = Field(description="Why the model could not be asked.")


class QueueLoad(Resource):
    waiting: int
    leased: int
    by_reason: dict[str, int]
    capacity: int = Field(description="How many may wait.")
    answered: int = Field(description="In the last 24 hours.")
    budget: float | None = Field(description="Answers a working day; null with no time budget.")


class Share(Resource):
    hits: int
    of: int


class Milestone(Resource):
    """A champion on the reference."""

    version: int
    labels: int
    recall: dict[str, Share]
    alert_precision: Share | None = Field(description="Null unless a class is called benign.")


class AnalystWork(Resource):
    """Over the last 7 days."""

    name: str
    answers: int
    today: int = Field(description="In the last 24 hours.")
    seconds: float | None = Field(description="The median time from one answer to the next.")
    last: datetime
    with_others: Share = Field(description="Of answers that a colleague also gave or corrected.")
    with_model: Share = Field(description="Of answers to reviews that had a suggestion.")


class Overview(Resource):
    queue: QueueLoad
    progress: list[Milestone] = Field(description="Oldest first, thinned to at most 40.")
    analysts: list[AnalystWork]
