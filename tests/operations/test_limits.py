"""Each stated limit, against services whose memory is capped."""

import gzip
import resource
import threading
from dataclasses import replace
from http.client import HTTPConnection
from statistics import median

import grpc
import httpx
import numpy as np
import psutil
import pytest
from overload import PREDICT, overload
from rig.up import children

from flowsift.flows import wire
from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput, TooLarge
from flowsift.flows.schema import Schema
from flowsift.flows.text import TextColumn
from flowsift.v1 import inference_pb2 as pb

MIB = 2**20


@pytest.fixture
def capped(deployment, champion):
    """Gateway and inference get 512 MiB more than they have, and must be the same afterwards."""
    before = children(psutil.Process(deployment.process.pid))
    limits = {
        before[name]: before[name].rlimit(resource.RLIMIT_DATA) for name in ("gateway", "inference")
    }
    for process, (_, hard) in limits.items():
        process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + 512 * MIB, hard))
    yield deployment
    for process, limit in limits.items():
        process.rlimit(resource.RLIMIT_DATA, limit)
    assert children(psutil.Process(deployment.process.pid)) == before


def status_of(deployment, message, **options):
    with grpc.insecure_channel(deployment.home.address("inference")) as channel:
        token = [("authorization", f"Bearer {deployment.token}")]
        call = channel.unary_unary(PREDICT).future(message, 60, token, **options)
        return call.code().name, call.details()


def test_grpc_messages_past_a_limit_are_refused(capped, champion):
    def packed(**fields):
        return pb.PredictRequest(
            model=champion, packed=pb.PackedFlows(**fields)
        ).SerializeToString()

    plain_flow = pb.PredictRequest(flows=[{}]).SerializeToString()
    header = pb.PredictRequest(model=champion).SerializeToString()
    cases = {
        "larger than max": packed(numbers=bytes(wire.MAX_MESSAGE_BYTES)),
        "at most 262,144 flows": packed(count=2**31 - 1),
        "holds at most": header + plain_flow * (wire.MAX_FLOWS + 1),
        "more than 2,000 columns": packed(number_names=["a"] * 2_001),
        "not the protobuf message": b"\xff" * 100,
    }
    for cause, message in cases.items():
        assert cause in status_of(capped, message)[1]
    # A message that is small, but would take gigabytes once it is unpacked or parsed.
    bomb = status_of(capped, packed(numbers=bytes(60 * MIB)), compression=grpc.Compression.Gzip)
    assert bomb[0] == "UNIMPLEMENTED"
    assert status_of(capped, header + plain_flow * 30_000_000)[0] == "OUT_OF_RANGE"


def test_rest_bodies_past_a_limit_are_refused(capped, champion):
    headers = {"Authorization": f"Bearer {capped.token}", "Content-Type": "application/json"}
    base = f"{capped.gateway.url}/api/v1/models/{champion}"
    with httpx.Client(base_url=base, headers=headers, timeout=60) as http:
        for path, limit in {"/labels": 4, "/imports": 64}.items():
            refused = http.post(path, content=(b" " * MIB for _ in range(limit + 1)))
            assert (refused.status_code, f"{limit} MiB" in refused.text) == (413, True)
        packed = {"Content-Encoding": "gzip"}
        assert http.post(
            "/labels", content=gzip.compress(bytes(64 * MIB), 1), headers=packed
        ).is_client_error
        assert http.post("/labels", content=b"[" * MIB).is_client_error
        assert http.post("/classes", json={"name": "x" * 201}).status_code == 422
        long_note = {"label": "benign", "note": "x" * 2_001}
        assert http.put("/reviews/1/label", json=long_note).status_code == 422
    # An upload that says it is too large is refused before any of it is sent.
    connection = HTTPConnection(httpx.URL(base).host, httpx.URL(base).port, timeout=60)
    declared = headers | {"Content-Length": str(2**30 + 1)}
    connection.request("POST", f"{httpx.URL(base).path}/imports/packed", headers=declared)
    assert connection.getresponse().status == 413
    connection.close()


def test_columns_and_classes_are_limited(capped, model):
    with pytest.raises(TooLarge, match="2,000"):
        capped.inference.ensure_model(model, Schema(tuple(map(str, range(2_001)))))
    with pytest.raises(TooLarge, match="200 characters"):
        capped.inference.ensure_model(model, Schema(("x" * 201,)))
    flows = FlowBatch(Schema(("a",)), np.zeros((100_000, 1), np.float32), (), {})
    with pytest.raises(BadInput, match="256"):
        capped.gateway.import_flows(model, flows, TextColumn.of(map(str, range(100_000))))


def test_endless_categories_and_long_texts_are_answered_and_not_kept(
    capped, model, teach, traffic, until
):
    teach(capped.gateway, model, slice(20))
    flows = traffic[0].take(np.zeros(200_000, int)).without_context()
    many = TextColumn.of(map(str, range(len(flows))))
    assert (
        len(capped.inference.predict("shared", replace(flows, categories=(many, many)))) == 200_000
    )
    long = TextColumn.of(["x" * 20 * MIB])
    one = replace(
        flows.take(slice(1)), categories=(long, many.take(slice(1))), context={"note": long}
    )
    capped.inference.predict(model, one)
    (review,) = until(lambda: list(capped.gateway.reviews(model)))
    assert len(review.flow.features["protocol"]) <= 1_000
    assert len(review.flow.context["note"]) <= 1_000


def test_file_that_unpacks_past_the_limit_is_refused(deployment, tmp_path):
    bomb = tmp_path / "bomb.csv.gz"
    bomb.write_bytes(gzip.compress(b"a,b\n") + gzip.compress(b"1,2\n" * MIB) * 1_000)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    assert (
        "unpacks to more than 2 GiB"
        in deployment.run("inspect", bomb, check=False, preexec_fn=cap).stderr
    )


def test_guessing_tokens_is_cut_off_while_others_carry_on(capped):
    # From an address of its own, which the other tests do not need afterwards.
    transport = httpx.HTTPTransport(local_address="127.0.0.2")
    with httpx.Client(base_url=f"{capped.gateway.url}/api/v1", transport=transport) as http:

        def status(secret):
            return http.get("/me", headers={"Authorization": f"Bearer {secret}"}).status_code

        codes = [status(f"guess-{n}") for n in range(100)]
        assert set(codes[:30]) == {401}
        assert 429 in codes
        assert status(capped.token) == 200


def test_silent_strangers_hold_no_place(deployment, champion, traffic):
    done = threading.Event()
    with grpc.insecure_channel(deployment.home.address("inference")) as channel:
        calls = [channel.stream_unary(PREDICT).future(iter(done.wait, True), 60) for _ in range(80)]
        codes = {call.code().name for call in calls}
        done.set()
    assert codes <= {"UNAUTHENTICATED", "RESOURCE_EXHAUSTED"}
    assert deployment.inference.predict(champion, traffic[0].take(slice(2))).version == 1


def test_five_times_capacity_is_turned_away_with_memory_bounded(deployment, champion, traffic):
    server = children(psutil.Process(deployment.process.pid))["inference"]
    address = deployment.home.address("inference")
    outcome = overload(address, deployment.token, champion, traffic[0], server, seconds=3)
    assert set(outcome.waits) == {"OK", "RESOURCE_EXHAUSTED"}
    assert median(outcome.waits["RESOURCE_EXHAUSTED"]) < median(outcome.waits["OK"])
    assert max(outcome.memory) - outcome.memory[0] < 500 * MIB
    assert deployment.inference.predict(champion, traffic[0].take(slice(2))).version == 1
