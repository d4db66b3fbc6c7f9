from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from gate import CANDIDATE, CHAMPION, COLUMNS, Reader, answered, trial

from flowsift.flows.frames import from_matrix
from flowsift.learning.gate import Outcome, Trial, Version, _missing, judge
from flowsift.learning.labels import Knowledge, Labels, Reason
from flowsift.scoring.pool import Pool
from flowsift.settings.learning import resolve

WIN, LOSS, BOTH = (0, 0, 1), (0, 1, 0), (1, 1, 1)
NOISE = np.random.default_rng(0)


def flows(rows):
    """Each row is (truth, the candidate's answer, the champion's)."""
    rows = np.reshape(rows, (-1, 3))
    return from_matrix(np.column_stack([rows, NOISE.random(len(rows))]), COLUMNS)


def decide(reference=(), duel=(), traffic=None, best=CHAMPION, seen=0, earlier=None, **changes):
    held, fought = answered(flows(reference), Reason.IMPORT), answered(flows(duel), Reason.DUEL)
    knowledge = Knowledge(fought, held, {0: "a", 1: "b", 2: "c"})
    pool = traffic and Pool.whole(flows(traffic), 0)
    rivals = Version(Reader(CANDIDATE), seen), Version(Reader(CHAMPION), 0), Reader(best)
    return judge(*rivals, knowledge, resolve(overrides=changes), pool, earlier)


AGREED = [(0, 0, 0)] * 500 + [BOTH] * 500
TRAFFIC = [WIN] * 30 + AGREED


def test_a_better_score_on_the_reference_wins_and_a_tie_does_not():
    assert decide([*AGREED, WIN]).outcome == Outcome.PROMOTED
    assert decide([*AGREED, WIN, LOSS]).outcome == Outcome.REJECTED


def test_a_lost_class_vetoes_a_higher_score():
    decision = decide(AGREED + [WIN] * 40 + [(2, 2, 2)] * 20 + [(2, 1, 2)] * 8, metric="accuracy")
    assert decision.outcome == Outcome.REJECTED
    assert 'recall of "c" falls by 28.6 points' in decision.reason


def test_losses_count_from_the_best_champion_so_far():
    reference = AGREED + [WIN] * 3 + [(0, 1, 1)] * 30
    assert decide(reference).outcome == Outcome.PROMOTED
    assert "vetoed by the reference" in decide(reference, best="truth").reason


def test_without_a_reference_the_gate_waits_for_a_duel():
    waiting = decide(traffic=TRAFFIC)
    assert (waiting.outcome, waiting.missing) == (Outcome.WAITING, 2)
    assert decide(duel=[WIN, LOSS], traffic=TRAFFIC).missing == 1
    assert decide(duel=[WIN, WIN], traffic=TRAFFIC).outcome == Outcome.PROMOTED
    assert decide(duel=[LOSS, LOSS], traffic=TRAFFIC).outcome == Outcome.REJECTED


def test_a_duel_label_that_the_candidate_trained_on_does_not_count():
    assert decide(duel=[WIN, WIN], traffic=TRAFFIC, seen=2).outcome == Outcome.WAITING


def test_only_a_clear_duel_overrules_the_reference():
    behind = AGREED + [LOSS] * 10
    assert decide(behind, [WIN] * 2, TRAFFIC).outcome == Outcome.WAITING
    assert decide(behind, [WIN] * 5, TRAFFIC).outcome == Outcome.PROMOTED
    assert "too close to overrule" in decide(behind, [WIN] * 4 + [LOSS], TRAFFIC).reason


def test_rare_disagreements_add_up_over_the_candidates_against_one_champion():
    def outcomes(duels, **series):
        earlier = {"series": series} if series else None
        for duel in duels:
            decision = decide(AGREED + [LOSS] * 10, duel, TRAFFIC, earlier=earlier)
            earlier = decision.evidence
            yield decision.outcome

    assert list(outcomes([[WIN]] * 5)) == [Outcome.WAITING] * 4 + [Outcome.PROMOTED]
    assert Outcome.PROMOTED not in outcomes([[LOSS], *[[WIN]] * 5])
    assert Outcome.PROMOTED not in outcomes([[LOSS]], rival_labels=0, wins=20, losses=0)
    assert Outcome.PROMOTED not in outcomes([[WIN]], rival_labels=99, wins=20, losses=0)


@pytest.mark.parametrize(("size", "needed"), [(3, 1), (5, 5), (7, 2), (7, 6)])
def test_a_duel_stops_just_when_the_rest_could_not_turn_it(size, needed):
    for wins, losses in product(range(size + 1), repeat=2):
        if (left := size - wins - losses) >= 0:
            duel = Trial(*np.reshape([WIN] * wins + [LOSS] * losses, (-1, 3)).T)
            settled = wins - losses - left >= needed or wins - losses + left < needed
            assert (_missing(duel, size, needed) == 0) == settled


def test_a_candidate_two_points_worse_seldom_passes_and_a_better_one_nearly_always():
    worse, better = (
        sum(trial(edge, 1_000, 500, 20, seed)[0] for seed in range(60)) for edge in (-0.02, 0.02)
    )
    assert worse <= 2
    assert better >= 56


def test_rows_given_a_class_newer_than_the_reference_are_set_aside():
    held = answered(flows([*AGREED, WIN, (0, 2, 0), (0, 2, 0)]), Reason.IMPORT)
    knowledge = Knowledge(Labels.empty(Reader.schema), held, {0: "a", 1: "b", 2: "new"})
    ours = Version(Reader(CANDIDATE), 0)
    theirs = replace(ours, bundle=Reader(CHAMPION))
    decision = judge(ours, theirs, None, knowledge, resolve(), None)
    assert decision.outcome == Outcome.PROMOTED
    assert decision.evidence["reference"]["set_aside"] == 2
