"""Alert groups as events of the Elastic Common Schema."""

from collections.abc import Mapping, Sequence
from ipaddress import ip_address
from typing import Any

from flowsift.alerts.columns import Columns
from flowsift.alerts.community import PROTOCOLS, community_ids, protocol_number
from flowsift.store.alerts import examples
from flowsift.store.tables import Alert, Model, now

Event = dict[str, Any]
ECS_VERSION = "8.17.0"
_TRANSPORTS = {number: name for name, number in reversed(PROTOCOLS.items())}
_ROLES = ("source", "source_port", "destination", "destination_port", "protocol")


def alert_events(
    model: Model, groups: Sequence[Alert], names: Mapping[int, str], gateway: str
) -> list[Event]:
    """The ports and the Community ID are those of the group's example."""
    columns = Columns(examples(model, groups))
    ends = zip(*(columns.text(role).tolist() for role in _ROLES), strict=True)
    return [
        _event(model, alert, names[alert.class_id], gateway, community, *values)
        for alert, community, values in zip(groups, community_ids(columns), ends, strict=True)
    ]


def overflow_event(model: Model, budget: int, groups: int, flows: int) -> Event:
    return {
        "@timestamp": now().isoformat(),
        "ecs": {"version": ECS_VERSION},
        "message": f"{groups:,} alert groups of the last day did not fit the budget of {budget:,}",
        "event": {"kind": "metric", "module": "flowsift", "dataset": "flowsift.overflow"},
        "flowsift": {"model": model.name, "budget": budget, "groups": groups, "flows": flows},
    }


def _event(
    model: Model,
    alert: Alert,
    name: str,
    gateway: str,
    community: str | None,
    source: str | None,
    source_port: str | None,
    destination: str | None,
    destination_port: str | None,
    protocol: str | None,
) -> Event:
    number = protocol_number(protocol, source)
    if number in (1, 58):
        source_port = destination_port = None
    between = f" from {source} to {destination}" if source and destination else ""
    event = {
        "@timestamp": alert.first_at.isoformat(),
        "ecs": {"version": ECS_VERSION},
        "message": f"{name}{between}: {alert.count:,} flow{'s' * (alert.count > 1)}",
        "event": {
            "kind": "alert",
            "category": ["intrusion_detection", "network"],
            "type": ["info"],
            "module": "flowsift",
            "dataset": "flowsift.alert",
            "id": f"{model.name}-{alert.id}",
            "sequence": alert.sequence,
            "created": alert.created_at.isoformat(),
            "start": alert.first_at.isoformat(),
            "end": alert.last_at.isoformat(),
            "risk_score": round(100 * alert.confidence, 2),
            "url": gateway and f"{gateway}/#/{model.name}/alerts?id={alert.id}",
        },
        "rule": {"name": name, "ruleset": model.name, "version": str(alert.version)},
        "source": _end(source, source_port),
        "destination": _end(destination, destination_port),
        "network": {
            "community_id": community,
            "transport": _TRANSPORTS.get(number or 0),
            "iana_number": number and str(number),
        },
        "observer": {"name": alert.probe, "product": "flowsift", "type": "ids"},
        "flowsift": {
            "model": model.name,
            "alert": alert.id,
            "label": name,
            "confidence": round(alert.confidence, 4),
            "flows": alert.count,
            "example_id": alert.external_id,
            "signature": alert.flow.context.get("signature"),
        },
    }
    return _without_blanks(event)


def _end(address: str | None, port: str | None) -> Event:
    """Elasticsearch refuses a whole event whose `ip` or `port` is malformed."""
    try:
        ip = str(ip_address((address or "").partition("%")[0]))
    except ValueError:
        ip = None
    known = port and port.isdecimal() and len(port) <= 5
    return {"address": address, "ip": ip, "port": int(port or 0) if known else None}


def _without_blanks(event: Event) -> Event:
    inner = {k: _without_blanks(v) if isinstance(v, dict) else v for k, v in event.items()}
    return {key: value for key, value in inner.items() if value not in (None, "", {})}
