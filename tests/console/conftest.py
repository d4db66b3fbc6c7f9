import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from flowsift.client import GatewayClient
from flowsift.client.alerts import AlertClient

expect.set_options(timeout=30_000)


# Playwright keeps an event loop running in this thread, which other packages' tests must not meet.
@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(browser):
    """`tab()` is a page in a browser profile of its own. A script error fails the test."""
    contexts, errors = [], []

    def tab():
        contexts.append(browser.new_context(viewport={"width": 1280, "height": 800}))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        return page

    yield tab
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def analyst(deployment):
    """`analyst(name)` is a client with that role."""
    gateway = deployment.gateway
    return lambda name: GatewayClient(gateway.url, gateway.create_token(name, "analyst").secret)


@pytest.fixture
def visit(tab):
    """`visit(client, model, page)` signs a new tab in as the client, and opens the page."""

    def visit(client, model, name="review"):
        page = tab()
        page.goto(f"{client.sign_in_link()}#/{model}/{name}")
        expect(page.locator("main[aria-busy=false]")).to_be_visible()
        return page

    return visit


@pytest.fixture
def asked(deployment, model, traffic):
    """A model with two classes and no labels, whose queue holds the first 12 synthetic flows."""
    gateway = deployment.gateway
    gateway.ensure_model(model, traffic[0].schema)
    gateway.configure(model, {"round_labels": 10**9})
    gateway.add_class(model, "benign", benign=True)
    gateway.add_class(model, "scan")
    AlertClient(gateway, model).request_reviews(traffic[0].take(slice(12)))
    return model


@pytest.fixture(scope="session")
def trained(deployment, teach, traffic, until):
    """A model with a champion, and with reviews that the trainer chose, audits among them."""
    gateway, name = deployment.gateway, "console"
    gateway.ensure_model(name, traffic[0].schema)
    gateway.add_class(name, "benign", benign=True)
    batches = {"batch_flows": 2_000, "batch_seconds": 10**6, "batch_labels": 40}
    teach(gateway, name, slice(500), audit_share=0.25, alert_delay=0, **batches)
    assert gateway.train(name).champion
    assert gateway.await_serving(name, 1)
    deployment.inference.predict(name, traffic[0].take(slice(1_000, 3_000)))
    until(lambda: gateway.model_status(name).queue >= 20)
    return name
