import pytest
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

from flowsift.flows.errors import TooLarge
from flowsift.inference import census
from flowsift.v1 import inference_pb2 as pb

KIND = pb.PredictRequest.DESCRIPTOR


@given(
    st.lists(st.dictionaries(st.text(min_size=1), st.floats() | st.text(), min_size=1), max_size=5),
    st.binary(min_size=1),
)
def test_fields_are_counted_at_every_depth_but_not_inside_bytes(flows, numbers):
    request = pb.PredictRequest(packed=pb.PackedFlows(count=300, numbers=numbers))
    for features in flows:
        request.flows.add().features.update(features)
    # A flow and its Struct; then for each feature an entry, its key, its Value and what that holds.
    fields = 3 + sum(2 + 4 * len(features) for features in flows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(census, "MAX_FIELDS", fields)
        census.check_fields(request.SerializeToString(), KIND)
        patch.setattr(census, "MAX_FIELDS", fields - 1)
        with pytest.raises(TooLarge):
            census.check_fields(request.SerializeToString(), KIND)


def test_message_cut_anywhere_in_a_field_is_refused():
    message = pb.PredictRequest(
        packed=pb.PackedFlows(count=300, numbers=bytes(200))
    ).SerializeToString()
    for length in range(1, len(message)):
        with pytest.raises(DecodeError):
            census.check_fields(message[:length], KIND)
