import json
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_node_probe_gets_verdicts_from_the_proto_alone(deployment, tmp_path):
    if not shutil.which("npm"):
        pytest.skip("Node and npm are not installed")
    for file in ("examples/node-probe/probe.mjs", "examples/node-probe/package.json"):
        shutil.copy(ROOT / file, tmp_path)
    install = ["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline"]
    subprocess.run(install, cwd=tmp_path, check=True)
    proto = shutil.copy(ROOT / "protos/flowsift/v1/inference.proto", tmp_path)
    records = [
        {"uid": f"C{n}", "id.resp_p": 22 if n % 2 else 443, "orig_pkts": n, "proto": "tcp"}
        for n in range(600)
    ]
    classes = ["web", "scan"] * 300

    def probe():
        done = subprocess.run(
            ["node", "probe.mjs", deployment.home.address("inference"), "node"],
            input="".join(json.dumps(record) + "\n" for record in records),
            env=deployment.env | {"FLOWSIFT_TOKEN": deployment.token, "FLOWSIFT_PROTO": proto},
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        return [json.loads(line) for line in done.stdout.splitlines()]

    assert [(v["id"], v["label"]) for v in probe()] == [(r["uid"], None) for r in records]
    unset = dict.fromkeys(deployment.inference.get_model("node").schema.names)
    labelled = (unset | r | {"label": c} for r, c in zip(records, classes, strict=True))
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, labelled)))
    deployment.run("import", tmp_path / "labels.jsonl", "--model", "node")
    deployment.run("train", "--model", "node")
    assert [verdict["label"] for verdict in probe()] == classes
