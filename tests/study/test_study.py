import os
import re
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

from flowsift.flows.errors import BadInput, Unavailable
from flowsift.study.cells import CellRunner
from flowsift.study.experiment import read_experiment
from flowsift.study.grid import Cell, Grid

QUICK = ["--batches", "3", "--initial", "30", "--set", "trees=10", "--jobs", "1"]
GRID = [*QUICK, "--measure", "ent,kl", "--threshold", "0.3,0.7", "--analyst", "best,bad"]
FLOWSIFT = Path(sys.executable).with_name("flowsift")


def figures(folder):
    return pd.read_parquet(folder / "results.parquet").drop(columns=["fits", "cpu_seconds"])


@pytest.fixture(scope="module")
def named(frame, save):
    return save(frame, "<b>$x^$.csv")


@pytest.fixture(scope="module")
def done(run, named, tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    return out, run("study", named, *GRID, "--out", out)


def test_papers_grid_has_every_measure_mode_and_threshold():
    assert len(Grid().cells("flows")) == 3 * (2 * (10 * 2 * 9 + 9) + 1)


def test_results_have_every_batch_of_every_cell(done):
    out, facts = done
    cells = figures(out).query("mode != 'full'")
    assert facts["cells"] == 3 * (2 * 2 * (2 * 2 * 2 + 2) + 1)
    assert cells.groupby("batch").size().tolist() == [facts["cells"] - 3] * 4
    pool = cells.query("mode != 'stream' and level == 0.3 and batch == 3")
    assert set(pool.labels_used) == {38 + 37 + 37}


def test_report_stands_alone_and_keeps_a_file_name_as_text(done):
    page = (done[0] / "report.html").read_text()
    assert all(part in page for part in ("Figure 3", "Figure 4", "Figure 5", "Table IV"))
    assert re.findall(r'(?:src|href)="([^#].{4})', page) == ["data:"] * 3
    assert "<b>" not in page


def test_recommended_command_repeats_its_first_fold(run, done):
    out, facts = done
    (advice,) = facts["recommendations"]
    again = run(*shlex.split(advice["commands"][0])[1:])
    chosen = advice["settings"]
    level = chosen.get("threshold", chosen.get("pool_share"))
    rows = figures(out).query("analyst == 'best' and fold == 0 and batch == 3")
    (row,) = rows[
        (rows["mode"] == chosen["mode"])
        & (rows.measure == chosen.get("measure", ""))
        & (rows.level == level)
        & (rows.self_training == chosen["self_training"])
    ].itertuples()
    assert (again["labels_used"], again["macro_f1"]) == (row.labels_used, row.macro_f1)


def test_cells_share_identical_fits_and_lose_nothing_by_it(file):
    experiments = {"flows": read_experiment(file, initial=30, batches=4)}
    entropy, kl = (Cell("flows", "dietz", "stream", *axes) for axes in [("ent", 0.3), ("kl", 0.7)])
    runner = CellRunner(experiments)
    runner.run(entropy)
    shared, alone = runner.run(kl)[-1], CellRunner(experiments).run(kl)[-1]
    assert entropy.family() == kl.family()
    assert (shared["fits"], alone["fits"]) == (0, 5)
    assert (shared["labels_used"], shared["macro_f1"]) == (alone["labels_used"], alone["macro_f1"])


def test_killed_study_leaves_no_worker_and_resumes_where_it_was(run, named, done, tmp_path):
    process = psutil.Popen([FLOWSIFT, "study", named, *GRID, "--out", tmp_path])
    while len(list(tmp_path.glob("cells/*.parquet"))) < 50:
        assert process.poll() is None
        time.sleep(0.02)
    workers = process.children()
    process.send_signal(signal.SIGKILL)
    process.wait()
    _, left = psutil.wait_procs(workers, timeout=10)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in left)
    kept = {cell: cell.stat().st_mtime_ns for cell in tmp_path.glob("cells/*.parquet")}
    assert len(kept) < done[1]["cells"]
    run("study", named, *GRID, "--jobs", 2, "--out", tmp_path)
    assert kept == {cell: cell.stat().st_mtime_ns for cell in kept}
    pd.testing.assert_frame_equal(figures(tmp_path), figures(done[0]))


