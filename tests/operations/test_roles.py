"""Every operation in the OpenAPI document, and every RPC in the .proto file, with every role."""

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from flowsift.client import GatewayClient
from flowsift.flows.errors import Unauthenticated
from flowsift.v1 import inference_pb2 as pb

# The policy, stated apart from the code. An operation that is not listed must refuse all but ops.
ANYONE = {"me", "sign_out"}
ANALYST = set(
    """status model_status list_models get_model list_classes add_class change_class merge_class
    list_reviews lease_reviews get_review label_review label_reviews skip_review undo_reviews
    hold_review release_review get_evidence get_overview describe_settings take_webhook
    list_annotations list_labels correct_label withdraw_label list_versions list_moves list_alerts
    get_alert mark_alert list_suppressions suppress lift_suppression request_reviews
    create_link""".split()  # noqa: SIM905
)
# An ops token for some models must not reach these.
UNLIMITED_OPS = {"list_tokens", "create_token", "revoke_token", "list_events", "metrics"}
STRANGERS = ("none", "wrong", "revoked", "expired", "link")


@pytest.fixture(scope="module")
def callers(deployment, teach, until):
    """Secrets by who holds them. The model "walk" is "ours"."""
    gateway = deployment.gateway
    teach(gateway, "walk", slice(5))
    secrets = {"none": "", "wrong": "fs_" + "a" * 43}
    for role in ("probe", "analyst", "ops"):
        for reach, models in {"all": (), "ours": ["walk"], "other": ["another"]}.items():
            secrets[role, reach] = gateway.create_token(f"{role}-{reach}", role, models).secret
    revoked = gateway.create_token("revoked", "ops")
    gateway.revoke_token(revoked.id)
    secrets["revoked"] = revoked.secret
    secrets["expired"] = gateway.create_token("expired", "ops", days=1e-9).secret
    secrets["link"] = gateway.sign_in_link().partition("=")[2]
    return secrets


def headers(secret):
    return {"authorization": f"Bearer {secret}"} if secret else {}


def expected(caller, operation, path):
    if caller in STRANGERS:
        return 401
    role, reach = caller
    allowed = role == "ops" or operation in ANYONE or (role == "analyst" and operation in ANALYST)
    allowed &= reach != "other" or "{model}" not in path
    allowed &= reach == "all" or operation not in UNLIMITED_OPS
    return "admitted" if allowed else 403


def test_every_endpoint_admits_only_its_roles_and_models(deployment, callers):
    wrong, walked = [], set()
    with httpx.Client(base_url=deployment.gateway.url, timeout=60) as http:
        for path, methods in http.get("/openapi.json").json()["paths"].items():
            for method, operation in methods.items():
                name, parameters = operation["operationId"], operation.get("parameters", ())
                walked.add(name)
                url = path.format_map({p["name"]: 10**9 for p in parameters} | {"model": "walk"})
                for caller, secret in callers.items():
                    status = http.request(method, url, headers=headers(secret)).status_code
                    outcome = status if status in (401, 403, 429, 500) else "admitted"
                    if outcome != expected(caller, name, path):
                        wrong.append((name, caller, status))
    assert wrong == []
    assert walked >= ANYONE | ANALYST | UNLIMITED_OPS


def test_every_rpc_admits_only_probes_and_ops_of_its_model(deployment, callers):
    service, outcomes = pb.DESCRIPTOR.services_by_name["InferenceService"], {}
    with grpc.insecure_channel(deployment.home.address("inference")) as channel:
        for method in service.methods:
            call = channel.stream_stream(f"/{service.full_name}/{method.name}")
            request = getattr(pb, method.input_type.name)(model="walk").SerializeToString()
            for caller, secret in callers.items():
                answers = call(iter([request]), 60, list(headers(secret).items()))
                code = answers.code() if next_fails(answers) else grpc.StatusCode.OK
                refused = code.name in ("UNAUTHENTICATED", "PERMISSION_DENIED", "INTERNAL")
                outcomes[method.name, caller] = code.name if refused else "admitted"
        health = health_pb2_grpc.HealthStub(channel)
        for answer in (health.Check, lambda request: next(health.Watch(request))):
            assert answer(health_pb2.HealthCheckRequest()).status == 1

    def wanted(caller):
        if caller in STRANGERS:
            return "UNAUTHENTICATED"
        return "PERMISSION_DENIED" if "analyst" in caller or "other" in caller else "admitted"

    assert outcomes == {key: wanted(key[1]) for key in outcomes}


