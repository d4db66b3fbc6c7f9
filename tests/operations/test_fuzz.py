import os
import re
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("target", "runs"), [("wire", 20_000), ("readers", 1_000), ("bundle", 1_000)]
)
def test_decoder_survives_the_fuzzer(target, runs, pytestconfig, tmp_path):
    pytest.importorskip("atheris")
    script = pytestconfig.rootpath / "benchmarks/fuzz.py"
    command = [sys.executable, script, target, "-seed=1", f"-runs={runs}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-3_000:] + done.stderr[-3_000:]
    assert int(re.search(r"Done (\d+) runs", done.stderr)[1]) >= runs


def test_no_request_from_the_openapi_document_gets_a_500(
    deployment, teach, traffic, model, until, tmp_path
):
    teach(deployment.gateway, model, slice(100))
    deployment.inference.predict(model, traffic[0].take(slice(100, 400)))
    review = until(lambda: next(deployment.gateway.reviews(model), None))
    known = {"model": model, "review_id": review.id}
    known["label_id"] = next(deployment.gateway.labels(model)).id
    known["class_id"] = deployment.gateway.model(model).classes[0].id
    # Real ids, so that requests get past the 404s. The token keeps them from others' models.
    lines = [f'"path.{name}" = {value!r}' for name, value in known.items()]
    (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
    token = deployment.gateway.create_token("fuzzer", "ops", [model])
    examples = os.environ.get("FUZZ_EXAMPLES", "8")
    done = subprocess.run(
        [
            *(
                sys.executable,
                "-m",
                "schemathesis.cli",
                "run",
                f"{deployment.gateway.url}/openapi.json",
            ),
            *("--header", f"Authorization: Bearer {token.secret}", "--checks=not_a_server_error"),
            *("--phases=examples,fuzzing", "--mode=all", f"--max-examples={examples}", "--seed=1"),
            *("--no-shrink", "--suppress-health-check=all", "--generation-database=none"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    print(done.stdout[-1_000:])
    assert done.returncode == 0, done.stdout[-6_000:] + done.stderr
