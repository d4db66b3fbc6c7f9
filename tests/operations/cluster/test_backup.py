import json
import subprocess
from functools import partial

import pytest
from rig.cluster import FLOWSIFT, eventually
from rig.load import Load

from flowsift.backup import archive
from flowsift.flows.errors import BadInput, Conflict
from flowsift.store.database import Store


def test_backup_taken_under_load_comes_back_on_a_new_machine(
    cluster, ops, model, new_deployment, tmp_path
):
    """From PostgreSQL and S3 to SQLite and a folder."""
    load, file = Load(model, 0), tmp_path / "backup.zip"
    ops.ensure_model(model, load.flows.schema)
    ops.configure(model, {"round_labels": 10**9, "batch_seconds": 2, "queue_size": 77})
    for rows in (slice(100), slice(100, 200), slice(200, 300)):
        load.teach(ops, rows)
        ops.train(model)
    ops.pause(model)
    if ops.model_status(model).champion != 3:
        ops.promote(model, 3)
    cluster.mlflow("DELETE", "model-versions/delete", name=model, version="2")
    eventually(lambda: ops.model_status(model).serving == [3, 3])
    flows = load.flows.take(slice(5_000, 5_200))
    verdicts = cluster.inference.predict(model, flows)
    analyst = ops.create_token("analyst", "analyst")
    with load.running(
        partial(load.probe, cluster.inference, 200, 1), partial(load.analyst, [ops], 1)
    ):
        eventually(lambda: load.acknowledged)
        before = list(ops.labels(model))
        env = cluster.env | {"FLOWSIFT_HOME": str(tmp_path / "operator")}
        done = subprocess.run([*FLOWSIFT, "backup", file, "--json"], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["models"][model] == {"champion": 3, "versions": [1, 3]}
    assert file.stat().st_mode & 0o077 == 0

    new = new_deployment()
    new.run("restore", file)
    assert "already has the model" in new.run("restore", file, check=False).stderr
    with new.running():
        restored = list(new.gateway.labels(model))
        assert restored[-len(before) :] == before
        assert list(ops.labels(model))[-len(restored) :] == restored
        assert new.gateway.model(model) == ops.model(model)
        assert list(new.gateway.moves(model)) == list(ops.moves(model))
        assert analyst.id in [token.id for token in new.gateway.tokens()]
        assert new.gateway.await_serving(model, 3, 120)
        again = new.inference.predict(model, flows)
        assert again.probabilities.tolist() == verdicts.probabilities.tolist()
        assert new.gateway.rollback(model, 1).version == 1
        assert new.gateway.train(model).version == 4

    with pytest.raises(Conflict, match="already has the model"):
        archive.require_empty(Store(cluster.database))
    content = file.read_bytes()
    for damaged in (content[:-100], content[:5_000] + bytes(8) + content[5_008:], b"label\n"):
        file.write_bytes(damaged)
        with pytest.raises(BadInput, match=r"backup\.zip is"):
            archive.read_manifest(file)


def test_up_uses_a_teams_mlflow_and_leaves_their_models_alone(
    cluster, teach, new_deployment, model
):
    theirs = f"{model}-theirs"
    cluster.mlflow("POST", "registered-models/create", name=theirs)
    cluster.mlflow("POST", "model-versions/create", name=theirs, source="s3://team/theirs")
    cluster.mlflow("POST", "registered-models/alias", name=theirs, alias="champion", version="1")
    before = cluster.mlflow("GET", "registered-models/get", name=theirs)
    team = {"MLFLOW_TRACKING_URI": cluster.mlflow_url, "MLFLOW_TRACKING_TOKEN": cluster.token}
    with new_deployment(**team).running() as ours:
        assert ours.home.address("registry") is None
        for name in (model, theirs):
            teach(ours.gateway, name, slice(100))
        assert ours.gateway.train(model).champion
        with pytest.raises(Conflict, match="did not create"):
            ours.gateway.train(theirs)
        assert ours.gateway.await_serving(model, 1, 120)
        assert ours.inference.get_model(theirs).version == 0
    assert cluster.mlflow("GET", "registered-models/get", name=theirs) == before
    alias = cluster.mlflow("GET", "registered-models/alias", name=model, alias="champion")
    assert alias["model_version"]["version"] == "1"
