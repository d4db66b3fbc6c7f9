import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flowsift.flows.records import from_records
from flowsift.flows.verdicts import Verdicts
from flowsift.probe.output import encode
from flowsift.readers import FlowTable

text = st.text(min_size=1, max_size=5)


@given(text, text, text, st.floats(0, 1, width=32))
def test_any_text_stays_text(name, flow_id, error, uncertainty):
    flows = from_records([{"a": 1}] * 2, [{name: error}, {}], [flow_id, "b"])
    table = FlowTable("csv", flows, np.array([2, 9]), None, None, {}, (), 0)
    scores = np.array([uncertainty, np.nan], np.float32)
    labels = np.array([0, -1], np.int32)
    verdicts = Verdicts(
        3, (name,), labels, scores[:, None], scores, scores > 0, scores, scores > 0, {1: error}
    )
    first, second = map(json.loads, bytes(encode(table, verdicts, True)).splitlines())
    assert np.float32(first.pop("uncertainty")) == uncertainty
    assert first == {
        "label": name,
        "version": 3,
        "line": 2,
        "id": flow_id,
        "context": {name: error},
    }
    assert (second["label"], second["uncertainty"], second["error"]) == (None, None, error)