def next_fails(answers):
    try:
        next(answers)
    except grpc.RpcError:
        return True
    return False


def test_limited_token_neither_sees_nor_creates_other_models(deployment, callers, teach, model):
    teach(deployment.gateway, model, slice(5))
    with GatewayClient(deployment.gateway.url, callers["ops", "ours"]) as limited:
        assert [found.name for found in limited.models()] == ["walk"]
        assert [found.name for found in limited.status().models] == ["walk"]
    url, body = (
        f"{deployment.gateway.url}/api/v1/models",
        {"name": "x", "features": {"a": "number"}},
    )
    assert httpx.post(url, json=body, headers=headers(callers["ops", "ours"])).status_code == 403


def test_embedded_mlflow_admits_only_unlimited_ops(deployment, callers):
    paths = ["/", "/health", "/api/2.0/mlflow/registered-models/search", "/graphql"]
    with httpx.Client(base_url=deployment.home.address("registry"), timeout=60) as http:
        for caller, secret in callers.items():
            codes = {http.get(path, headers=headers(secret)).status_code for path in paths}
            if caller == ("ops", "all"):
                assert 200 in codes
            else:
                assert codes == {401 if caller in STRANGERS else 403}, caller


def test_web_page_cannot_use_a_signed_in_browser(deployment):
    mlflow = f"{deployment.home.address('registry')}/api/2.0/mlflow/experiments/search"
    links = f"{deployment.gateway.url}/api/v1/links"
    with httpx.Client(timeout=60) as browser:
        link = deployment.gateway.sign_in_link()
        assert browser.get(link).status_code == 303
        assert httpx.get(link).status_code == 401
        for url in (mlflow, links):
            own = str(httpx.URL(url).copy_with(path="/")).rstrip("/")
            codes = [
                browser.post(url, json={"max_results": 1}, headers=origin).status_code
                for origin in (
                    {"Origin": o} for o in (own, "http://127.0.0.1:1", "null", "http://[")
                )
            ]
            assert codes[0] in (200, 201)
            assert codes[1:] == [403] * 3


def test_state_is_closed_to_other_users_and_holds_no_token(deployment):
    for entry in deployment.home.path.iterdir():
        assert entry.stat().st_mode & 0o077 == 0, entry
    token = deployment.gateway.create_token("hashed", "probe")
    files = [f for name in ("data", "cache") for f in (deployment.home.path / name).glob("*.*")]
    kept = b"".join(f.read_bytes() for f in [*files, deployment.log] if f.is_file())
    assert b"hashed" in kept
    assert token.secret.encode() not in kept
    assert deployment.token.encode() not in kept


def test_audit_trail_says_who_did_what(deployment, teach, model):
    teach(deployment.gateway, model, slice(5))
    token = deployment.gateway.create_token("night shift", "ops")
    with GatewayClient(deployment.gateway.url, token.secret) as gateway:
        gateway.configure(model, {"queue_size": 5})
        gateway.pause(model)
        deployment.gateway.revoke_token(token.id)
        with pytest.raises(Unauthenticated):
            gateway.resume(model)
    trail = [(event["actor"], event["action"]) for event in deployment.json("audit", "--last", 4)]
    assert trail == [
        ("ops", "token.create"),
        ("night shift", "model.configure"),
        ("night shift", "promotion.pause"),
        ("ops", "token.revoke"),
    ]
