import csv
import io
import json

import pytest


def labelled(*rows):
    return {"flows": [{"features": {"n": n}, "label": label} for n, label in rows]}


def exported(gateway, model, **options):
    return [
        json.loads(line)
        for line in b"".join(gateway.export(model, "jsonl", **options)).splitlines()
    ]


def test_an_import_keeps_its_duplicates_and_repeating_it_adds_nothing(http, model):
    def added(*rows):
        return http.post(f"/models/{model}/imports", json=labelled(*rows)).json()["added"]

    rows = [(1, "a"), (1, "a"), (1, "b"), (2, "B ")]
    assert (added(*rows), added(*reversed(rows)), added(*rows, (1, "a"), (3, "a"))) == (4, 0, 2)
    assert [c["name"] for c in http.get(f"/models/{model}").json()["classes"]] == ["a", "b"]


def test_a_repeated_import_does_not_undo_corrections_renames_or_merges(deployment, http, model):
    gateway, body = deployment.gateway, labelled((1, "a"), (2, "b"), (3, "c"), (4, "c"))
    http.post(f"/models/{model}/imports", json=body)
    a, b, _ = gateway.model(model).classes
    gateway.correct(model, next(gateway.labels(model)).id, "a")
    gateway.change_class(model, a.id, "first")
    assert gateway.merge_class(model, b.id, a.id).labels == 1
    assert http.post(f"/models/{model}/imports", json=body).json()["added"] == 0
    labels = {row["n"]: row["label"] for row in exported(gateway, model)}
    assert labels == {1: "first", 2: "first", 3: "c", 4: "first"}
    assert gateway.change_class(model, a.id, "a").name == "a"


def test_a_flow_used_in_training_never_enters_the_reference(deployment, http, model):
    http.post(f"/models/{model}/imports", json=labelled((1, "a")))
    http.post(f"/models/{model}/imports?holdout=true", json=labelled((1, "b"), (2, "b")))
    assert [row["n"] for row in exported(deployment.gateway, model, part="reference")] == [2]
    assert deployment.gateway.retire_reference(model).labels == 1
    assert len(exported(deployment.gateway, model, part="training")) == 3


@pytest.mark.parametrize(
    ("rows", "cause"),
    [([(2, "a"), ("many", "a")], "flow 2"), ([(n, f"c{n}") for n in range(300)], "256 classes")],
)
def test_a_bad_import_adds_nothing(deployment, http, model, rows, cause):
    http.post(f"/models/{model}/imports", json=labelled((1, "a")))
    assert cause in http.post(f"/models/{model}/imports", json=labelled(*rows)).json()["detail"]
    assert len(exported(deployment.gateway, model)) == 1


def test_formulas_stay_text_in_a_csv_export_which_reads_back(deployment, http, model, tmp_path):
    flows = [
        {"features": {"n": -1.5, "kind": "@cmd"}, "context": {"label": "+1"}, "label": "=1+1"},
        {"features": {"n": None, "kind": "tcp"}, "label": "plain"},
    ]
    http.post(f"/models/{model}/imports", json={"flows": flows})
    deployment.run("export", tmp_path / "out.csv", "--model", model)
    first, _ = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text()))
    cells = [first[name] for name in ("n", "kind", "context_label", "label")]
    assert cells == ["-1.5", "'@cmd", "'+1", "'=1+1"]
    assert deployment.json("import", tmp_path / "out.csv", "--model", model)["added"] == 0
