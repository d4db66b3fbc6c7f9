"""`flowsift probe` as a process, against the real services."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest


@pytest.fixture
def probing(deployment, tmp_path):
    """Runs a probe for the length of a `with`. `.verdicts()` are all that any run has printed."""
    out, log = tmp_path / "verdicts", tmp_path / "stderr"

    @contextmanager
    def start(*args, **options):
        command = [sys.executable, "-m", "flowsift.cli", "probe", *map(str, args)]
        with (
            out.open("ab") as stdout,
            log.open("ab") as stderr,
            subprocess.Popen(
                command, env=deployment.env, stdout=stdout, stderr=stderr, **options
            ) as process,
        ):
            try:
                yield process
            finally:
                process.terminate()

    start.verdicts = lambda: [json.loads(line) for line in out.read_text().split("\n")[:-1]]
    start.ids = lambda: [verdict["id"] for verdict in start.verdicts()]
    start.log = log.read_text
    return start


@contextmanager
def relay(port, address):
    """A way to `address` on loopback, which the test can take away."""
    host, _, target = address.rpartition(":")
    sockets = [listener := socket.create_server(("127.0.0.1", port))]

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                sockets.extend(
                    ends := (listener.accept()[0], socket.create_connection((host, target)))
                )
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=copy, args=pair, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    try:
        yield listener.getsockname()[1]
    finally:
        for end in sockets:
            with end, suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def test_first_probe_creates_the_model_and_keeps_labels_to_itself(deployment, tmp_path):
    path = tmp_path / "flows.csv"
    path.write_text("src_ip,n,attack_cat,label\n10.0.0.1,1,a,x\n10.0.0.1,2\n10.0.0.2,3,b,y\n")
    done = deployment.run("probe", path, "--model", "probe-new", "--context")
    verdicts = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(v["label"], v["version"], v["line"]) for v in verdicts] == [(None, 0, 2), (None, 0, 4)]
    assert verdicts[0]["context"] == {"src_ip": "10.0.0.1"}
    assert f"{path}:3: 2 fields where 4 are expected" in done.stderr
    assert deployment.inference.get_model("probe-new").schema.names == ("n",)
    assert deployment.json("inspect", path) == {
        **{"format": "csv", "rows": 2, "rejected": 1, "features": {"n": "number"}},
        **{"context": ["src_ip", "attack_cat"], "labels": {"x": 1, "y": 1}},
    }


def test_trained_model_answers_in_order_and_reads_its_own_export(deployment, conn, tmp_path):
    rows = zip(conn.lines(0, 400).splitlines(), ["web", "=scan"] * 200, strict=True)
    conn.append(
        conn.header[:-1] + "\tlabel\n" + "".join(f"{row}\t{label}\n" for row, label in rows)
    )
    deployment.run("import", conn.path, "--model", "probe-zeek")
    deployment.run("train", "--model", "probe-zeek")

    def labels(source, **options):
        done = deployment.run("probe", source, "--model", "probe-zeek", **options)
        return [json.loads(line)["label"] for line in done.stdout.splitlines()]

    assert labels("-", input=conn.header + conn.lines(0, 70_000)) == ["web", "=scan"] * 35_000
    for format in ("csv", "jsonl"):
        exported = deployment.run("export", "--model", "probe-zeek", "--format", format).stdout
        assert sorted(labels("-", input=exported)) == ["=scan"] * 200 + ["web"] * 200
    other = "ts,td,sa,da,pr,ipkt,ibyt\n1,1,a,b,TCP,1,1\n"
    refused = deployment.run("probe", "-", "--model", "probe-zeek", input=other, check=False)
    assert "takes flows from zeek, and these are from nfdump" in refused.stderr


def test_followed_log_survives_a_kill_and_an_absent_server(deployment, probing, conn, until):
    address = deployment.home.address("inference")
    conn.begin(0, 100)
    with relay(0, address) as port:
        args = [conn.path, "-f", "-m", "probe-follow", "--checkpoint", conn.path.with_name("place")]
        args += ["--inference", f"127.0.0.1:{port}", "--token", deployment.token]
        with probing(*args) as process:
            until(lambda: len(probing.ids()) == 100)
            conn.add(100, 200)
            until(lambda: len(probing.ids()) == 200)
            process.kill()
    conn.add(200, 300)
    with probing(*args) as process:
        until(lambda: "Trying again" in probing.log())
        with relay(port, address):
            until(lambda: "C299" in probing.ids())
        conn.add(300, 400)
        until(lambda: probing.log().count("Trying again") == 2)
        with relay(port, address):
            until(lambda: "C399" in probing.ids())
    assert process.returncode == 0
    assert list(dict.fromkeys(probing.ids())) == conn.ids(0, 400)
    assert probing.ids().count("C0") == 1


def test_pipe_is_answered_before_it_ends(probing, conn, until):
    with probing("-", "-m", "probe-pipe", stdin=subprocess.PIPE, text=True) as process:
        print(conn.header + conn.lines(0, 2), end="", file=process.stdin, flush=True)
        until(lambda: probing.ids() == conn.ids(0, 2))


def test_kafka_offsets_are_committed_only_after_verdicts(deployment, probing, tmp_path, until):
    kafka = pytest.importorskip("confluent_kafka")
    producer = kafka.Producer({"test.mock.num.brokers": 1})
    [broker] = producer.list_topics(timeout=10).brokers.values()
    address = f"{broker.host}:{broker.port}"
    watcher = kafka.Consumer({"bootstrap.servers": address, "group.id": "flowsift-probe-kafka"})

    def produce(*values):
        for at, value in enumerate(values):
            producer.produce("flows", value, partition=at % 2)
        assert producer.flush(10) == 0

    def committed():
        partitions = [kafka.TopicPartition("flows", at) for at in range(2)]
        return sum(max(found.offset, 0) for found in watcher.committed(partitions, 10))

    produce(*(json.dumps({"n": n}, indent=1) for n in range(9)), "half a reco")
    (settings := tmp_path / "kafka.properties").write_text("# quick\nfetch.wait.max.ms = 50\n")
    with ExitStack() as server:
        port = server.enter_context(relay(0, deployment.home.address("inference")))
        args = [f"kafka://{address}/flows", "-m", "probe-kafka", "--kafka-config", settings]
        with probing(*args, "--inference", f"127.0.0.1:{port}", "--token", deployment.token):
            until(lambda: committed() == 10)
            assert len(set(probing.ids())) == 9
            assert "flows/1:4: not JSON" in probing.log()
            server.close()
            produce('{"n": 10}')
            until(lambda: "Trying again" in probing.log())
            time.sleep(1.2)
            assert committed() == 10
            with relay(port, deployment.home.address("inference")):
                until(lambda: committed() == 11)
    assert len(probing.ids()) == 10
    watcher.close()


def test_live_interface_gives_verdicts(probing, until):
    pytest.importorskip("nfstream")
    if sys.platform != "linux" or os.geteuid():
        pytest.skip("capturing on loopback needs root on Linux")
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        only_ours = f"udp and dst port {listener.getsockname()[1]}"

        def send_and_look():
            with socket.socket(type=socket.SOCK_DGRAM) as sender:
                sender.sendto(b"hello", listener.getsockname())
            assert process.poll() is None, probing.log()
            return probing.verdicts()

        args = ["iface:lo", "-m", "probe-live", "--filter", only_ours, "--idle-timeout", 1]
        with probing(*args, "--context") as process:
            assert until(send_and_look)[0]["context"]["dst_ip"] == "127.0.0.1"
