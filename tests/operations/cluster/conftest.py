import logging

import boto3
import pytest
from moto.server import ThreadedMotoServer
from rig.cluster import Cluster, eventually
from rig.postgres import free_port


@pytest.fixture(scope="package")
def bucket():
    """An S3 client, and the settings that send artifacts to its bucket."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    endpoint = f"http://127.0.0.1:{(port := free_port())}"
    env = {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy-s3-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "MLFLOW_S3_ENDPOINT_URL": endpoint,
    }
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in env.items():
            patch.setenv(name, value)
        s3 = boto3.client("s3", endpoint_url=endpoint)
        s3.create_bucket(Bucket="models")
    yield s3, env | {"FLOWSIFT_ARTIFACTS_URL": "s3://models/flowsift"}
    server.stop()


@pytest.fixture(scope="package")
def _cluster(tmp_path_factory, new_postgres, bucket):
    with (
        new_postgres() as postgres,
        Cluster(tmp_path_factory.mktemp("cluster"), postgres, **bucket[1]) as cluster,
    ):
        yield cluster


@pytest.fixture
def cluster(_cluster):
    """Whole, whatever the test before did to it."""
    _cluster.start_missing()
    _cluster.await_ready()
    return _cluster


@pytest.fixture
def ops(cluster):
    return cluster.gateways[0]


@pytest.fixture
def served(ops, teach):
    """A model whose version 1 both replicas serve. Tests share it, and leave it so."""
    if "served" not in [model.name for model in ops.models()]:
        teach(ops, "served", slice(200), batch_seconds=3, auto_promote=False)
        ops.promote("served", ops.train("served").version)
    eventually(lambda: ops.model_status("served").serving == [1, 1])
    return "served"
