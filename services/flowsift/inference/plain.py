"""The plain form of requests and responses: named values for each flow."""

from typing import Any

from google.protobuf.struct_pb2 import Struct

from flowsift.flows.batch import FlowBatch
from flowsift.flows.records import from_records
from flowsift.flows.schema import Schema
from flowsift.flows.verdicts import Verdicts
from flowsift.v1 import inference_pb2 as pb


def decode_plain(request: pb.PredictRequest, schema: Schema) -> FlowBatch:
    if not request.flows:
        return FlowBatch.empty(schema)
    return from_records(
        [_values(flow.features) for flow in request.flows],
        [_values(flow.context) for flow in request.flows],
        [flow.id for flow in request.flows],
        request.exporter,
        request.feature_set,
        schema.categories,
    )


def encode_plain(verdicts: Verdicts, request: pb.PredictRequest) -> pb.PredictResponse:
    response = pb.PredictResponse(version=verdicts.version, classes=verdicts.classes)
    measures = {name: values.tolist() for name, values in verdicts.measures.items()}
    alert = verdicts.alert.tolist()
    columns = zip(
        request.flows,
        verdicts.names,
        verdicts.probabilities.tolist(),
        verdicts.uncertainty.tolist(),
        verdicts.uncertain.tolist(),
        verdicts.novelty.tolist(),
        strict=True,
    )
    for row, (flow, label, probabilities, uncertainty, uncertain, novelty) in enumerate(columns):
        response.verdicts.add(
            id=flow.id,
            label=label,
            probabilities=dict(zip(verdicts.classes, probabilities, strict=True)) if label else {},
            confidence=1 - uncertainty,
            uncertainty=uncertainty,
            uncertain=uncertain,
            novelty=novelty,
            version=verdicts.version,
            alert=alert[row],
            no_model=not verdicts.version,
            error=verdicts.errors.get(row),
            measures={name: values[row] for name, values in measures.items()},
        )
    return response


def _values(struct: Struct) -> dict[str, Any]:
    fields = struct.fields
    values = {}
    for name in fields:
        value = fields[name]
        kind = value.WhichOneof("kind")
        values[name] = None if kind is None or kind == "null_value" else getattr(value, kind)
    return values
