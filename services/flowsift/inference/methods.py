"""The methods that the gRPC server offers: ours, and the standard health and reflection."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_reflection.v1alpha import reflection, reflection_pb2

from flowsift.flows.errors import NotFound
from flowsift.inference.servicer import Servicer
from flowsift.inference.switchboard import Call, Steps
from flowsift.v1 import inference_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["InferenceService"].full_name
HEALTH = "grpc.health.v1.Health"
MAX_WATCHERS = 1_000


@dataclass(frozen=True)
class Method:
    """`answer` takes a request and its caller, who is None for a `public` method.

    One that `streams` answers each message in turn. One that `waits` may use the database.
    With `then`, a unary call goes on with those steps instead of ending.
    """

    request: Any
    answer: Callable[[Any, Any], Any]
    streams: bool = False
    waits: bool = False
    public: bool = False
    then: Callable[[Call, bytes], Steps] | None = None


class Health:
    """Of the whole server, which is also that of its one service."""

    def __init__(self) -> None:
        self._status = HealthCheckResponse(status="NOT_SERVING")
        self._lock, self._watchers = threading.Lock(), set[Call]()

    def set(self, serving: bool) -> None:
        with self._lock:
            self._status = HealthCheckResponse(status="SERVING" if serving else "NOT_SERVING")
            for call in self._watchers:
                call.tell(self._status.SerializeToString())

    def check(self, request: HealthCheckRequest, _: None) -> HealthCheckResponse:
        if request.service not in ("", SERVICE):
            raise NotFound(f'the only service is "{SERVICE}"')
        return self._status

    def first_look(self, request: HealthCheckRequest, _: None) -> HealthCheckResponse:
        known = request.service in ("", SERVICE)
        return self._status if known else HealthCheckResponse(status="SERVICE_UNKNOWN")

    def watch(self, call: Call, first: bytes) -> Steps:
        if len(self._watchers) >= MAX_WATCHERS:
            yield call.finish(None, "RESOURCE_EXHAUSTED", "too many callers watch our health")
            return
        yield call.send(first)
        told = HealthCheckResponse.FromString(first)
        with self._lock:
            if told.status != told.SERVICE_UNKNOWN:
                self._watchers.add(call)
                if told != self._status:
                    call.tell(self._status.SerializeToString())
        try:
            yield call.until_gone()
        finally:
            with self._lock:
                self._watchers.discard(call)


def methods(servicer: Servicer, health: Health) -> dict[bytes, Method]:
    """By the path that a call names."""
    mirror: Any = reflection.ReflectionServicer([SERVICE, HEALTH, reflection.SERVICE_NAME])
    table = {
        f"{SERVICE}/Predict": Method(pb.PredictRequest, servicer.predict),
        f"{SERVICE}/PredictStream": Method(pb.PredictRequest, servicer.predict, streams=True),
        f"{SERVICE}/GetModel": Method(pb.GetModelRequest, servicer.get_model),
        f"{SERVICE}/EnsureModel": Method(pb.EnsureModelRequest, servicer.ensure_model, waits=True),
        f"{SERVICE}/ReadAlerts": Method(pb.ReadAlertsRequest, servicer.read_alerts, waits=True),
        f"{HEALTH}/Check": Method(HealthCheckRequest, health.check, public=True),
        f"{HEALTH}/Watch": Method(
            HealthCheckRequest, health.first_look, public=True, then=health.watch
        ),
        f"{reflection.SERVICE_NAME}/ServerReflectionInfo": Method(
            reflection_pb2.ServerReflectionRequest,
            lambda request, _: next(mirror.ServerReflectionInfo([request], None)),
            streams=True,
            public=True,
        ),
    }
    return {f"/{path}".encode(): method for path, method in table.items()}
