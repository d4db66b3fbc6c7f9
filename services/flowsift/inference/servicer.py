"""Converts requests, hands them to the served model, and converts back."""

from flowsift.access.roles import Caller
from flowsift.alerts.watch import Sender
from flowsift.flows import wire
from flowsift.flows.errors import BadInput, TooLarge
from flowsift.inference.feed import probe_name, read_alerts
from flowsift.inference.follower import Follower
from flowsift.inference.plain import decode_plain, encode_plain
from flowsift.inference.served import Served
from flowsift.store import models
from flowsift.store.database import Store
from flowsift.v1 import inference_pb2 as pb


class Servicer:
    def __init__(self, follower: Follower, store: Store, preset: str) -> None:
        self._follower, self._store, self._preset = follower, store, preset

    def read_alerts(self, request: pb.ReadAlertsRequest, caller: Caller) -> pb.ReadAlertsResponse:
        if not self._served(request.model, caller).entry.benign:
            self._follower.look_again()
        return read_alerts(self._store, self._served(request.model, caller), request, caller)

    def predict(self, request: pb.PredictRequest, caller: Caller) -> pb.PredictResponse:
        served = self._served(request.model, caller)
        if max(request.packed.count, len(request.flows)) > wire.MAX_FLOWS:
            raise TooLarge(f"a request holds at most {wire.MAX_FLOWS:,} flows")
        sender = Sender(caller.name, probe_name(request.probe) or caller.name)
        if not request.HasField("packed"):
            flows = decode_plain(request, served.entry.schema)
            return encode_plain(served.predict(flows, sender, request.measures), request)
        if request.flows:
            raise BadInput("set either `flows` or `packed`, not both")
        flows = wire.decode_flows(request.packed, request.exporter, request.feature_set)
        return wire.encode_verdicts(served.predict(flows, sender, request.measures))

    def get_model(self, request: pb.GetModelRequest, caller: Caller) -> pb.GetModelResponse:
        return pb.GetModelResponse(model=_describe(self._served(request.model, caller)))

    def ensure_model(
        self, request: pb.EnsureModelRequest, caller: Caller
    ) -> pb.EnsureModelResponse:
        caller.require("probe", request.model)
        schema, created = wire.decode_schema(request.schema), False
        # A probe that restarts while the database is down must still get its answer.
        if served := self._follower.served.get(request.model):
            models.require_fit(request.model, served.entry.schema, schema)
        else:
            _, created = models.ensure(
                self._store, request.model, schema, self._preset, caller.name
            )
            self._follower.refresh_catalog()
        model = _describe(self._served(request.model, caller))
        return pb.EnsureModelResponse(model=model, created=created)

    def _served(self, name: str, caller: Caller) -> Served:
        caller.require("probe", name)
        if name not in self._follower.served:
            self._follower.look_again()
        if served := self._follower.served.get(name):
            return served
        raise models.no_such_model(name)


def _describe(served: Served) -> pb.Model:
    return pb.Model(
        name=served.entry.name,
        schema=wire.encode_schema(served.entry.schema),
        classes=served.classes,
        version=served.version,
        measure=served.settings.measure,
        threshold=served.settings.threshold,
    )
