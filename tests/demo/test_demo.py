import numpy as np
import pytest

from flowsift.demo.script import cast
from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput
from flowsift.flows.text import TextColumn


def test_demo_reaches_the_heal_papers_accuracy(data, new_deployment):
    file = data / "nsl-kdd/KDDTrain+_20Percent.arff"
    result = new_deployment().json("demo", "--data", file, "--once")
    assert result["labels_used"] <= 400
    assert result["test_accuracy"] >= 0.973
    promoted = [version["accuracy"] for version in result["versions"] if version["promoted"]]
    assert promoted[0] < promoted[-1]


def test_no_test_flow_equals_one_that_trainer_or_gate_sees(traffic):
    flows, classes = (part.take(slice(1_000)) for part in traffic)
    parts = cast(FlowBatch.concat([flows] * 2), TextColumn.concat([classes] * 2), seed=1)
    prints = parts.flows.fingerprints()
    training = np.concatenate([parts.initial, *parts.batches])
    assert not set(prints[parts.test]) & set(prints[np.append(training, parts.reference)])
    assert not set(prints[parts.reference]) & set(prints[training])


def test_too_few_flows_are_refused(traffic):
    with pytest.raises(BadInput, match="at least 200"):
        cast(*(part.take(slice(50)) for part in traffic), seed=0)
