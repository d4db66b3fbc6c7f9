from dataclasses import replace

import numpy as np

from flowsift.learning.answers import can_train, choose_repeats, reliability, settle
from flowsift.learning.labels import Labels, Reason
from flowsift.learning.training import training_rows
from flowsift.settings.learning import resolve


def again(labels, analyst, wrong=0.0):
    flips = np.random.default_rng(analyst).random(len(labels)) < wrong
    return replace(
        labels,
        classes=np.where(flips, (labels.classes + 1 + analyst % 2) % 3, labels.classes),
        reasons=np.full(len(labels), Reason.REPEAT.value),
        analysts=np.full(len(labels), analyst),
    )


def test_repeats_show_who_is_careless_and_outvote_them(blobs):
    truth = blobs(np.arange(300) % 3)
    labels = Labels.concat([again(truth, 1, 0.05), again(truth, 2, 0.05), again(truth, 3, 0.5)])
    found = reliability(labels)
    assert found[3].right.low < 0.5 < found[3].right.high < 0.9 < found[1].right.value
    assert (labels.classes[settle(labels)] == truth.classes).mean() > 0.94


def test_an_analyst_who_was_never_repeated_is_unknown(blobs):
    assert reliability(blobs([0, 1]))[0].right.value is None


def test_a_rare_classs_first_labels_are_asked_again_once(blobs, knowing):
    labels, random = blobs([0] * 60 + [1] * 3, reason=Reason.NOVEL), np.random.default_rng(0)
    assert choose_repeats(knowing(labels), 2, random).tolist() == [60, 61]
    confirmed = knowing(labels, again(labels.take([60, 61]), 1))
    assert not {60, 61} & set(choose_repeats(confirmed, 2, random))


def test_a_label_that_its_neighbours_contradict_is_asked_again(blobs, knowing):
    labels = blobs(np.arange(90) % 3, reason=Reason.UNCERTAIN)
    labels.classes[30] = 1
    assert choose_repeats(knowing(labels), 20, np.random.default_rng(0))[0] == 30


def test_a_rare_label_is_trained_on_though_it_looks_wrong(blobs, knowing):
    labels = blobs([0] * 50, reason=Reason.NOVEL)
    labels.classes[7] = 2
    assert 2 in training_rows(knowing(labels), resolve()).classes


def test_a_second_class_that_a_repeat_overturned_is_none(blobs, knowing):
    labels = blobs([0] * 9 + [1])
    assert can_train(knowing(labels))
    assert not can_train(knowing(labels, again(blobs([0] * 10).take([9]), 0)))
