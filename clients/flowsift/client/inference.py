"""Calls the gRPC service."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from flowsift.flows import errors, wire
from flowsift.flows.batch import FlowBatch
from flowsift.flows.schema import Schema
from flowsift.flows.verdicts import Verdicts
from flowsift.v1 import inference_pb2 as pb
from flowsift.v1.inference_pb2_grpc import InferenceServiceStub

_ERRORS = {kind.grpc_status: kind for kind in errors.KINDS}
_TRY_AGAIN = ("UNAVAILABLE", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED", "CANCELLED")
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # The default grows to two minutes, long after a restarted server is back.
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.initial_reconnect_backoff_ms", 200),
]


@dataclass(frozen=True)
class ModelInfo:
    """`version` is 0, and `classes` empty, while the model has no champion."""

    name: str
    schema: Schema
    classes: tuple[str, ...]
    version: int
    measure: str
    threshold: float


class InferenceClient:
    """Safe to share between threads. Failures raise the errors of `flowsift.flows.errors`."""

    def __init__(self, address: str, token: str, probe: str = "", timeout: float = 30) -> None:
        self.address = address
        self._probe = probe
        self._timeout = timeout
        self._metadata = (("authorization", f"Bearer {token}"),)
        self._channel = grpc.insecure_channel(address, _OPTIONS)
        self._stub = InferenceServiceStub(self._channel)

    def predict(self, model: str, flows: FlowBatch, measures: Sequence[str] = ()) -> Verdicts:
        """One verdict for each flow, in order."""
        request = self._request(model, flows, measures)
        try:
            return wire.decode_verdicts(self._stub.Predict(request, self._timeout, self._metadata))
        except grpc.RpcError as error:
            raise self._translate(error) from None

    def stream(
        self, model: str, batches: Iterable[FlowBatch], measures: Sequence[str] = ()
    ) -> Iterator[Verdicts]:
        """Verdicts for each batch, in order. `batches` is read ahead, in another thread."""
        failures: list[Exception] = []

        def requests() -> Iterator[pb.PredictRequest]:
            # gRPC would swallow the caller's own exception and report UNKNOWN.
            try:
                for flows in batches:
                    yield self._request(model, flows, measures)
            except Exception as error:
                failures.append(error)

        call = self._stub.PredictStream(requests(), metadata=self._metadata)
        try:
            yield from map(wire.decode_verdicts, call)
        except grpc.RpcError as error:
            raise self._translate(error) from None
        finally:
            call.cancel()
        if failures:
            raise failures[0]

    def get_model(self, model: str) -> ModelInfo:
        request = pb.GetModelRequest(model=model)
        try:
            return _info(self._stub.GetModel(request, self._timeout, self._metadata).model)
        except grpc.RpcError as error:
            raise self._translate(error) from None

    def ensure_model(self, model: str, schema: Schema) -> ModelInfo:
        """Creates the model unless it exists."""
        request = pb.EnsureModelRequest(model=model, schema=wire.encode_schema(schema))
        try:
            return _info(self._stub.EnsureModel(request, self._timeout, self._metadata).model)
        except grpc.RpcError as error:
            raise self._translate(error) from None

    def is_ready(self) -> bool:
        try:
            health: Any = health_pb2_grpc.HealthStub(self._channel)
            answer = health.Check(health_pb2.HealthCheckRequest(), timeout=5)
        except grpc.RpcError:
            return False
        return bool(answer.status == health_pb2.HealthCheckResponse.SERVING)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _request(self, model: str, flows: FlowBatch, measures: Sequence[str]) -> pb.PredictRequest:
        request = pb.PredictRequest(
            model=model,
            probe=self._probe,
            exporter=flows.schema.exporter,
            feature_set=flows.schema.feature_set,
            measures=measures,
        )
        wire.encode_flows(flows, request.packed)
        return request

    def _translate(self, error: grpc.RpcError) -> errors.FlowsiftError:
        status, details = error.code().name, error.details() or ""
        # gRPC reports an oversized message as exhaustion, but trying again would never help.
        if status == "RESOURCE_EXHAUSTED" and "larger than max" in details:
            return errors.TooLarge(f"{details}: send fewer flows at a time")
        if status in _TRY_AGAIN:
            return errors.Unavailable(f"inference at {self.address} is unavailable: {details}")
        return _ERRORS.get(status, errors.FlowsiftError)(details)


def _info(model: pb.Model) -> ModelInfo:
    schema = wire.decode_schema(model.schema)
    return ModelInfo(
        model.name, schema, tuple(model.classes), model.version, model.measure, model.threshold
    )