def test_changed_flows_or_splits_are_not_resumed_from(file, frame, save):
    relabelled = save(frame.assign(label=frame.label[::-1].to_numpy()))
    experiments = [
        read_experiment(file),
        read_experiment(relabelled),
        read_experiment(file, test=9),
    ]
    assert len({experiment.digest for experiment in experiments}) == 3
    assert read_experiment(save(frame)).digest == experiments[0].digest


def test_own_strategy_is_compared_at_equal_budgets(run, file, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("def first(query):\n    return range(query.count)\n")
    monkeypatch.syspath_prepend(tmp_path)
    axes = ["--mode", "mine:first,random", "--budget", "12,30", "--self-training", "off"]
    facts = run("study", file, *QUICK, *axes, "--out", tmp_path)
    mine = [row for row in facts["summary"] if row["mode"] == "mine:first"]
    assert [row["labels_used"] for row in mine] == [12, 30]
    assert all(row["gain_margin"] > 0 for row in mine)
    assert [advice["budget"] for advice in facts["recommendations"]] == [12, 30]


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    pytest.importorskip("ray")
    # Without this file Ray asks the clouds' metadata services where it runs, even with stats off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback only, on Linux too
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    start = (
        "import ray, sys\n"
        "head = ray.init('local', num_cpus=2, include_dashboard=False, object_store_memory=10**8)\n"
        "print(head.address_info['gcs_address'], flush=True)\n"
        "sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = os.environ | {"HOME": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", start], env=env, **pipes) as head:
        yield head.stdout.readline().strip()


def test_ray_gives_the_same_results(named, done, cluster, tmp_path):
    assert cluster.startswith("127.0.0.1:")
    options = [*GRID, "--jobs", "2", "--out", tmp_path, "--ray", cluster]
    subprocess.run([FLOWSIFT, "study", named, *options], check=True)
    pd.testing.assert_frame_equal(figures(tmp_path), figures(done[0]))


def test_absent_cluster_is_named(run, file, tmp_path):
    pytest.importorskip("ray")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable, match="Ray cluster at 127"):
            run("study", file, "--out", tmp_path, "--ray", f"127.0.0.1:{closed.getsockname()[1]}")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--measure", "diff,gini"], "gini"),
        (["--mode", "batch"], 'no mode "batch"'),
        (["--mode", "absent:choose"], "cannot be loaded"),
        (["--analyst", "perfect"], "no analyst"),
        (["--threshold", "1.5"], "threshold"),
        (["--versus", "ours"], "no preset"),
        (["--set", "top_features=5"], "the flows have 4"),
        (["--set", "measure=ent"], "an axis of the grid"),
        (["--label", "verdict"], "verdict"),
        (["--test", "0"], "needs labelled test flows"),
        (["--test", "0.4"], "3 folds cannot"),
    ],
)
def test_impossible_grid_is_refused_before_any_work(run, file, tmp_path, options, message):
    with pytest.raises(BadInput, match=message):
        run("study", file, *options, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_file_without_labels_is_refused(run, frame, save):
    with pytest.raises(BadInput, match="no label column"):
        run("study", save(frame.drop(columns="label")))


def test_heal_replaces_a_champion_only_with_a_more_accurate_one(run, file, tmp_path):
    few = ["--set", "learners=knn,logistic_regression,random_forest", "--set", "trees=10"]
    facts = run("study", file, "--paper", "heal", *few, "--out", tmp_path)
    rounds = pd.DataFrame(facts["rounds"])
    before = rounds["evaluation accuracy"].shift(fill_value=0)
    assert len(rounds) > 2
    assert (rounds.promoted == (rounds.candidate > before)).all()
    assert all(" + " in sample["members"] for sample in facts["samples"])
    page = (tmp_path / "report.html").read_text()
    assert all(part in page for part in ("Table 1", "Figure 4", "Figure 5", "Table 2"))
