from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flowsift.readers import window


def count(flows, cuts=(), memory=None):
    """Flows are rows of (time, source, destination, port, unanswered)."""
    flows, memory = np.array(flows, float), {} if memory is None else memory
    parts = []
    for start, stop in pairwise([0, *sorted(cuts), len(flows)]):
        time, source, destination, port, unanswered = flows[start:stop].T
        hosts = source.astype(np.uint64), destination.astype(np.uint64)
        found = window.count(memory, time, *hosts, port, unanswered > 0)
        parts.append(np.stack(list(found.values()), axis=1))
    return np.concatenate(parts)


def by_definition(flows):
    for at, (time, source, destination, _, _) in enumerate(flows):
        both = []
        for minute in (time // 60, time // 60 - 1):
            recent = [flow for flow in flows[: at + 1] if flow[0] // 60 == minute]
            out = [flow for flow in recent if flow[1] == source]
            into = [flow for flow in recent if flow[2] == destination]
            both.append(
                [
                    *(len(out), len({f[2] for f in out}), len({f[3] for f in out})),
                    *(sum(f[4] for f in out), len(into), len({f[1] for f in into})),
                    sum(f[2] == destination for f in out),
                ]
            )
        yield np.max(both, axis=0)


few = st.integers(0, 3)


@given(
    st.lists(st.tuples(st.integers(0, 250), few, few, few, st.booleans()), min_size=1, max_size=40),
    st.lists(st.integers(0, 40), max_size=5),
)
def test_counts_match_their_definition_wherever_batches_end(flows, cuts):
    np.testing.assert_array_equal(count(flows, cuts), list(by_definition(flows)))


def test_forgetting_bounds_memory_and_ignores_batch_size():
    size, random = 5 * window.GENERATION, np.random.default_rng(0)
    flows = random.integers(0, [120, 300_000, 50, 9, 2], (size, 5))
    memory = {}
    np.testing.assert_array_equal(count(flows, memory=memory), count(flows, range(7, size, 30_001)))
    assert len(memory["pair_keys"]) < 2.1 * window.GENERATION


def test_flow_without_a_time_has_no_counts_and_adds_to_none():
    found = count([(1, 1, 1, 1, 0), (np.nan, 1, 1, 1, 0), (2, 1, 1, 1, 0)])
    np.testing.assert_array_equal(found[:, 0], [1, np.nan, 2])
