import subprocess
import sys
from dataclasses import replace

import grpc
import numpy as np
import pytest
from google.protobuf.json_format import ParseDict
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from flowsift.client import InferenceClient
from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput, Conflict, Forbidden, NotFound, Unauthenticated
from flowsift.flows.records import feature_records, from_records
from flowsift.flows.schema import Schema
from flowsift.v1 import inference_pb2 as pb
from flowsift.v1.inference_pb2_grpc import InferenceServiceStub


@pytest.fixture
def channel(deployment):
    with grpc.insecure_channel(deployment.inference.address) as channel:
        yield channel


@pytest.fixture
def plain(deployment, channel):
    """Predict from JSON, as grpcurl sends it."""
    metadata = [("authorization", f"Bearer {deployment.token}")]
    call = InferenceServiceStub(channel).Predict
    return lambda **request: call(ParseDict(request, pb.PredictRequest()), metadata=metadata)


@pytest.fixture
def flows(traffic):
    return traffic[0].take(slice(5_000, 5_200))


def test_verdicts_are_right_and_consistent(deployment, champion, traffic, flows):
    verdicts = deployment.inference.predict(champion, flows, ["ent", "DIFF"])
    truth = traffic[1].take(slice(5_000, 5_200)).tolist()
    assert np.mean(np.array(verdicts.names) == truth) > 0.9
    assert verdicts.version == 1
    np.testing.assert_allclose(verdicts.probabilities.sum(axis=1), 1, atol=1e-5)
    top = np.sort(verdicts.probabilities)
    np.testing.assert_allclose(verdicts.confidence, top[:, -1] - top[:, -2], atol=1e-5)
    np.testing.assert_array_equal(verdicts.measures["DIFF"], verdicts.uncertainty)
    threshold = deployment.inference.get_model(champion).threshold
    np.testing.assert_array_equal(verdicts.uncertain, verdicts.confidence <= threshold)


def test_plain_packed_and_streamed_forms_agree(deployment, champion, flows, plain):
    packed = deployment.inference.predict(champion, flows)
    request = [{"features": row, "id": str(n)} for n, row in enumerate(feature_records(flows))]
    verdicts = plain(model=champion, flows=request).verdicts
    assert [(v.id, v.label) for v in verdicts] == [(str(n), c) for n, c in enumerate(packed.names)]
    each = [[v.probabilities[name] for name in packed.classes] for v in verdicts]
    np.testing.assert_allclose(each, packed.probabilities, atol=1e-6)
    parts = [flows.take(slice(1)), flows.take(slice(1, 1)), flows.take(slice(1, None))]
    streamed = list(deployment.inference.stream(champion, parts))
    assert [name for part in streamed for name in part.names] == packed.names


def test_odd_values_are_normal_and_one_bad_flow_does_not_fail_its_batch(champion, flows, plain):
    good = feature_records(flows)[0]
    odd = good | {"duration": None, "bytes_in": "inf", "protocol": "sctp", "extra": [1]}
    rows = [good, good | {"duration": "long"}, odd, {"bytes_out": 1e300}]
    verdicts = plain(model=champion, flows=[{"features": row} for row in rows]).verdicts
    assert [bool(verdict.label) for verdict in verdicts] == [True, False, True, True]
    assert [v.error for v in verdicts if v.error] == [
        'the feature "duration" must be a number, not "long"'
    ]


def test_column_order_case_and_extra_columns_do_not_matter(deployment, champion, flows):
    rows = [{"x": 1} | {k.upper(): r[k] for k in reversed(r)} for r in feature_records(flows)]
    np.testing.assert_array_equal(
        deployment.inference.predict(champion, from_records(rows)).probabilities,
        deployment.inference.predict(champion, flows).probabilities,
    )


def test_errors_name_their_cause(deployment, champion, flows):
    inference = deployment.inference
    with pytest.raises(NotFound, match='no model "absent"'):
        inference.predict("absent", flows)
    with pytest.raises(NotFound, match='no model "absent"'):
        list(inference.stream("absent", [flows]))
    fewer = FlowBatch(Schema(flows.schema.numbers), flows.numbers)
    with pytest.raises(BadInput, match='"protocol", "state", which these flows lack'):
        inference.predict(champion, fewer)
    with pytest.raises(BadInput, match='no measure "gini"'):
        inference.predict(champion, flows, ["gini"])


def test_ensure_model_is_idempotent_and_no_model_is_a_normal_state(deployment, model, flows, plain):
    schema = replace(flows.schema, exporter="zeek")
    created = deployment.inference.ensure_model(model, schema)
    assert (created.schema, created.version) == (schema, 0)
    assert deployment.inference.ensure_model(model, schema) == created
    (verdict,) = plain(model=model, flows=[{"features": feature_records(flows)[0]}]).verdicts
    assert (verdict.no_model, verdict.label, verdict.uncertainty) == (True, "", 1)
    with pytest.raises(Conflict, match="needs the feature"):
        deployment.inference.ensure_model(model, Schema(("other",)))
    with pytest.raises(Conflict, match="from zeek, and these are from nfdump"):
        deployment.inference.predict(
            model, replace(flows, schema=replace(schema, exporter="nfdump"))
        )


def test_a_token_works_at_once_within_its_role_until_revoked(deployment, champion, flows, until):
    def predict(secret):
        with InferenceClient(deployment.inference.address, secret) as client:
            try:
                return client.predict(champion, flows).version
            except (Forbidden, Unauthenticated) as error:
                return type(error)

    create = deployment.gateway.create_token
    probe = create("sensor", "probe")
    assert predict(probe.secret) == 1
    assert predict("guess") is Unauthenticated
    assert predict(create("reader", "analyst").secret) is Forbidden
    assert predict(create("elsewhere", "probe", ["another"]).secret) is Forbidden
    deployment.gateway.revoke_token(probe.id)
    until(lambda: predict(probe.secret) is Unauthenticated)


def test_health_and_reflection_are_served(deployment, channel):
    assert deployment.inference.is_ready()
    database = ProtoReflectionDescriptorDatabase(channel)
    assert "flowsift.v1.InferenceService" in database.get_services()
    assert database.FindFileContainingSymbol("flowsift.v1.PredictRequest").package == "flowsift.v1"


def test_inference_imports_no_training_library():
    heavy = "{'sklearn', 'xgboost', 'mlflow', 'pandas', 'pyarrow'}"
    code = f"import sys, flowsift.inference.server; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_unknown_method_or_service_gets_its_standard_status(channel):
    with pytest.raises(grpc.RpcError) as caught:
        channel.unary_unary("/flowsift.v1.InferenceService/Guess")(b"")
    assert caught.value.code() == grpc.StatusCode.UNIMPLEMENTED
    health = health_pb2_grpc.HealthStub(channel)
    with pytest.raises(grpc.RpcError) as caught:
        health.Check(health_pb2.HealthCheckRequest(service="other"))
    assert caught.value.code() == grpc.StatusCode.NOT_FOUND
