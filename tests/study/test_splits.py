import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowsift.flows.errors import BadInput
from flowsift.study.data import load
from flowsift.study.splits import make_split


@pytest.fixture(scope="module")
def flows(file):
    return load(file)


@settings(max_examples=30)
@given(
    initial=st.integers(0, 100) | st.floats(0, 0.5),
    test=st.integers(0, 200) | st.floats(0, 0.6),
    batches=st.integers(1, 700),
    shuffle=st.booleans(),
)
def test_every_flow_lands_in_exactly_one_part(flows, initial, test, batches, shuffle):
    split = make_split(flows, initial, test, batches, shuffle)
    assert sorted([*split.training.rows, *split.test.rows]) == list(range(600))
    assert all(map(len, split.batches))
    assert (np.diff(split.test.rows) > 0).all()


def test_initial_share_is_of_the_training_flows(flows):
    split = make_split(flows, initial=0.1)
    assert (len(split.initial), len(split.batches), len(split.test)) == (40, 25, 200)


@pytest.mark.parametrize("by_group", [None, "src_ip"])
def test_three_folds_test_every_flow_once(flows, by_group):
    folds = [make_split(flows, fold=fold, by_group=by_group) for fold in range(3)]
    assert sorted(np.concatenate([split.test.rows for split in folds])) == list(range(600))


def test_split_by_group_keeps_a_host_on_one_side(flows, frame):
    split = make_split(flows, by_group="src_ip")
    assert not set(frame.src_ip[split.training.rows]) & set(frame.src_ip[split.test.rows])
    assert 150 < len(split.test) < 250


@pytest.mark.parametrize("column", ["", "Timestamp"])
def test_split_by_time_trains_on_the_past(flows, frame, column):
    split = make_split(flows, 20, shuffle=False, by_time=column)
    times = frame.timestamp[split.training.rows]
    assert times.is_monotonic_increasing
    assert times.max() < frame.timestamp[split.test.rows].min()


def test_thinning_sets_the_training_share_and_spares_the_test_flows(flows, frame):
    split = make_split(flows, thin={"Scan": 0.05, "flood": 0.1})
    shares = frame.label[split.training.rows].value_counts(normalize=True)
    assert shares.tolist() == pytest.approx([0.85, 0.1, 0.05], abs=0.003)
    assert (split.test.rows == make_split(flows).test.rows).all()


def test_class_sorted_file_is_pointed_out_unless_shuffled(flows, frame, save):
    ordered = load(save(frame.sort_values("label")))
    assert "sorted by class" in make_split(ordered, shuffle=False).warnings()[0]
    assert make_split(ordered).warnings() == make_split(flows, shuffle=False).warnings() == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"initial": 400}, "leave none"),
        ({"test": 0.5, "fold": 2}, "3 folds cannot"),
        ({"by_time": ""}, "cannot also be shuffled"),
        ({"by_time": "src_ip", "shuffle": False}, "flow 1 has .*a time is"),
        ({"by_group": "site"}, 'no column "site"'),
        ({"by_group": "src_ip", "test": 1}, "too few or too uneven"),
        ({"thin": {"worm": 0.1}}, 'no class "worm"'),
        ({"thin": {"flood": 0.9}}, "too few flows"),
        ({"thin": {"flood": 0.5, "scan": 0.5}}, "sum to under 1"),
    ],
)
def test_impossible_split_is_refused(flows, options, message):
    with pytest.raises(BadInput, match=message):
        make_split(flows, **options)
