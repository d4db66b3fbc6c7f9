import json
import queue
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import httpx
from rig.cluster import GATEWAYS, INFERENCES, NAMES, eventually, metric, monitor
from rig.postgres import binaries

from flowsift.client import InferenceClient
from flowsift.flows import wire
from flowsift.flows.errors import Unauthenticated
from flowsift.v1 import inference_pb2 as pb
from flowsift.v1.inference_pb2_grpc import InferenceServiceStub

CALLS = "flowsift_grpc_request_seconds_count"


def calls(cluster):
    return [metric(cluster.monitors[name], CALLS) for name in INFERENCES]


def test_replicas_keep_one_budget_and_lease_no_review_twice(cluster, ops, model, teach, traffic):
    teach(
        ops,
        model,
        slice(50),
        labels_per_day=240,
        labels_per_hour=10,
        batch_labels=50,
        batch_seconds=2,
    )

    def queued():
        for start in (0, 2_000):
            cluster.inference.predict(model, traffic[0].take(slice(start, start + 2_000)))
        return ops.model_status(model).queue > 30

    eventually(queued)
    with ThreadPoolExecutor(8) as analysts:
        leases = analysts.map(lambda n: cluster.gateways[n % 2].lease(model), range(24))
        leased = [review.id for lease in leases for review in lease]
    assert len(leased) == len(set(leased)) == 10


def test_two_trainers_run_a_round_once(cluster, ops, served):
    assert ops.status().services["trainer"].replicas == 2

    def registered():
        found = cluster.mlflow("GET", "model-versions/search", filter=f"name = '{served}'")
        return len(found["model_versions"])

    before = registered()
    cluster.gateways[1].train(served)
    assert registered() == before + 1


def test_client_balances_and_fails_over_in_mid_stream(cluster, served, traffic):
    batches = [traffic[0].take(slice(size)) for size in range(1, 9)]
    with InferenceClient(cluster.addresses(*INFERENCES), cluster.token) as client:
        before = calls(cluster)
        for flows in batches:
            client.predict(served, flows)
        assert calls(cluster) == [count + 4 for count in before]

        source, sizes = queue.Queue(), []
        source.put(batches[0])
        for verdicts in client.stream(served, iter(source.get, None)):
            sizes.append(len(verdicts))
            if len(sizes) == 1:
                cluster.processes[INFERENCES[0]].send_signal(signal.SIGSTOP)
                for flows in (*batches[1:], None):
                    source.put(flows)
                eventually(source.empty)
                cluster.kill(INFERENCES[0])
        assert sizes == list(range(1, 9))
        assert all(client.predict(served, flows).version == 1 for flows in batches)


def test_revoked_token_stops_at_every_replica(cluster, ops, served):
    token = ops.create_token("sensor", "probe")
    for name in INFERENCES:
        with InferenceClient(cluster.addresses(name), token.secret) as client:
            assert client.get_model(served).name == served
    ops.revoke_token(token.id)

    def is_refused(name):
        with InferenceClient(cluster.addresses(name), token.secret) as client:
            try:
                client.get_model(served)
            except Unauthenticated:
                return True

    eventually(lambda: all(map(is_refused, INFERENCES)))
    assert next(ops.events()).action == "token.revoke"


def test_sigterm_lets_calls_in_flight_finish(cluster, served, traffic):
    request = pb.PredictRequest(model=served)
    wire.encode_flows(traffic[0].take(slice(5)), request.packed)
    inference, gateway = INFERENCES[1], GATEWAYS[1]

    def terminate(name):
        cluster.processes[name].terminate()
        eventually(lambda: monitor(cluster.monitors[name], "/readyz").text == "draining\n")

    def requests():
        yield request
        answers.get()
        terminate(inference)
        yield request

    def body():
        yield b'{"name": '
        # Its first half has been read once a later request is answered.
        cluster.gateways[1].model(served)
        terminate(gateway)
        yield b'"late"}'

    answers, token = queue.Queue(), f"Bearer {cluster.token}"
    with grpc.insecure_channel(cluster.addresses(inference)) as channel:
        stream = InferenceServiceStub(channel).PredictStream
        for answer in stream(requests(), metadata=[("authorization", token)]):
            answers.put(answer)
    assert answers.qsize() == 1
    url = f"{cluster.gateways[1].url}/api/v1/models/{served}/classes"
    headers = {"Authorization": token, "Content-Type": "application/json"}
    assert httpx.post(url, content=body(), headers=headers, timeout=60).json()["name"] == "late"
    for name in (inference, gateway):
        stopped = cluster.processes.pop(name)
        stopped.communicate(timeout=60)
        assert stopped.returncode == 0


def test_logs_are_json_and_no_secret_or_address_reaches_them_or_mlflow(
    cluster, ops, served, bucket
):
    s3, env = bucket
    secrets = [cluster.token, cluster.registry_secret, cluster.postgres.password]
    secrets += [env["AWS_SECRET_ACCESS_KEY"], "192.0.2.", "198.51.100."]
    assert "192.0.2." in next(ops.labels(served)).flow.context["src_ip"]
    logs = "".join((cluster.folder / f"{name}.log").read_text() for name in NAMES)
    assert all(
        {"time", "level", "service", "message"} <= set(json.loads(line))
        for line in logs.splitlines()
    )
    assert f"{served} now serves version 1" in logs
    objects = s3.list_objects_v2(Bucket="models")["Contents"]
    artifacts = b"".join(
        s3.get_object(Bucket="models", Key=o["Key"])["Body"].read() for o in objects
    )
    dump = [binaries() / "pg_dump", "--schema=mlflow", "--data-only", cluster.database]
    tables = subprocess.run(dump, capture_output=True, check=True).stdout
    assert served.encode() in tables
    for secret in secrets:
        assert secret.encode() not in logs.encode() + artifacts + tables


def test_every_metric_that_an_alert_names_is_exported(cluster, ops, served, pytestconfig):
    rules = (pytestconfig.rootpath / "deploy/prometheus/alerts.yaml").read_text()
    exported = "".join(monitor(port, "/metrics").text for port in cluster.monitors.values())
    for name in set(re.findall(r"flowsift_\w+", rules)):
        assert re.search(f"^{name}[ {{]", exported, re.MULTILINE), name
    assert metric(cluster.monitors[GATEWAYS[0]], "flowsift_labels", model=served) == 200
