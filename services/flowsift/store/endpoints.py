"""Who talked to whom: a flow's addresses and ports, as keys that an index can search."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_network
from socket import AF_INET, AF_INET6, inet_pton
from typing import Any

import numpy as np

from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput
from flowsift.readers.roles import context_roles

roles_of: Any = lru_cache(maxsize=64)(context_roles)
"""`context_roles` of a tuple of names."""


def address_key(text: str) -> bytes:
    """Sorts as addresses do, so that a range is a range of keys. A host name is kept as text."""
    text = text.strip()
    with suppress(OSError, ValueError):
        return b"6" + inet_pton(AF_INET6, text) if ":" in text else b"4" + inet_pton(AF_INET, text)
    return b"t" + text.casefold().encode()[:255]


def address_range(text: str) -> tuple[bytes, bytes]:
    """The first and last key of an address, a host name or a CIDR range."""
    if "/" not in text:
        return address_key(text), address_key(text)
    try:
        network = ip_network(text.strip(), strict=False)
    except ValueError:
        raise BadInput(f'"{text}" is no address range: write one as 192.0.2.0/24') from None
    return address_key(str(network[0])), address_key(str(network[-1]))


def keys(flows: FlowBatch) -> dict[str, list[Any]]:
    """The searchable columns of the table of flows."""
    roles: Mapping[str, str] = roles_of((*flows.context, *flows.schema.names))
    found = {
        role: flows.column(roles.get(role, "")).compact().map(convert, None, object).tolist()
        for role, convert in (
            ("source", address_key),
            ("destination", address_key),
            ("source_port", _port),
            ("destination_port", _port),
        )
    }
    return found | {"likeness": _likeness(flows, roles).tolist()}


def _port(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) <= 5 else None


def _likeness(flows: FlowBatch, roles: Mapping[str, str]) -> np.ndarray:
    """Equal for flows with equal categories and ports, and numbers in the same powers of 4."""
    coarse = np.sign(flows.numbers) * np.ceil(np.log2(1 + np.abs(flows.numbers)) / 2)
    exact = np.isin(flows.schema.numbers, list(roles.values()))
    numbers = np.where(exact, flows.numbers, coarse)
    return FlowBatch(flows.schema, numbers, flows.categories).fingerprints()
