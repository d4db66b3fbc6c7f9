import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from flowsift.flows.records import feature_records
from flowsift.flows.text import TextColumn

ORACLE = Path(__file__).parents[2] / "examples" / "oracle.py"


def test_stronger_model_answers_reviews_through_rest(deployment, model, traffic, until, tmp_path):
    flows, classes = traffic
    gateway, truth = deployment.gateway, classes.tolist()
    archive = pd.DataFrame(feature_records(flows.take(slice(1000, 3000))))
    archive.assign(label=truth[1000:3000]).to_csv(tmp_path / "archive.csv", index=False)
    gateway.ensure_model(model, flows.schema)
    gateway.configure(model, {"round_labels": 10**9, "batch_seconds": 0.2, "batch_labels": 40})
    live = replace(flows.take(slice(1000)), ids=TextColumn.of(map(str, range(1000))))
    until(lambda: deployment.inference.predict(model, live) and list(gateway.reviews(model)))

    token = gateway.create_token(f"oracle-{model}", "analyst", [model])
    subprocess.run(
        [sys.executable, ORACLE, tmp_path / "archive.csv", "--model", model, "--once"],
        env=deployment.env | {"FLOWSIFT_GATEWAY": gateway.url, "FLOWSIFT_TOKEN": token.secret},
        check=True,
    )

    labels = list(gateway.labels(model))
    right = [label.label == truth[int(label.flow.external_id)] for label in labels]
    assert len(labels) >= 20
    assert sum(right) >= 0.9 * len(right)
    assert {label.analyst for label in labels} == {token.name}
