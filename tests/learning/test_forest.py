import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from flowsift.learning.forest import QuickForest


def gini_after_split(tree):
    children = [tree.children_left[0], tree.children_right[0]] if tree.node_count > 1 else [0]
    return tree.impurity[children] @ tree.weighted_n_node_samples[children]


@settings(max_examples=40)
@given(st.integers(0, 2**31), st.integers(2, 300), st.integers(1, 200), st.integers(1, 5))
def test_split_is_as_good_as_scikit_learns_on_the_same_sample(seed, flows, distinct, classes):
    random = np.random.default_rng(seed)
    X, y = random.integers(distinct, size=(flows, 1)) / 7, random.integers(classes, size=flows)
    ours = QuickForest(1, max_depth=1, random_state=seed).fit(X, y).estimators_[0].tree_
    draws = np.random.default_rng(seed)
    draws.integers(1, 2**63, 1, np.uint64)
    sample = draws.integers(flows, size=flows)
    theirs = DecisionTreeClassifier(max_depth=1).fit(X[sample], y[sample]).tree_
    assert gini_after_split(ours) == pytest.approx(gini_after_split(theirs))


def test_forest_differs_from_scikit_learns_no_more_than_another_seed_does():
    X, y = make_classification(1500, 16, n_informative=6, n_classes=4, random_state=0)
    X[:, :3] = 0
    ours, theirs, other = (
        forest(100, max_depth=8, random_state=seed).fit(X[:500], y[:500] * 3)
        for seed, forest in enumerate([QuickForest, RandomForestClassifier, RandomForestClassifier])
    )
    gap, noise = (
        np.abs(forest.predict_proba(X[500:]) - theirs.predict_proba(X[500:])).mean()
        for forest in (ours, other)
    )
    assert gap < 1.1 * noise
    assert ours.classes_.tolist() == [0, 3, 6, 9]
    nodes = [sum(tree.tree_.node_count for tree in forest) for forest in (ours, theirs)]
    assert nodes[0] == pytest.approx(nodes[1], rel=0.05)
    assert max(tree.get_depth() for tree in ours) == 8


def test_constant_features_do_not_end_the_search():
    X = np.zeros((40, 25))
    X[:, 17] = np.arange(40) % 2
    forest = QuickForest(10).fit(X, X[:, 17])
    assert (forest.predict_proba(X)[:, 1] == X[:, 17]).all()


def test_missing_values_are_refused():
    with pytest.raises(ValueError, match="NaN"):
        QuickForest().fit([[np.nan], [1]], [0, 1])
