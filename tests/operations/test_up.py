import errno
import socket
import subprocess
from contextlib import suppress

import psutil
import pytest
from rig.cluster import eventually
from rig.up import children

from flowsift.flows.errors import Unavailable


def family(deployment):
    up = psutil.Process(deployment.process.pid)
    return [up, *up.children(recursive=True)]


def have_gone(processes):
    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return eventually(lambda: not any(map(runs, processes)), 60)


def test_first_start_is_light_and_a_killed_up_leaves_nothing_and_resumes(
    new_deployment, tmp_path, teach, traffic
):
    deployment = new_deployment(NUMBA_CACHE_DIR=str(tmp_path / "cold"))
    with deployment.running():
        processes = family(deployment)
        assert sum(process.memory_info().rss for process in processes) < 1.2e9
        listening = [c for p in processes for c in p.net_connections() if c.status == "LISTEN"]
        assert {c.laddr.ip.removeprefix("::ffff:") for c in listening} == {"127.0.0.1"}
        assert "already running" in deployment.run("up", check=False).stderr
        teach(deployment.gateway, "edge", slice(200))
        assert deployment.gateway.train("edge").champion
        assert deployment.gateway.await_serving("edge", 1, 120)
        labels, token = list(deployment.gateway.labels("edge")), deployment.token
        deployment.process.kill()
        assert have_gone(processes)
    with deployment.running():
        processes = family(deployment)
        assert (list(deployment.gateway.labels("edge")), deployment.token) == (labels, token)
        assert deployment.inference.predict("edge", traffic[0].take(slice(2))).version == 1
    assert have_gone(processes)
    assert deployment.process.returncode == 0


@pytest.mark.parametrize("service", ["gateway", "inference", "registry", "monitor"])
def test_port_that_is_taken_is_named(new_deployment, service):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        refused = new_deployment().run("up", f"--{service}-port", port, check=False)
    assert refused.returncode == 1
    assert f"the {service} cannot listen on port {port}" in refused.stderr


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "home"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a file system takes root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_full_disk_stops_no_verdict_and_mends_itself(small_disk, new_deployment, teach, traffic):
    deployment, flows = new_deployment(), traffic[0].take(slice(50))
    with deployment.running():
        gateway = deployment.gateway
        teach(gateway, "edge", slice(200))
        gateway.train("edge")
        eventually(lambda: any((small_disk / "cache").glob("*.zip")))
        with pytest.raises(OSError, match=str(errno.ENOSPC)):
            (small_disk / "filler").write_bytes(bytes(33 * 2**20))
        with pytest.raises(Unavailable, match="disk is full"):
            teach(gateway, "edge", slice(200, 20_000))
        assert deployment.inference.predict("edge", flows).version == 1

        killed = children(psutil.Process(deployment.process.pid))["inference"]
        killed.kill()
        assert have_gone([killed])
        assert eventually(lambda: deployment.inference.predict("edge", flows)).version == 1
        eventually(lambda: deployment.home.address("inference"))
        eventually(lambda: "disk is full" in str(gateway.status().services))

        (small_disk / "filler").unlink()
        eventually(lambda: gateway.status().ready)
        assert gateway.model_status("edge").labels + gateway.model_status("edge").reference == 200
        assert teach(gateway, "edge", slice(200, 300)).added == 100
        assert gateway.train("edge").version == 2
