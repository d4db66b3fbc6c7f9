"""Lets a stronger model answer reviews in an analyst's place.

    python examples/oracle.py ARCHIVE --model edge --gateway http://127.0.0.1:8470

FLOWSIFT_TOKEN must hold an analyst's token. Give the oracle its own, so that its labels carry its
name and can be revoked together. The oracle here is a forest too large for the hot path, trained
on an archive of labelled flows. Replace `Oracle` to ask a sandbox, a rule set or a larger network.
"""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.pipeline import make_pipeline

from flowsift.client import GatewayClient
from flowsift.flows.errors import BadInput, FlowsiftError
from flowsift.flows.records import feature_records
from flowsift.flows.schema import Schema
from flowsift.readers import read_flows

Features = Mapping[str, Any]


class Oracle:
    def __init__(self, archive: Path, kinds: Mapping[str, str]) -> None:
        numbers = tuple(name for name, kind in kinds.items() if kind == "number")
        table = read_flows(archive, schema=Schema(numbers, tuple(kinds.keys() - set(numbers))))
        if table.labels is None:
            raise BadInput(f"{archive} has no label column")
        labelled = table.labels.codes >= 0
        self.forest = make_pipeline(
            DictVectorizer(sparse=False), ExtraTreesClassifier(500, random_state=0)
        ).fit(
            present(feature_records(table.flows.take(labelled))),
            table.labels.take(labelled).tolist(),
        )

    def answer(self, flows: Sequence[Features]) -> list[tuple[str, float]]:
        """Each flow's class, and its probability."""
        probabilities = self.forest.predict_proba(present(flows))
        classes = self.forest.classes_[np.argmax(probabilities, axis=1)].tolist()
        return list(zip(classes, probabilities.max(axis=1), strict=True))


def present(flows: Sequence[Features]) -> list[Features]:
    return [{name: value for name, value in flow.items() if value is not None} for flow in flows]


def answer_reviews(gateway: GatewayClient, model: str, oracle: Oracle, sure: float) -> None:
    """Empties the oracle's queue. What it skips is still offered to people."""
    while reviews := gateway.lease(model, count=100):
        answers = {}
        verdicts = oracle.answer([review.flow.features for review in reviews])
        for review, (label, probability) in zip(reviews, verdicts, strict=True):
            if probability >= sure:
                answers[review.id] = label
            else:
                gateway.skip(model, review.id)
        for label in set(answers.values()):
            gateway.add_class(model, label)
        if answers:
            gateway.label_many(model, answers)
        click.echo(f"answered {len(answers)}, skipped {len(reviews) - len(answers)}")


@click.command(help=__doc__)
@click.argument("archive", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model", required=True)
@click.option("--gateway", "url", envvar="FLOWSIFT_GATEWAY", required=True)
@click.option("--token", envvar="FLOWSIFT_TOKEN", required=True)
@click.option("--sure", default=0.8, help="Skip reviews below this probability.")
@click.option("--once", is_flag=True, help="Stop when the queue is empty.")
def main(archive: Path, model: str, url: str, token: str, sure: float, once: bool) -> None:
    try:
        with GatewayClient(url, token) as gateway:
            oracle = Oracle(archive, gateway.model(model).features)
            answer_reviews(gateway, model, oracle, sure)
            while not once:
                time.sleep(5)
                answer_reviews(gateway, model, oracle, sure)
    except FlowsiftError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
