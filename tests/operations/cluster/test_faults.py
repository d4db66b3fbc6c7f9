import json
import pickle
import subprocess
from hashlib import sha256

import pytest
from faults import Harness
from rig.cluster import FLOWSIFT, GATEWAYS, INFERENCES, TRAINERS, eventually, metric, monitor
from rig.relay import Trap

from flowsift.flows.errors import Unavailable
from flowsift.store import events
from flowsift.store.database import Store


def problems(ops, model):
    return " ".join(ops.model_status(model).problems)


def test_kills_in_mid_label_round_and_promotion_break_no_promise(cluster, model):
    harness = Harness(cluster, model, seed=0)
    assert harness.run(kills=6) == []
    assert harness.kills.total() == 6
    assert harness.load.acknowledged
    assert harness.load.versions


def test_predict_outlasts_the_database_and_mlflow_even_through_its_own_restart(
    cluster, ops, served, traffic
):
    flows = traffic[0].take(slice(10))
    seen, before = ops.model_status(served).flows_seen, cluster.inference.predict(served, flows)
    cluster.kill("registry")
    eventually(lambda: not ops.status().services["registry"].ready)
    eventually(lambda: "keep serving" in str(ops.status().services["inference"].problems))
    with pytest.raises(Unavailable, match="MLflow"):
        ops.rollback(served)

    cluster.postgres.stop()
    try:
        for name in (*INFERENCES, GATEWAYS[1]):
            cluster.kill(name)
        cluster.start(INFERENCES[0])
        cluster.start(GATEWAYS[1])
        cluster.start("registry")
        cluster.await_ready(INFERENCES[0])
        after = eventually(lambda: cluster.inference.predict(served, flows), 30)
        assert (after.version, after.names) == (1, before.names)
        with pytest.raises(Unavailable, match="the database is unavailable"):
            ops.lease(served)
        remote = ["--gateway", ops.url, "--inference", cluster.addresses(INFERENCES[0])]
        status = subprocess.run(
            [*FLOWSIFT, "status", "--json", *remote],
            env=cluster.env | {"FLOWSIFT_TOKEN": cluster.token},
            capture_output=True,
        )
        services = json.loads(status.stdout)["services"]
        assert (status.returncode, services["inference"]["ready"]) == (1, True)
        assert "revocations wait" in services["gateway"]["problems"][0]
        eventually(lambda: metric(cluster.monitors[INFERENCES[0]], "flowsift_inference_outages"))
        waiting = cluster.monitors[GATEWAYS[1]]
        assert eventually(lambda: monitor(waiting, "/livez")).status_code == 200
        assert monitor(waiting, "/readyz").status_code == 503
    finally:
        cluster.postgres.start()

    cluster.await_ready("registry", *GATEWAYS)
    eventually(lambda: not any(s.problems for s in ops.status().services.values()))
    # The flows that were classified meanwhile reach the analysts.
    eventually(lambda: ops.model_status(served).flows_seen >= seen + 10)
    assert ops.train(served).version > 1


def test_bad_artifact_or_deleted_alias_leaves_the_last_good_version_serving(
    cluster, ops, served, bucket, traffic, tmp_path
):
    s3, run = bucket[0], list(ops.versions(served))[-1].run_id
    keys = [found["Key"] for found in s3.list_objects_v2(Bucket="models")["Contents"]]
    manifest, arrays = (
        s3.get_object(Bucket="models", Key=key)["Body"].read()
        for key in sorted(key for key in keys if run in key and "/bundle/" in key)
    )

    root = next(key for key in keys if run in key and "/model/" in key).partition("/model/")[0]

    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "unpickled"), "w")

    def edited(**changes):
        return json.dumps(json.loads(manifest) | changes).encode()

    pickled = pickle.dumps(Payload())
    features = json.loads(manifest)["features"]
    other = features | {"numbers": [f"other {name}" for name in features["numbers"]]}
    artifacts = {
        "empty": (),
        "corrupt": (manifest, arrays[:-9] + bytes([arrays[-9] ^ 1]) + arrays[-8:]),
        "truncated": (manifest[:100], arrays),
        "foreign": (edited(features=other), arrays),
        "pickled": (edited(arrays_sha256=sha256(pickled).hexdigest()), pickled),
    }
    for kind, files in artifacts.items():
        for name, content in zip(("bundle.json", "bundle.safetensors"), files, strict=False):
            s3.put_object(Bucket="models", Key=f"{root}/{kind}/data/bundle/{name}", Body=content)
        source = f"mlflow-artifacts:/{root.removeprefix('flowsift/')}/{kind}"
        made = cluster.mlflow(
            "POST", "model-versions/create", name=served, source=source, run_id=run
        )
        version = made["model_version"]["version"]
        cluster.mlflow(
            "POST", "registered-models/alias", name=served, alias="champion", version=version
        )
        eventually(lambda v=version: f"version {v} cannot be served" in problems(ops, served))
        assert ops.model_status(served).serving == [1, 1]
    assert not (tmp_path / "unpickled").exists()
    candidate = ops.train(served)
    assert candidate.outcome == "waiting"
    assert "the champion cannot be read" in candidate.reason

    cluster.mlflow("DELETE", "registered-models/alias", name=served, alias="champion")
    eventually(lambda: "is gone from MLflow; version 1 keeps serving" in problems(ops, served))
    assert cluster.inference.predict(served, traffic[0].take(slice(3))).version == 1
    ops.promote(served, 1)
    eventually(lambda: "keeps serving" not in problems(ops, served))


def test_move_by_ops_during_a_round_is_not_overwritten(cluster, ops, model, teach):
    teach(ops, model, slice(1_000, 2_000), holdout=True)
    for rows in (slice(25), slice(25, 150)):
        teach(ops, model, rows)
        assert ops.train(model).champion
    teach(ops, model, slice(150, 900))

    def move(_):
        cluster.mlflow("POST", "registered-models/alias", name=model, alias="champion", version="1")
        return True

    # When the round has trained its candidate, and is registering it.
    trap = Trap((b'"source"',), delivered=True, action=move)
    for trainer in TRAINERS:
        cluster.to_mlflow[trainer].trap = trap
    candidate = ops.train(model)
    assert trap.sprung.is_set()
    assert (candidate.version, candidate.outcome) == (3, "approved")
    last = next(ops.moves(model))
    assert (last.kind, last.version) == ("outside", 1)
    eventually(lambda: ops.model_status(model).serving == [1, 1])


def test_holder_of_a_lock_cannot_write_once_a_restart_has_freed_it(new_postgres):
    with new_postgres() as postgres:
        store = Store(postgres.create())
        store.migrate()
        with store.lock("a round"):
            postgres.stop()
            postgres.start()
            with pytest.raises(Unavailable), store.write() as db:
                events.record(db, "trainer", "late")
        with store.write() as db:
            events.record(db, "trainer", "in time")
        store.engine.dispose()
