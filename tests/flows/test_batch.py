import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowsift.flows import wire
from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput, Conflict, FlowsiftError
from flowsift.flows.frames import from_frame, from_matrix
from flowsift.flows.records import context_records, feature_records, from_records
from flowsift.flows.schema import Schema
from flowsift.v1 import inference_pb2 as pb

text = st.none() | st.text(max_size=4)
records = st.lists(
    st.fixed_dictionaries({"a": st.none() | st.floats(width=32), "kind": text, "host": text}),
    min_size=1,
    max_size=40,
)


def batch(rows):
    features = [{"a": row["a"], "kind": row["kind"]} for row in rows]
    context = [{"host": row["host"]} for row in rows]
    return from_records(features, context, [row["host"] for row in rows], categories=["kind"])


def content(flows):
    ids = flows.ids.tolist() if flows.ids else [None] * len(flows)
    return feature_records(flows), context_records(flows), ids


@given(records)
def test_flows_survive_the_wire(rows):
    assert content(wire.flows_from_bytes(wire.flows_to_bytes(batch(rows)))) == content(batch(rows))


@given(records, st.integers(0, 40))
def test_a_batch_cut_in_two_joins_to_itself(rows, cut):
    whole = batch(rows)
    joined = FlowBatch.concat([whole.take(slice(cut)), whole.take(slice(cut, None))])
    assert content(joined) == content(whole)


@given(records)
def test_fingerprints_are_equal_exactly_when_features_are(rows):
    flows = batch(rows)
    keys = [tuple(record.values()) for record in feature_records(flows)]
    prints = flows.fingerprints().tolist()
    assert len(set(keys)) == len(set(prints)) == len(set(zip(keys, prints, strict=True)))


def test_fingerprints_never_change_because_the_store_keeps_them():
    assert from_records([{"a": 1.5, "kind": "tcp"}]).fingerprints().tolist() == [
        -374530477187369797
    ]


@given(records, st.data())
def test_damaged_bytes_give_flows_or_a_clear_error(rows, data):
    damaged = bytearray(wire.flows_to_bytes(batch(rows)))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        flows = wire.flows_from_bytes(bytes(damaged))
    except FlowsiftError:
        return
    assert all(len(column.tolist()) == len(flows) for column in flows.categories)


def test_features_are_matched_by_name_and_converted_by_kind():
    offered = from_records([{"extra": 1, " LAND ": 1.0, "Bytes": "12", "up": True}])
    flows, errors = offered.conform(Schema(("bytes", "up"), ("land",)))
    assert (feature_records(flows), errors) == ([{"bytes": 12, "up": 1, "land": "1"}], {})


def test_text_in_a_number_is_that_flows_error_alone():
    flows, errors = from_records([{"a": 1}, {"a": "many"}, {"a": None}]).conform(Schema(("a",)))
    assert errors == {1: 'the feature "a" must be a number, not "many"'}
    assert flows.numbers[0, 0] == 1
    assert math.isnan(flows.numbers[2, 0])


@pytest.mark.parametrize(
    ("offered", "error", "message"),
    [
        (Schema(("a",)), BadInput, 'needs the feature "b"'),
        (Schema(("a", "b", "B")), BadInput, '"b" is named twice'),
        (Schema(("a", "b"), (), "nfdump"), Conflict, "from zeek, and these are from nfdump"),
        (Schema(("a", "b"), (), "zeek", "2"), Conflict, 'feature set "1"'),
    ],
)
def test_flows_that_do_not_fit_are_refused_with_the_reason(offered, error, message):
    with pytest.raises(error, match=message):
        Schema(("a", "b"), (), "zeek", "1").positions_in(offered)


@pytest.mark.parametrize("code", [-2, 1])
def test_a_code_outside_its_values_is_refused(code):
    column = pb.TextColumn(name="kind", values=["tcp"], codes=np.int32(code).tobytes())
    with pytest.raises(BadInput, match='"kind" must be from -1 to 0'):
        wire.decode_flows(pb.PackedFlows(count=1, categories=[column]))


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pa.table])
def test_every_kind_of_table_gives_the_same_flows(kind):
    table = kind({"n": [1, None], "proto": ["tcp", None], "src": ["a", "b"], "uid": [7, 8]})
    assert content(from_frame(table, context=["src"], ids="uid")) == (
        [{"n": 1, "proto": "tcp"}, {"n": None, "proto": None}],
        [{"src": "a"}, {"src": "b"}],
        ["7", "8"],
    )


def test_a_matrix_needs_a_name_for_each_column():
    assert feature_records(from_matrix([[1, 2]], ["a", "b"])) == [{"a": 1, "b": 2}]
    with pytest.raises(BadInput, match="1 names"):
        from_matrix([[1, 2]], ["a"])
