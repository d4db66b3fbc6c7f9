import csv
import json
import subprocess
import sys

from flowsift.flows.records import feature_records


def test_import_train_and_probe_from_a_csv_file(deployment, model, traffic, tmp_path):
    flows, classes = (part.take(slice(500)) for part in traffic)
    rows = [r | {"label": c} for r, c in zip(feature_records(flows), classes.tolist(), strict=True)]
    with (file := tmp_path / "flows.csv").open("w", newline="") as out:
        writer = csv.DictWriter(out, rows[0])
        writer.writeheader()
        writer.writerows([*rows, rows[0] | {"label": ""}])
    imported = deployment.json("import", file, "--model", model)
    assert (imported["added"], imported["unlabelled"]) == (500, 1)
    assert deployment.json("import", file, "--model", model)["added"] == 0
    assert "promoted" in deployment.run("train", "--model", model).stdout
    verdicts = list(map(json.loads, deployment.run("probe", file, "-m", model).stdout.splitlines()))
    assert len(verdicts) == 501
    assert sum(v["label"] == row["label"] for v, row in zip(verdicts, rows, strict=False)) > 450
    (state,) = [entry for entry in deployment.json("status")["models"] if entry["name"] == model]
    assert state["champion"] == verdicts[0]["version"]
    assert "promoted" in deployment.run("history", "--model", model).stdout


def test_with_nothing_running_commands_say_how_to_start(new_deployment):
    idle = new_deployment()
    status = idle.run("status", "--json", check=False)
    assert (status.returncode, json.loads(status.stdout)["ready"]) == (1, False)
    train = idle.run("train", "--model", "edge", check=False)
    assert train.returncode == 1
    assert "`flowsift up`" in train.stderr


def test_a_failed_export_leaves_the_old_file(deployment, tmp_path):
    (file := tmp_path / "labels.csv").write_text("kept")
    assert deployment.run("export", file, "--model", "absent", check=False).returncode == 1
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("labels.csv", "kept")
    ]


def test_remote_use_takes_an_address_and_a_token(deployment, champion, new_deployment):
    secret = deployment.run("token", "create", "remote", "--role", "analyst").stdout
    elsewhere, where = new_deployment(), ("--gateway", deployment.gateway.url)
    assert elsewhere.json("status", *where, "--token", secret)["ready"]
    assert "needs a token" in elsewhere.run("status", *where, check=False).stderr
    refused = elsewhere.run("pause", "-m", champion, *where, "--token", secret, check=False)
    assert "needs the role ops" in refused.stderr


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from flowsift.cli.main import flowsift;"
        "flowsift(['--help'], standalone_mode=False);"
        "print({'numpy', 'pydantic', 'grpc', 'httpx', 'sqlalchemy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")
