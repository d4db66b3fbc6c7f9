import threading

import numpy as np
import pandas as pd
import pytest

from flowsift.flows.errors import Conflict
from flowsift.flows.records import feature_records
from flowsift.flows.text import TextColumn


@pytest.fixture
def weak(deployment, model, teach):
    """A champion from few labels, with enough further labels imported to beat it."""
    teach(deployment.gateway, model, slice(1_000, 2_500), holdout=True)
    teach(deployment.gateway, model, slice(25))
    assert deployment.gateway.train(model).champion
    teach(deployment.gateway, model, slice(25, 700))
    return model


def test_a_version_is_an_ordinary_mlflow_model_with_its_record(
    deployment, champion, mlflow, traffic
):
    from mlflow.artifacts import load_dict
    from mlflow.pyfunc import load_model

    flows = traffic[0].take(slice(9_000, 9_300))
    theirs = load_model(f"models:/{champion}@champion").predict(
        pd.DataFrame(feature_records(flows))
    )
    ours = deployment.inference.predict(champion, flows)
    assert theirs["label"].tolist() == ours.names
    np.testing.assert_array_equal(theirs["uncertainty"], ours.uncertainty)
    np.testing.assert_array_equal(theirs.filter(like="probability_"), ours.probabilities)

    version = mlflow.get_model_version_by_alias(champion, "champion")
    run, (stored,) = mlflow.get_run(version.run_id), deployment.gateway.versions(champion)
    assert version.tags["flowsift.outcome"] == "promoted"
    assert run.data.metrics["accuracy"] == stored.accuracy
    assert set(run.data.params["members"].split(",")) == set(stored.members)
    assert "confusion" in str(load_dict(f"{run.info.artifact_uri}/gate.json"))
    lineage = load_dict(f"{run.info.artifact_uri}/lineage.json")
    assert sum(last - first + 1 for first, last in lineage["label_id_ranges"]) == stored.labels
    assert stored.labels + lineage["reference"] == 600


def test_a_tie_or_a_worse_candidate_keeps_the_champion(deployment, model, teach, traffic):
    gateway, (flows, classes) = deployment.gateway, traffic
    teach(gateway, model, slice(400))
    assert gateway.train(model).outcome == "promoted"
    assert gateway.train(model).outcome == "rejected"
    wrong = classes.take(slice(400, 1_400))
    shifted = TextColumn((wrong.codes + 1) % len(wrong.values), wrong.values)
    gateway.import_flows(model, flows.take(slice(400, 1_400)), shifted)
    assert "vetoed by the reference" in gateway.train(model).reason
    assert gateway.model_status(model).champion == 1
    as_first_seen = b"".join(gateway.export(model, "jsonl", version=1))
    assert len(as_first_seen.splitlines()) == 400


def test_with_automatic_promotion_off_a_winner_waits_for_ops(deployment, weak, mlflow, until):
    deployment.run("configure", "--model", weak, "--set", "auto_promote=false")
    assert deployment.json("train", "--model", weak)["outcome"] == "approved"
    assert mlflow.get_registered_model(weak).aliases == {"champion": "1", "challenger": "2"}
    deployment.run("promote", "--model", weak)
    assert deployment.inference.get_model(weak).version == 2
    until(lambda: mlflow.get_registered_model(weak).aliases == {"champion": "2"})


def test_rolled_back_version_is_not_promoted_again_until_resume(deployment, weak):
    gateway = deployment.gateway
    assert gateway.train(weak).champion
    assert "paused" in deployment.run("rollback", "--model", weak).stdout
    with pytest.raises(Conflict, match="no earlier champion"):
        gateway.rollback(weak)
    assert gateway.train(weak).outcome == "approved"
    deployment.run("resume", "--model", weak)
    assert gateway.train(weak).champion
    history = [(move.kind, move.version) for move in gateway.moves(weak)]
    assert history == [("gate", 4), ("rollback", 1), ("gate", 2), ("gate", 1)]


def test_a_move_in_mlflow_is_served_and_recorded_and_fails_no_call(
    deployment, weak, mlflow, traffic, until
):
    gateway, seen, done = deployment.gateway, [], threading.Event()
    assert gateway.train(weak).champion
    assert gateway.await_serving(weak, 2)

    def call():
        while not done.wait(0.005):
            seen.append(deployment.inference.predict(weak, traffic[0].take(slice(8))).version)

    caller = threading.Thread(target=call)
    caller.start()
    until(lambda: seen)
    mlflow.set_registered_model_alias(weak, "champion", "1")
    until(lambda: seen[-1] == 1 or not caller.is_alive())
    assert caller.is_alive()
    done.set()
    caller.join()
    assert seen == sorted(seen, reverse=True)
    assert "went back from version 2 to 1" in until(lambda: gateway.model_status(weak).paused)
    assert next(gateway.moves(weak)).kind == "outside"


def test_status_flags_a_champion_trained_on_revoked_labels(deployment, model, teach):
    teach(deployment.gateway, model, slice(100))
    assert deployment.gateway.train(model).champion
    deployment.run("revoke", "ops", "--model", model)
    assert "withdrawn or revoked" in deployment.gateway.model_status(model).problems[0]
