"""Calls the gRPC service."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from flowsift.client.backlog import Backlog
from flowsift.client.replicas import Replica, Replicas
from flowsift.client.transport import Tls
from flowsift.flows import errors, wire
from flowsift.flows.batch import FlowBatch
from flowsift.flows.schema import Schema
from flowsift.flows.verdicts import Verdicts
from flowsift.v1 import inference_pb2 as pb

_ERRORS = {kind.grpc_status: kind for kind in errors.KINDS}
_TRY_AGAIN = ("UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED")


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
    """Safe to share between threads. Failures raise the errors of `flowsift.flows.errors`.

    `address` may list replicas, with commas. Calls take them in turn, and go on to the next when
    one is away or overloaded. `timeout` is for each attempt.
    """

    def __init__(
        self, address: str, token: str, probe: str = "", timeout: float = 30, tls: Tls | None = None
    ) -> None:
        self.address = address
        self._probe = probe
        self._timeout = timeout
        self._metadata = (("authorization", f"Bearer {token}"),)
        self._replicas = Replicas(address, tls or Tls())

    def predict(self, model: str, flows: FlowBatch, measures: Sequence[str] = ()) -> Verdicts:
        """One verdict for each flow, in order."""
        return wire.decode_verdicts(self._call("Predict", self._request(model, flows, measures)))

    def stream(
        self, model: str, batches: Iterable[FlowBatch], measures: Sequence[str] = ()
    ) -> Iterator[Verdicts]:
        """Verdicts for each batch, once and in order. Another thread reads `batches` ahead."""
        backlog = Backlog(self._request(model, flows, measures) for flows in batches)
        untried = self._replicas.in_turn()
        while True:
            replica, answered = untried.pop(0), False
            call = replica.stub.PredictStream(backlog.unanswered(), metadata=self._metadata)
            try:
                for response in call:
                    answered = True
                    backlog.note_answer()
                    yield wire.decode_verdicts(response)
                break
            except grpc.RpcError as error:
                untried = self._replicas.in_turn() if answered else untried
                self._fail_over(error, replica, untried)
            finally:
                call.cancel()
        if backlog.failure:
            raise backlog.failure

    def get_model(self, model: str) -> ModelInfo:
        return _info(self._call("GetModel", pb.GetModelRequest(model=model)).model)

    def ensure_model(self, model: str, schema: Schema) -> ModelInfo:
        """Creates the model unless it exists."""
        request = pb.EnsureModelRequest(model=model, schema=wire.encode_schema(schema))
        return _info(self._call("EnsureModel", request).model)

    def read_alerts(
        self, model: str, after: int = 0, since: float = 0, probe: str = "", flush: bool = False
    ) -> pb.ReadAlertsResponse:
        """A page of alert events after the cursor `after`. See ReadAlerts in the .proto file."""
        request = pb.ReadAlertsRequest(
            model=model, after=after, since=since, probe=probe, flush=flush
        )
        page: pb.ReadAlertsResponse = self._call("ReadAlerts", request)
        return page

    def is_ready(self) -> bool:
        """Whether any replica is."""
        for replica in self._replicas.every:
            health: Any = health_pb2_grpc.HealthStub(replica.channel)
            with suppress(grpc.RpcError):
                answer = health.Check(health_pb2.HealthCheckRequest(), timeout=5)
                if answer.status == health_pb2.HealthCheckResponse.SERVING:
                    return True
        return False

    def close(self) -> None:
        for replica in self._replicas.every:
            replica.channel.close()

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

    def _call(self, method: str, request: object) -> Any:
        """Every method is safe to repeat."""
        untried = self._replicas.in_turn()
        while True:
            replica = untried.pop(0)
            try:
                return getattr(replica.stub, method)(request, self._timeout, self._metadata)
            except grpc.RpcError as error:
                self._fail_over(error, replica, untried)

    def _fail_over(self, error: grpc.RpcError, replica: Replica, untried: list[Replica]) -> None:
        """Raises, unless the next replica is worth a try."""
        failure = self._translate(error)
        if not isinstance(failure, errors.Unavailable) or not untried:
            raise failure from None
        # Asking a busy server again at once would only add to its load.
        if untried[0] is replica and error.code() != grpc.StatusCode.UNAVAILABLE:
            raise failure from None
        replica.rest()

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
