import httpx
import pytest

from flowsift.client import GatewayClient


@pytest.fixture
def http(deployment):
    headers = {"Authorization": f"Bearer {deployment.token}"}
    with httpx.Client(base_url=f"{deployment.gateway.url}/api/v1", headers=headers) as client:
        yield client


@pytest.fixture
def analyst(deployment):
    """`analyst(name)` is a client with that role."""
    gateway = deployment.gateway
    return lambda name: GatewayClient(gateway.url, gateway.create_token(name, "analyst").secret)


@pytest.fixture
def queued(deployment, model, traffic, until):
    """A model with no labels, two classes, and one batch's reviews waiting."""
    gateway, flows = deployment.gateway, traffic[0].take(slice(500))
    gateway.ensure_model(model, flows.schema)
    gateway.configure(model, {"batch_flows": 500, "batch_seconds": 10**6, "round_labels": 10**9})
    for name in ("benign", "scan"):
        gateway.add_class(model, name)
    deployment.inference.predict(model, flows)
    until(lambda: gateway.model_status(model).queue >= 10)
    return model
