"""The webhook always, and a real Label Studio if LABEL_STUDIO names its program."""

import os
import socket
import subprocess
from contextlib import suppress
from xml.etree.ElementTree import fromstring

import httpx
import pytest

from flowsift.client.gateway import path
from flowsift.client.label_studio import Outcome
from flowsift.client.resources import Class
from flowsift.label_studio.api import LabelStudio
from flowsift.label_studio.tasks import config

KEY = "0123456789abcdef0123456789abcdef01234567"


def choice(alias):
    return [
        {"from_name": "class", "to_name": "why", "type": "choices", "value": {"choices": [alias]}}
    ]


def stored(gateway, model):
    return {label.review_id: label.label for label in gateway.labels(model)}


def test_webhooks_may_repeat_and_come_out_of_order(asked, analyst):
    client = analyst("studio")
    first, second = (review.id for review in client.lease(asked, 2))

    def send(action, **content):
        event = {"action": action, "project": {"id": 1}, **content}
        return client.call(Outcome, "POST", path(asked, "label-studio"), json=event)

    def annotation(key, review, name, second):
        task = {"id": key, "data": {"flowsift_review": review}}
        time = f"2027-01-01T00:00:{second:02}Z"
        return {
            "id": key,
            "task": task,
            "result": choice(name),
            "completed_by": 7,
            "updated_at": time,
        }

    send("ANNOTATION_UPDATED", annotation=annotation(1, first, "scan", 2))
    late = [annotation(1, first, "benign", 1), annotation(2, second, "benign", 1)]
    odd = [annotation(3, "other", "scan", 1), annotation(4, second, "no such class", 1)]
    outcome = send("ANNOTATIONS_CREATED", annotation=late + odd)
    assert (outcome.applied, len(outcome.ignored)) == (1, 2)
    assert stored(client, asked) == {first: "scan", second: "benign"}
    assert {label.analyst for label in client.labels(asked)} == {"studio/7"}
    assert [send("ANNOTATIONS_DELETED", annotations=[{"id": 1}]).applied for _ in "12"] == [1, 0]
    send("ANNOTATION_UPDATED", annotation=annotation(1, first, "scan", 3))
    assert send("PROJECT_UPDATED").applied == 0
    assert stored(client, asked) == {second: "benign"}
    assert client.model_status(asked).queue == 11


def test_class_names_stay_text_in_the_config_and_merged_ones_stay():
    names = ['"/><Script>', "$flow"]
    classes = [Class(id=key, name=name, benign=False) for key, name in enumerate(names, 1)]
    merged = config(classes[:1], config(classes))
    values = [each.get("value") for each in fromstring(merged).iter("Choice")]
    assert values == [names[0], "\N{FULLWIDTH DOLLAR SIGN}flow (merged)"]
    assert config(classes[:1], merged) == merged


@pytest.fixture(scope="module")
def studio(tmp_path_factory, until):
    if not (program := os.environ.get("LABEL_STUDIO")):
        pytest.skip("set LABEL_STUDIO to the label-studio program")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder, url = tmp_path_factory.mktemp("label-studio"), f"http://127.0.0.1:{port}"
    quiet = {"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false"}
    quiet |= {
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
    }
    # By default it sends no webhook to a private address, and the gateway is on loopback.
    env = os.environ | quiet | {"SSRF_PROTECTION_ENABLED": "false"}
    command = [
        program,
        "start",
        "--no-browser",
        "--internal-host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    command += ["--username", "test@example.org", "--password", KEY, "--user-token", KEY]

    def is_up():
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", timeout=60).is_success

    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [*command, "--enable-legacy-api-token"], env=env, stdout=log, stderr=log
        )
    try:
        until(is_up, 600)
        yield LabelStudio(url, KEY)
    finally:
        process.kill()
        process.wait()


@pytest.mark.timeout(900)
def test_a_real_project_is_filled_and_its_annotations_come_back(deployment, trained, studio, until):
    gateway = deployment.gateway

    def run(key=KEY):
        options = ("--url", studio.url, "--key", key, "--tasks", 15, "--once")
        return int(deployment.run("label-studio", "-m", trained, *options).stdout.split("/")[-1])

    def tasks():
        every = {"project": project, "fields": "all"}
        return {
            t["data"]["flowsift_review"]: t for t in studio.call("GET", "/tasks/", **every)["tasks"]
        }

    def annotate(review, name):
        where = f"/tasks/{given[review]['id']}/annotations/"
        return f"/annotations/{studio.call('POST', where, {'result': choice(alias[name])})['id']}/"

    project = run()
    given, waiting = tasks(), {review.id: review for review in gateway.reviews(trained)}
    alias = {each.name: f"class-{each.id}" for each in gateway.model(trained).classes}
    assert len(given) == 15
    assert studio.call("GET", f"/projects/{project}/")["model_version"] == "flowsift"
    for key, task in given.items():
        hint = waiting[key].suggestion
        said = [(each["result"], each["score"]) for each in task["predictions"]]
        assert said == (
            [(choice(alias[hint.label]), hint.probabilities[hint.label])] if hint else []
        )

    first, second, third, elsewhere, *_ = given
    made = annotate(first, "scan")
    until(lambda: stored(gateway, trained).get(first) == "scan")
    studio.call("PATCH", made, {"result": choice(alias["benign"])})
    until(lambda: stored(gateway, trained).get(first) == "benign")
    studio.call("DELETE", made)
    until(lambda: first not in stored(gateway, trained))

    # What the webhook misses is fetched by the next run.
    made = annotate(second, "scan")
    until(lambda: second in stored(gateway, trained))
    (hook,) = studio.call("GET", "/webhooks/", project=project)
    assert gateway.token not in hook["headers"]["Authorization"]
    studio.call("PATCH", f"/webhooks/{hook['id']}/", {"is_active": False})
    studio.call("DELETE", made)
    annotate(third, "brute force")
    gateway.label(trained, elsewhere, "benign")
    gateway.change_class(trained, int(alias["brute force"][6:]), name="guessing <b>")
    assert run(studio.call("POST", "/token/")["token"]) == project
    labels = stored(gateway, trained)
    assert (second in labels, labels[third]) == (False, "guessing <b>")
    assert elsewhere not in tasks()
    assert len(tasks()) == 16
    assert "guessing &lt;b&gt;" in studio.call("GET", f"/projects/{project}/")["label_config"]
    assert [token.name for token in gateway.tokens()].count("label-studio") == 1
