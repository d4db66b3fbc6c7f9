"""`status`."""

import sys
from typing import Any

import click

from flowsift.cli.connection import Connection, connection_options, json_option
from flowsift.cli.output import echo_json, echo_table
from flowsift.flows.errors import Unavailable


@click.command()
@json_option
@connection_options
def status(connection: Connection, as_json: bool) -> None:
    """Show services, champions and queues. Exits 0 only when all services are ready."""
    try:
        with connection.gateway() as gateway:
            state = gateway.status().model_dump(mode="json")
    except Unavailable as error:
        away = {"ready": False, "replicas": 0, "problems": [str(error)]}
        state = {"ready": False, "services": {"gateway": away}, "models": [], "mlflow": None}
    # A heartbeat outlives its process by some seconds, so ask inference itself where we can.
    if connection.inference_address or not connection.gateway_url:
        seen = state["services"].setdefault("inference", {"replicas": 0, "problems": []})
        seen["ready"] = _inference_answers(connection)
        state["ready"] &= seen["ready"]
    state["gateway"] = connection.gateway_url or connection.home.address("gateway")
    state["inference"] = connection.inference_address or connection.home.address("inference")
    if as_json:
        echo_json(state)
    else:
        addresses = state | {"registry": state["mlflow"]}
        services = state["services"].items()
        echo_table(
            ["service", "ready", "replicas", "address"],
            ([name, s["ready"], s["replicas"], addresses.get(name)] for name, s in services),
        )
        columns = ["name", "champion", "challenger", "queue", "labels", "reference", "flows_seen"]
        if state["models"]:
            click.echo()
            echo_table(["model", *columns[1:]], ([m[c] for c in columns] for m in state["models"]))
        notes = [f"{name}: {text}" for name, s in services for text in s["problems"]]
        for model in state["models"]:
            paused = [f"promotion is paused ({model['paused']})"] if model["paused"] else []
            notes += [
                f"{model['name']}: {text}" for text in paused + model["problems"] + _live(model)
            ]
        if notes:
            click.echo("\n" + "\n".join(notes))
    sys.exit(0 if state["ready"] else 1)


def _live(model: dict[str, Any]) -> list[str]:
    """Each class's recall and the figures on alerts, with their 95% intervals."""
    live = model["health"].get("live")
    if not live or not live["audits"]:
        return []
    shares = {f"recall of {name!r}": share for name, share in live["recall"].items()}
    shares |= {
        key.replace("_", " "): live[key] for key in ("alert_precision", "false_alerts_a_day")
    }
    figures = [
        f"{name} unknown"
        if share["value"] is None
        else f"{name} {share['value']:,.2f} ({share['low']:,.2f} to {share['high']:,.2f})"
        for name, share in shares.items()
        if share
    ]
    return [f"from {live['audits']:,} audits: {'; '.join(figures)}"]


def _inference_answers(connection: Connection) -> bool:
    try:
        with connection.inference() as inference:
            return inference.is_ready()
    except Unavailable:
        return False
