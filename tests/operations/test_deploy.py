"""No container engine is needed: each file meets its own tools, and Compose runs as processes."""

import json
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import yaml
from rig.cluster import FLOWSIFT, clean_environment, eventually
from rig.postgres import free_port

from flowsift.cli.main import flowsift
from flowsift.client import GatewayClient, InferenceClient
from flowsift.settings.service import ServiceSettings

DEPLOY = Path(__file__).parents[2] / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
SETTINGS = {f"FLOWSIFT_{name.upper()}" for name in (*ServiceSettings.model_fields, "home")}


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def instruction(name):
    return re.findall(f"^{name} (.*)", DOCKERFILE, re.MULTILINE)[-1]


def test_image_passes_hadolint_and_is_not_root(program):
    assert instruction("USER") == "10001:10001"
    output(program("hadolint"), DEPLOY / "Dockerfile")


def test_alert_rules_fire_only_on_a_broken_deployment_and_are_explained(program):
    manual = (DEPLOY.parent / "docs/operations.md").read_text()
    for rule in yaml.safe_load((DEPLOY / "prometheus/alerts.yaml").read_text())["groups"][0][
        "rules"
    ]:
        assert f"`{rule['alert']}`" in manual
    output(program("promtool"), "test", "rules", DEPLOY / "prometheus/alerts.test.yaml")


def test_systemd_units_are_valid_and_their_commands_parse(program, tmp_path):
    for unit in (DEPLOY / "systemd").iterdir():
        text = unit.read_text().replace("/opt/flowsift/bin", str(Path(sys.executable).parent))
        (tmp_path / unit.name).write_text(text)
        assert output(program("systemd-analyze"), "verify", tmp_path / unit.name) == ""
        _, name, *args = re.search("ExecStart=(.*)", text)[1].replace("$OPTIONS", "").split()
        flowsift.get_command(None, name).make_context(name, args)


def test_kubernetes_manifests_fit_the_api_and_have_probes_and_limits(program, tmp_path):
    built = tmp_path / "built.yaml"
    built.write_text(output(program("kubectl"), "kustomize", DEPLOY / "kubernetes"))
    output(program("kubernetes-validate"), "--strict", built)
    assert set(re.findall(r"FLOWSIFT_\w+", built.read_text())) <= SETTINGS
    every = list(yaml.safe_load_all(built.read_text()))
    pods = [d["spec"]["template"]["spec"] for d in every if d["kind"] == "Deployment"]
    assert len(pods) == 4
    for pod in pods:
        (container,) = pod["containers"]
        assert {"livenessProbe", "readinessProbe"} <= set(container)
        assert set(container["resources"]["limits"]) == {"cpu", "memory"}
        assert {m["name"] for m in container["volumeMounts"]} == {v["name"] for v in pod["volumes"]}


def test_compose_file_runs_the_loop(program, new_postgres, tmp_path, teach, traffic):
    """Its commands and settings and the image's, with only hosts, ports and folders replaced."""
    with ExitStack() as stack:
        postgres = stack.enter_context(new_postgres())
        secrets = {
            "POSTGRES_PASSWORD": postgres.password,
            "REGISTRY_SECRET": "r" * 32,
            "OPS_TOKEN": "o" * 32,
        }
        render = [
            program("docker-compose"),
            "-f",
            DEPLOY / "compose.yaml",
            "config",
            "--format=json",
        ]
        services = json.loads(output(*render, env=clean_environment() | secrets))["services"]
        postgres.create(services.pop("postgres")["environment"]["POSTGRES_DB"])
        ports = {name: free_port() for name in ("gateway", "inference", "registry")}
        image = dict(pair.split("=") for pair in shlex.split(instruction("ENV")))
        assert set(image) - {"PATH", "NUMBA_CACHE_DIR"} <= SETTINGS
        checks = []
        for name, service in services.items():
            for published in service.get("ports", ()):
                assert published["target"] == ServiceSettings().port(name)
            env = {k: v for k, v in image.items() if k in SETTINGS} | service["environment"]
            for key, value in env.items():
                value = value.replace("postgres:5432", f"127.0.0.1:{postgres.port}")
                env[key] = value.replace("registry:8472", f"127.0.0.1:{ports['registry']}")
            env |= {f"FLOWSIFT_{key.upper()}_PORT": str(port) for key, port in ports.items()}
            env |= {"FLOWSIFT_HOST": "127.0.0.1", "FLOWSIFT_HOME": str(tmp_path / name)}
            env = clean_environment() | env | {"FLOWSIFT_MONITOR_PORT": str(free_port())}
            process = stack.enter_context(
                subprocess.Popen([*FLOWSIFT, *service["command"]], env=env)
            )
            stack.callback(process.terminate)
            checks.append(env)
        gateway = stack.enter_context(
            GatewayClient(f"http://127.0.0.1:{ports['gateway']}", "o" * 32)
        )
        eventually(lambda: gateway.status().ready)
        for env in checks:
            output(
                sys.executable,
                *json.loads(instruction("HEALTHCHECK").partition("CMD")[2])[1:],
                env=env,
            )
        teach(gateway, "edge", slice(100))
        assert gateway.await_serving("edge", gateway.train("edge").version, 120)
        with InferenceClient(f"127.0.0.1:{ports['inference']}", "o" * 32) as inference:
            assert inference.predict("edge", traffic[0].take(slice(2))).version == 1
        assert httpx.get(f"http://127.0.0.1:{ports['registry']}/").status_code == 401
