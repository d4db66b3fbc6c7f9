import numpy as np
import pytest

from flowsift.flows.errors import Conflict
from flowsift.learning.blend import weigh
from flowsift.learning.labels import Reason
from flowsift.learning.learners import family
from flowsift.learning.reference import split_reference
from flowsift.learning.training import train_candidate, training_rows
from flowsift.scoring.pool import Pool
from flowsift.settings.learning import resolve

DEFAULT = resolve()
THREE = np.arange(150) % 3


def test_the_default_ensemble_has_two_families_and_learns(blobs, knowing):
    candidate, test = train_candidate(knowing(blobs(THREE)), DEFAULT, 0), blobs(THREE, 1)
    assert len({family(name) for name in candidate.members}) >= 2
    assert sum(candidate.members.values()) == pytest.approx(1)
    assert (candidate.bundle.classify(test.flows) == test.classes).mean() > 0.97


def test_the_order_of_labels_does_not_matter(blobs, knowing):
    labels = blobs(THREE)
    shuffled = labels.take(np.random.default_rng(0).permutation(len(labels)))
    one, other = (
        train_candidate(knowing(each), DEFAULT, 0).bundle.predict(labels.flows).probabilities
        for each in (labels, shuffled)
    )
    np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("preset", ["default", "heal", "dietz"])
def test_a_class_with_one_example_is_kept(blobs, knowing, preset):
    candidate = train_candidate(knowing(blobs([0] * 12 + [1] * 5 + [4])), resolve(preset), 0)
    assert candidate.bundle.class_ids == (0, 1, 4)


def test_one_class_is_refused_with_the_cause(blobs, knowing):
    with pytest.raises(Conflict, match="two classes"):
        train_candidate(knowing(blobs([0] * 9)), DEFAULT, 0)


def test_a_tighter_budget_sheds_trees(blobs, knowing):
    labels = blobs(THREE)
    labels.classes[::4] = 1  # noise, for deep trees
    roomy, tight = (
        train_candidate(knowing(labels), resolve(overrides={"cost_budget": us}), 0).bundle.cost()
        for us in (50, 0.01)
    )
    assert tight < 0.8 * roomy


def test_weights_follow_the_better_vote_and_keep_a_second_family():
    right = np.eye(3)[THREE]
    weights = weigh({"extra_trees": right, "prototypes": np.roll(right, 1, axis=1)}, THREE)
    assert list(weights) == ["extra_trees", "prototypes"]
    assert weights["extra_trees"] > 0.85


def test_a_balanced_import_is_recalibrated_to_the_traffic(blobs, knowing):
    knowledge = knowing(blobs(np.arange(400) % 2))
    traffic = Pool.whole(blobs([0] * 3_000, 1).flows, 0)
    assert train_candidate(knowledge, DEFAULT, 0).bundle.priors == (1, 1)
    bundle = train_candidate(knowledge, DEFAULT, 0, traffic).bundle
    assert bundle.priors[1] < 0.1 * bundle.priors[0]
    assert bundle.classify(blobs([1] * 50, 2).flows).mean() > 0.9


def test_an_unseen_kind_is_more_novel_than_the_known_ones(blobs, knowing):
    bundle = train_candidate(knowing(blobs(THREE)), DEFAULT, 0).bundle
    known, unseen = (bundle.predict(blobs(kinds, 1).flows).novelty for kinds in (THREE, [5] * 50))
    assert unseen.min() > np.quantile(known, 0.9)


def test_reference_flows_and_old_pseudo_labels_are_not_trained_on(blobs, knowing):
    labels, guesses = blobs(THREE), blobs(THREE, 1, Reason.PSEUDO)
    knowledge = knowing(labels, guesses, reference=labels.take(slice(10)))
    rows = training_rows(knowledge, resolve(overrides={"pseudo_limit": 5}))
    assert set(rows.flow_ids) == {*labels.flow_ids[10:], *guesses.flow_ids[-5:]}


@pytest.mark.parametrize("seed", range(5))
def test_equal_flows_never_straddle_the_reference(blobs, seed):
    rows = np.random.default_rng(seed).integers(60, size=300)
    labels = blobs([0] * 40 + [1] * 19 + [2]).take(rows)
    held = split_reference(labels.flows, labels.classes, DEFAULT, seed)
    assert held.any()
    assert not set(rows[held]) & set(rows[~held])
    assert set(labels.classes[~held]) == set(labels.classes)
