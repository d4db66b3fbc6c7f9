import click
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from flowsift.flows.errors import BadInput
from flowsift.study.scores import score

QUICK = ["--batches", 4, "--set", "trees=10"]
DIETZ = [*QUICK, "--preset", "dietz", "--initial", 30]


@pytest.fixture
def predict(run, frame, save, tmp_path):
    def predict(test_file, *options):
        out = tmp_path / "predictions.txt"
        facts = run(
            "replay", save(frame[:400]), "--test", test_file, "--predictions", out, *options
        )
        return facts, out.read_text().splitlines()

    return predict


def test_scores_are_those_of_the_predictions_written(predict, frame, save):
    facts, lines = predict(save(frame[400:]), *DIETZ, "--shuffle")
    for average in ("micro", "macro"):
        expected = f1_score(frame.label[400:], lines, average=average)
        assert facts[f"{average}_f1"] == pytest.approx(expected)
    assert facts["micro_f1"] > 0.75
    assert facts["rounds"] == 5


def test_nothing_but_scoring_sees_the_test_flows(predict, frame, save):
    test = frame[400:]
    other = pd.concat([test.assign(label="worm"), test[:50].assign(proto="gre", bytes=1e12)])
    options = [*QUICK, "--budget", 40, "--analyst", "good"]
    facts, lines = predict(save(test), *options)
    other_facts, other_lines = predict(save(other[other.columns[::-1]]), *options)
    assert other_lines[:200] == lines
    assert len(other_lines) == 250
    assert other_facts["labels_used"] == facts["labels_used"]
    assert "test class worm" in other_facts["warnings"][0]


def test_unreadable_and_unlabelled_test_rows_keep_their_places(predict, frame, save):
    _, expected = predict(save(frame[400:]), *DIETZ)
    bare = save(frame[400:].drop(columns="label"))
    lines = bare.read_text().splitlines()
    lines[4] += ",one,too,many"
    bare.write_text("\n".join(lines) + "\n")
    facts, lines = predict(bare, *DIETZ)
    assert lines == [*expected[:3], "", *expected[4:]]
    assert facts["micro_f1"] is None


@pytest.mark.parametrize("preset", ["default", "dietz", "heal"])
@pytest.mark.parametrize("budget", [0, 23])
def test_budget_is_a_hard_cap_from_a_cold_start(run, file, preset, budget):
    facts = run("replay", file, *QUICK, "--preset", preset, "--budget", budget)
    assert budget / 2 <= facts["labels_used"] <= budget
    assert facts["micro_f1"] > 0.4 if budget else "no model" in facts["warnings"][0]


def test_initial_file_may_have_fewer_classes_and_other_spelling(run, file, frame, save):
    initial = frame[frame.label != "flood"][:40]
    initial = save(
        initial.assign(label=initial.label.str.upper()).rename(columns={"label": "class"})
    )
    facts = run(
        "replay", file, *QUICK, "--preset", "dietz", "--initial", initial, "--benign", "web"
    )
    assert (facts["initial_flows"], facts["streamed_flows"]) == (40, 400)
    assert facts["recall"].keys() == {"flood", "scan", "web"}
    assert min(facts["recall"].values()) > 0.5
    assert facts["false_alert_rate"] == pytest.approx(1 - facts["recall"]["web"])


def test_chosen_rows_are_exported_as_text(run, frame, save, tmp_path):
    risky = frame.assign(proto=frame.proto.replace("udp", "=1+1"))
    out = tmp_path / "chosen.csv"
    facts = run("replay", save(risky), *DIETZ, "--shuffle", "--analyst", "bad", "--chosen", out)
    chosen = pd.read_csv(out)
    original = frame.iloc[chosen.row - 1]
    assert len(chosen) == facts["labels_used"]
    assert chosen.truth.tolist() == original.label.tolist()
    assert chosen.src_ip.tolist() == original.src_ip.tolist()
    assert 0.3 < (chosen.answer != chosen.truth).mean() < 0.6
    assert set(chosen.proto) == {"tcp", "'=1+1"}


def test_time_budget_asks_nothing_on_the_weekend(run, file, tmp_path):
    week = ["--set", "labels_per_day=5", "--set", "work_days=mon,tue,wed,thu,fri", "--batches", 8]
    run("replay", file, *DIETZ, *week, "--chosen", out := tmp_path / "chosen.parquet")
    assert pd.read_parquet(out).groupby("batch").size().to_dict() == dict.fromkeys(
        [1, 2, 3, 4, 5, 8], 5
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "top_features=5"], "the flows have 4"),
        (["--set", "threshold"], "KEY=VALUE"),
        (["--benign", "calm"], "flood, scan, web"),
        (["--initial", "1.5"], "neither a number of flows nor a share"),
        (["--test", "absent.csv"], "does not exist"),
        (["--predictions", "absent/out.txt"], "no folder"),
        (["--thin", "web=nan"], "below 1"),
    ],
)
def test_bad_option_is_refused(run, file, options, message):
    with pytest.raises((BadInput, click.BadParameter), match=message):
        run("replay", file, *options)


def test_output_never_overwrites_an_input(run, file):
    with pytest.raises(click.BadParameter, match="overwrite"):
        run("replay", file, "--predictions", file)


def test_alert_figures_worked_by_hand():
    truth, predicted = np.array([0, 0, 0, 0, 1, 2, 2, -1]), np.array([0, 0, 0, 1, 2, 2, 0, 1])
    found = score(truth, predicted, ["web", "scan", "flood"], frozenset({0}))
    assert found.recall == {"web": 0.75, "scan": 0, "flood": 0.5}
    assert (found.attack_recall, found.alert_precision) == pytest.approx((2 / 3, 2 / 3))
    assert found.false_alert_rate == 0.25


def test_dietz_agrees_with_a_plain_implementation_on_tor(run, data):
    options = [*data.glob("iscxtor2016/*.arff"), "--preset", "dietz", "--initial", 0.1, "--shuffle"]
    means = pd.DataFrame(run("replay", *options, "--seed", seed) for seed in range(3))
    assert means.micro_f1.mean() == pytest.approx(0.794, abs=0.02)
    assert means.labels_used.mean() == pytest.approx(1040, rel=0.15)
