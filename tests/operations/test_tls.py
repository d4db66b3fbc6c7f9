import httpx
import psutil
import pytest
import trustme
from rig.cluster import eventually

from flowsift.client import GatewayClient, InferenceClient
from flowsift.client.transport import Tls
from flowsift.flows.errors import BadInput, Unavailable
from flowsift.settings.service import ServiceSettings


@pytest.fixture
def pem(tmp_path):
    """Paths of PEM files, by name."""
    servers, probes = trustme.CA(), trustme.CA()
    blobs = {"servers": servers.cert_pem, "probes": probes.cert_pem}
    leaves = {
        "server": servers.issue_cert("127.0.0.1"),
        "probe": probes.issue_cert("probe.example"),
        "impostor": servers.issue_cert("probe.example"),
    }
    for name, leaf in leaves.items():
        blobs |= {name: leaf.cert_chain_pems[0], f"{name}.key": leaf.private_key_pem}
    for name, blob in blobs.items():
        blob.write_to_path(tmp_path / name)
    return {name: str(tmp_path / name) for name in blobs}


def test_loop_runs_over_tls_with_two_workers_that_admit_only_certified_probes(
    new_deployment, pem, teach, traffic
):
    deployment = new_deployment(
        FLOWSIFT_TLS_CERT=pem["server"],
        FLOWSIFT_TLS_KEY=pem["server.key"],
        FLOWSIFT_TLS_CA=pem["servers"],
        FLOWSIFT_PROBE_CA=pem["probes"],
        FLOWSIFT_CLIENT_CERT=pem["probe"],
        FLOWSIFT_CLIENT_KEY=pem["probe.key"],
        FLOWSIFT_WORKERS="2",
    )
    with deployment.running():
        url, address = deployment.home.address("gateway"), deployment.home.address("inference")
        # Commands on the same machine need to be told nothing.
        deployment.env = {k: v for k, v in deployment.env.items() if v not in pem.values()}
        assert deployment.json("status")["services"]["inference"]["replicas"] == 2
        with GatewayClient(url, deployment.token, ca=pem["servers"]) as gateway:
            teach(gateway, "edge", slice(100))
            gateway.train("edge")
            eventually(lambda: gateway.model_status("edge").serving == [1, 1])

        def version(address, *files):
            with InferenceClient(address, deployment.token, tls=Tls(*map(pem.get, files))) as probe:
                return probe.predict("edge", traffic[0].take(slice(2))).version

        assert version(address, "servers", "probe", "probe.key") == 1
        for refused in (
            (address, "servers"),
            (address, "servers", "impostor", "impostor.key"),
            (address, "probes", "probe", "probe.key"),
            (address.replace("grpcs", "grpc"),),
        ):
            with pytest.raises(Unavailable):
                version(*refused)
        for server in (url, deployment.home.address("registry")):
            for unsafe in (server, server.replace("https", "http")):
                with pytest.raises(httpx.TransportError):
                    httpx.get(unsafe)

        # Connections spread over the workers: 40 all go to one once in 2**39 runs.
        tls = Tls(pem["servers"], pem["probe"], pem["probe.key"])
        with InferenceClient(",".join([address] * 40), deployment.token, tls=tls) as probe:
            for _ in range(40):
                probe.get_model("edge")
            port = int(address.rpartition(":")[2])
            callers = [
                sum(c.laddr.port == port and bool(c.raddr) for c in child.net_connections())
                for child in psutil.Process(deployment.process.pid).children()
            ]
        assert sum(count > 0 for count in callers) == 2


@pytest.mark.parametrize("service", ["gateway", "inference", "registry"])
def test_listening_beyond_loopback_in_the_clear_takes_a_setting(service):
    with pytest.raises(BadInput, match="allow_plaintext"):
        ServiceSettings(host="0.0.0.0").listen(service)


def test_key_that_does_not_fit_the_certificate_is_named(pem):
    with pytest.raises(BadInput, match="tls_key"):
        ServiceSettings(tls_cert=pem["server"], tls_key=pem["probe.key"]).listen("gateway")
    with pytest.raises(BadInput, match="need tls_cert"):
        ServiceSettings(probe_ca=pem["probes"]).listen("inference")
