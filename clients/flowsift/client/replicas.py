"""Channels to the inference replicas, taken in turn."""

import time
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import grpc

from flowsift.client.transport import Tls, with_scheme
from flowsift.flows.errors import BadInput
from flowsift.v1.inference_pb2_grpc import InferenceServiceStub

REST_SECONDS = 2
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # The default grows to two minutes, long after a restarted server is back.
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.initial_reconnect_backoff_ms", 200),
    # A name with several addresses, such as a headless service's, is balanced too.
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.dns_min_time_between_resolutions_ms", 5_000),
    # A machine that vanishes closes no connection.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Each channel has its own connection, since workers share a port by connection.
    ("grpc.use_local_subchannel_pool", 1),
]


@dataclass
class Replica:
    channel: grpc.Channel
    stub: InferenceServiceStub = field(init=False)
    resting_until: float = 0

    def __post_init__(self) -> None:
        self.stub = InferenceServiceStub(self.channel)

    def rest(self) -> None:
        self.resting_until = time.monotonic() + REST_SECONDS


class Replicas:
    def __init__(self, addresses: str, tls: Tls) -> None:
        self.every = [Replica(_channel(address, tls)) for address in addresses.split(",")]
        self._turns = count()

    def in_turn(self) -> list[Replica]:
        """The order in which one call tries them. Those that have just failed come last."""
        if len(self.every) == 1:
            # Another address or worker may be behind the same name.
            return self.every * 2
        first, now = next(self._turns) % len(self.every), time.monotonic()
        rotated = self.every[first:] + self.every[:first]
        return sorted(rotated, key=lambda replica: replica.resting_until > now)


def _channel(address: str, tls: Tls) -> grpc.Channel:
    scheme, target = with_scheme(address, "grpc", tls).split("://")
    if scheme == "grpc":
        # A proxy from the environment must not be handed a token in the clear.
        return grpc.insecure_channel(target, [*_OPTIONS, ("grpc.enable_http_proxy", 0)])
    if tls.key and not tls.cert:
        raise BadInput("a client key needs its certificate")
    files = (tls.ca, tls.key or tls.cert, tls.cert)
    credentials = grpc.ssl_channel_credentials(
        *(Path(f).read_bytes() if f else None for f in files)
    )
    return grpc.secure_channel(target, credentials, _OPTIONS)
