from dataclasses import replace

import numpy as np
import pytest

from flowsift.flows.batch import FlowBatch
from flowsift.learning import drift
from flowsift.learning.selection import choose_reviews, join_waiting
from flowsift.learning.training import train_candidate
from flowsift.scoring.measures import uncertainty
from flowsift.scoring.pool import Pool
from flowsift.scoring.shortlist import Shortlist
from flowsift.settings.learning import resolve

DEFAULT = resolve()


@pytest.fixture(scope="module")
def known(blobs, knowing):
    knowledge = knowing(blobs([0] * 60 + [1] * 20))
    return knowledge, train_candidate(knowledge, DEFAULT, 0).bundle


def shortlisted(bundle, *batches):
    shortlist = Shortlist(batches[0].schema, DEFAULT.shortlist_rules(), 0)
    for flows in batches:
        said = bundle and bundle.predict(flows)
        shortlist.offer(flows, bundle, said, said and uncertainty("diff", said.probabilities))
    return shortlist.drain()


def choose(pool, knowledge, bundle, limit=None, settings=DEFAULT):
    none = FlowBatch.empty(pool.flows.schema)
    return choose_reviews(pool, knowledge, none, bundle, limit, settings, 0)


def flood(flow, count, seed=0):
    flows = flow.take(np.zeros(count, np.int64))
    jitter = np.random.default_rng(seed).uniform(0.99, 1.01, flows.numbers.shape)
    return replace(flows, numbers=(flows.numbers * jitter).astype(np.float32))


def test_a_flood_is_one_review_with_a_count_and_stays_one(blobs, known):
    knowledge, bundle = known
    first = blobs([5], 3).flows
    pool = shortlisted(bundle, blobs([0] * 5_000, 1).flows, flood(first, 100_000))
    chosen = choose(pool, knowledge, bundle)
    assert [count for count in chosen.counts if count > 100] == [100_000]
    rest, gained = join_waiting(shortlisted(bundle, flood(first, 500, 1)), first)
    assert (len(rest), gained.tolist()) == (0, [500])


@pytest.mark.parametrize("has_model", [True, False])
def test_odd_flows_among_many_reach_review(blobs, known, has_model):
    knowledge, bundle = known[0], known[1] if has_model else None
    odd = blobs([0] * 5, 2).flows
    odd.numbers[range(5), range(5)] = 1e14
    pool = shortlisted(bundle, blobs([0] * 100_000, 1).flows, odd, blobs([0] * 50_000, 4).flows)
    assert len(pool) <= 6 * DEFAULT.lane_size
    asked = pool.flows.take(choose(pool, knowledge, bundle).rows)
    assert np.isin(odd.fingerprints(), asked.fingerprints()).all()


@pytest.mark.parametrize("limit", [0, 1, 7])
def test_repeats_count_towards_the_limit_and_every_review_has_a_reason(blobs, known, limit):
    chosen = choose(Pool.whole(blobs(np.arange(300) % 4, 1).flows, 0), *known, limit)
    assert len(set(chosen.rows)) + len(chosen.repeats) == limit
    assert len(chosen.reasons) == len(chosen.rows)


def test_a_labelled_flow_is_not_chosen_as_a_new_one(known):
    assert not len(choose(Pool.whole(known[0].labels.flows, 0), *known).rows)


def test_drift_names_the_feature_that_moved_and_no_other(blobs):
    def summary(shift):
        profile, doubt = None, np.zeros(1_000, np.float32)
        for seed in range(5):
            flows = blobs([0] * 1_000, seed).flows
            flows.numbers[:, 2] *= shift if seed >= 2 else 1
            profile = drift.observe(profile, flows, doubt, np.ones(1_000, np.int64))
        found = drift.summarise(profile, flows.schema.names)
        return [feature["name"] for feature in found["features"] if feature["drifted"]]

    assert (summary(1), summary(3)) == ([], ["c"])
