"""Flows, schemas and verdicts to and from protobuf. No Python runs for each packed flow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput, TooLarge
from flowsift.flows.schema import MAX_COLUMNS, MAX_NAME_LENGTH, Schema
from flowsift.flows.text import TextColumn
from flowsift.flows.verdicts import Verdicts
from flowsift.v1 import inference_pb2 as pb

MAX_MESSAGE_BYTES = 64 * 2**20
MAX_FLOWS = 262_144


def encode_schema(schema: Schema) -> pb.Schema:
    features = [pb.Feature(name=n, kind=pb.FEATURE_KIND_NUMBER) for n in schema.numbers]
    features += [pb.Feature(name=n, kind=pb.FEATURE_KIND_CATEGORY) for n in schema.categories]
    return pb.Schema(features=features, exporter=schema.exporter, feature_set=schema.feature_set)


def decode_schema(message: pb.Schema) -> Schema:
    names: dict[int, list[str]] = {pb.FEATURE_KIND_NUMBER: [], pb.FEATURE_KIND_CATEGORY: []}
    for feature in message.features:
        if feature.kind not in names:
            raise BadInput(f'the feature "{feature.name}" needs a kind: number or category')
        names[feature.kind].append(feature.name)
    numbers, categories = map(tuple, names.values())
    return Schema(numbers, categories, message.exporter, message.feature_set)


def encode_flows(flows: FlowBatch, into: pb.PackedFlows) -> None:
    """Fills a message in place, which saves copying it into its parent."""
    into.count = len(flows)
    into.number_names.extend(flows.schema.numbers)
    into.numbers = flows.numbers.astype("<f4", copy=False).tobytes("F")
    for name, column in zip(flows.schema.categories, flows.categories, strict=True):
        _encode_text(column, into.categories.add(name=name))
    for name, column in flows.context.items():
        _encode_text(column, into.context.add(name=name))
    if flows.ids:
        _encode_text(flows.ids, into.ids)


def decode_flows(message: pb.PackedFlows, exporter: str = "", feature_set: str = "") -> FlowBatch:
    count, names = message.count, tuple(message.number_names)
    if len(names) + len(message.categories) + len(message.context) > MAX_COLUMNS:
        raise TooLarge(f"the flows have more than {MAX_COLUMNS:,} columns")
    numbers = _array(message.numbers, "<f4", count * len(names), "numbers")
    return FlowBatch(
        Schema(names, tuple([c.name for c in message.categories]), exporter, feature_set),
        numbers.reshape(len(names), count).T,
        tuple([_decode_text(column, count, eager=True) for column in message.categories]),
        {c.name[:MAX_NAME_LENGTH]: _decode_text(c, count) for c in message.context},
        _decode_text(message.ids, count) if message.HasField("ids") else None,
    )


def flows_to_bytes(flows: FlowBatch) -> bytes:
    request = pb.PredictRequest(
        exporter=flows.schema.exporter, feature_set=flows.schema.feature_set
    )
    encode_flows(flows, request.packed)
    return request.SerializeToString()


def flows_from_bytes(data: bytes) -> FlowBatch:
    try:
        request = pb.PredictRequest.FromString(data)
    except DecodeError:
        raise BadInput("the flows are not a PredictRequest in protobuf") from None
    return decode_flows(request.packed, request.exporter, request.feature_set)


def encode_verdicts(verdicts: Verdicts) -> pb.PredictResponse:
    response = pb.PredictResponse(version=verdicts.version, classes=verdicts.classes)
    packed = response.packed
    packed.labels = verdicts.labels.tobytes()
    packed.probabilities = verdicts.probabilities.tobytes()
    packed.uncertainty = verdicts.uncertainty.tobytes()
    packed.uncertain = verdicts.uncertain.tobytes()
    packed.novelty = verdicts.novelty.tobytes()
    packed.alert = verdicts.alert.tobytes()
    if verdicts.errors:
        packed.errors.update(verdicts.errors)
    for name, values in verdicts.measures.items():
        packed.measures[name] = values.tobytes()
    return response


def decode_verdicts(response: pb.PredictResponse) -> Verdicts:
    packed, classes = response.packed, tuple(response.classes)
    labels = np.frombuffer(packed.labels, "<i4")
    return Verdicts(
        response.version,
        classes,
        labels,
        np.frombuffer(packed.probabilities, "<f4").reshape(len(labels), len(classes)),
        np.frombuffer(packed.uncertainty, "<f4"),
        np.frombuffer(packed.uncertain, np.bool_),
        np.frombuffer(packed.novelty, "<f4"),
        np.frombuffer(packed.alert, np.bool_),
        dict(packed.errors),
        {name: np.frombuffer(data, "<f4") for name, data in packed.measures.items()},
    )


def _encode_text(column: TextColumn, into: pb.TextColumn) -> None:
    # A slice of a large table still holds the whole table's values.
    if len(column.values) > len(column):
        column = column.compact()
    into.values.extend(column.values)
    into.codes = column.codes.astype("<i4", copy=False).tobytes()


def _decode_text(message: pb.TextColumn, count: int, eager: bool = False) -> TextColumn:
    """Protobuf makes a new string at each access, which suits context: little of it is read."""
    values: Sequence[str] = message.values[:] if eager else message.values
    codes = _array(message.codes, "<i4", count, f'codes of "{message.name}"')
    # For a few flows, Python's min and max cost less than NumPy's.
    ends = codes.tolist() if count < 32 else (codes.min(), codes.max())
    if count and (min(ends) < -1 or max(ends) >= len(values)):
        raise BadInput(f'the codes of "{message.name}" must be from -1 to {len(values) - 1}')
    return TextColumn(codes, values)


def _array(data: bytes, dtype: str, count: int, what: str) -> NDArray[Any]:
    if len(data) != 4 * count:
        raise BadInput(f"the {what} should take {4 * count:,} bytes, not {len(data):,}")
    return np.frombuffer(data, dtype)
