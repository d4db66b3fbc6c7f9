"""Finds or creates a model's project, and points its webhook at the gateway."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from flowsift.client import GatewayClient
from flowsift.client.gateway import path
from flowsift.client.resources import Token
from flowsift.flows.errors import BadInput, Conflict, Forbidden, Unauthenticated
from flowsift.label_studio import tasks
from flowsift.label_studio.api import LabelStudio

TOKEN_NAME = "label-studio"
ACTIONS = ["ANNOTATION_CREATED", "ANNOTATIONS_CREATED", "ANNOTATION_UPDATED", "ANNOTATIONS_DELETED"]


@dataclass(frozen=True)
class Project:
    """`gateway` acts as an analyst, with the same token as the webhook."""

    id: int
    gateway: GatewayClient
    has_webhook: bool


@contextmanager
def open_project(
    studio: LabelStudio,
    gateway: GatewayClient,
    model: str,
    title: str,
    public_url: str,
    say: Callable[[str], None],
) -> Iterator[Project]:
    project = _find_or_create(studio, gateway, model, title)
    ending = f"/api/v1{path(model, 'label-studio')}"
    hooks = studio.call("GET", "/webhooks/", project=project)
    hook = next((each for each in hooks if each["url"].endswith(ending)), None)
    given = (hook["headers"].get("Authorization", "") if hook else "").removeprefix("Bearer ")
    analyst = _as_analyst(gateway, model, given)
    wanted = {
        "url": public_url.rstrip("/") + ending,
        "headers": {"Authorization": f"Bearer {analyst.token}"},
        "send_for_all_actions": False,
        "actions": ACTIONS,
        "is_active": True,
    }
    has_webhook = True
    try:
        if hook:
            studio.call("PATCH", f"/webhooks/{hook['id']}/", wanted)
        else:
            studio.call("POST", "/webhooks/", wanted | {"project": project})
    except (BadInput, Forbidden) as error:
        say(f"{error}\nWithout a webhook, this command fetches the annotations, a little later.")
        has_webhook = False
    try:
        yield Project(project, analyst, has_webhook)
    finally:
        # A token that no webhook carries is of no further use.
        if not has_webhook and analyst.token not in (gateway.token, given):
            gateway.revoke_token(analyst.call(Token, "GET", "/me").id)


def _find_or_create(studio: LabelStudio, gateway: GatewayClient, model: str, title: str) -> int:
    description = f"Reviews of the flowsift model {model}."
    classes = gateway.model(model).classes
    if not classes:
        raise Conflict(f'"{model}" has no classes to choose from: create some in the console')
    for found in studio.call("GET", "/projects/", title=title, page_size=100)["results"]:
        if found["title"] == title:
            if found["description"] != description:
                raise Conflict(
                    f'the project "{title}" is for something else: name one with --title'
                )
            return int(found["id"])
    body = {"title": title, "description": description, "label_config": tasks.config(classes)}
    return int(studio.call("POST", "/projects/", body)["id"])


def _as_analyst(gateway: GatewayClient, model: str, known: str) -> GatewayClient:
    """Everyone in Label Studio can read a webhook's token, so it is never ops'."""
    if gateway.call(Token, "GET", "/me").role == "analyst":
        return gateway
    with suppress(Unauthenticated):
        if (
            known
            and (again := gateway.acting_as(known)).call(Token, "GET", "/me").role == "analyst"
        ):
            return again
    return gateway.acting_as(str(gateway.create_token(TOKEN_NAME, "analyst", [model]).secret))
