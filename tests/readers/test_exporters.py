import gzip
import io
import json
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from flowsift.flows.errors import BadInput, Conflict
from flowsift.flows.records import context_records, feature_records
from flowsift.readers import read_flows, roles
from flowsift.readers.formats import meter

CONN = {
    **{"ts": 1700000000.5, "uid": "C1", "id.orig_h": "10.0.0.1", "id.orig_p": 40000},
    **{"id.resp_h": "10.0.0.2", "id.resp_p": 443, "proto": "tcp", "service": "ssl"},
    **{"duration": 2.0, "orig_bytes": 40, "resp_bytes": 600, "conn_state": "SF"},
    **{"missed_bytes": 0, "history": "ShADad", "orig_pkts": 4, "orig_ip_bytes": 200},
    **{"resp_pkts": 4, "resp_ip_bytes": 800},
}
SCAN = CONN | {"uid": "C2", "id.resp_p": 22, "conn_state": "S0", "resp_pkts": 0, "resp_ip_bytes": 0}
SCAN |= dict.fromkeys(["service", "duration", "orig_bytes", "resp_bytes"])


def zeek_tsv(*records):
    rows = ["\t".join("-" if v is None else str(v) for v in r.values()) for r in records]
    return "\n".join(
        [r"#separator \x09", "\t".join(["#fields", *records[0]]), *rows, "#close\tx\n"]
    )


def json_lines(*records):
    return "".join(
        json.dumps({k: v for k, v in r.items() if v is not None}) + "\n" for r in records
    )


def capture(flows=3):
    """A pcap in which each flow is one UDP packet of 128 bytes."""
    packets = [struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)]
    for n in range(flows):
        ip = struct.pack(">BBHIBBH", 0x45, 0, 128, 0, 64, 17, 0) + bytes([10, 0, 0, 1, 10, 0, 0, 2])
        frame = (
            bytes(12) + b"\x08\x00" + ip + struct.pack(">4H", 40000 + n, 7000, 108, 0) + bytes(100)
        )
        packets.append(struct.pack("<4I", 1_700_000_000, n, len(frame), len(frame)) + frame)
    return b"".join(packets)


def test_zeek_flow_gets_rates_ratios_and_counts(read):
    found = read(zeek_tsv(CONN, SCAN))
    first, second = feature_records(found.flows)
    assert (found.format, found.flows.schema.feature_set) == ("zeek-tsv", "v1+window60s")
    assert found.flows.ids.tolist() == ["C1", "C2"]
    assert (first["bytes_per_second"], first["packets_per_second"]) == (500, 4)
    assert (first["sent_bytes_per_packet"], first["sent_share_of_bytes"]) == (50, 0.2)
    assert (second["service"], second["bytes_per_second"]) == (None, None)
    assert (second["window_source_ports"], second["window_source_unanswered"]) == (2, 1)


@pytest.mark.parametrize(
    "other",
    [
        json_lines(CONN, SCAN),
        json_lines(*({**flow, "ts": "2023-11-14T22:13:20.5Z"} for flow in (CONN, SCAN))),
        json_lines({"conn": CONN}, {"conn": SCAN}),
        zeek_tsv(CONN) + zeek_tsv({"ip_proto": 6} | SCAN),
    ],
    ids=["json", "iso times", "tagged", "two versions joined"],
)
def test_every_form_of_a_zeek_log_gives_the_same_flows(read, other):
    expected, found = read(zeek_tsv(CONN, SCAN)), read(other)
    assert (found.flows.schema, found.rejected_count) == (expected.flows.schema, 0)
    assert feature_records(found.flows) == feature_records(expected.flows)


def test_conn_log_that_lost_its_header_is_known_by_its_usual_fields(read):
    line = "1700000000.500000 C1 10.0.0.1 40000 10.0.0.2 443 tcp ssl 2.0 40 600 SF - - 0 ShADad"
    found = read(f"{line} 4 200 4 800 - 6\n".replace(" ", "\t"))
    assert feature_records(found.flows) == feature_records(read(zeek_tsv(CONN)).flows)


def test_port_that_a_model_does_without_stays_as_context(read):
    schema = read(zeek_tsv(CONN), ignore=["id.resp_p"]).flows.schema
    assert read(zeek_tsv(CONN), schema=schema).flows.context["id.resp_p"].tolist() == ["443"]


def test_rejected_line_is_not_counted_in_the_window(read):
    found = read(zeek_tsv(CONN, CONN | {"ts": "noon"}, CONN | {"orig_bytes": "x"}, SCAN))
    assert [rejected.line for rejected in found.rejected] == [4, 5]
    assert [flow["window_source_flows"] for flow in feature_records(found.flows)] == [1, 2]


def test_record_of_another_zeek_log_is_rejected(read):
    found = read(json_lines(CONN, {"ts": 1.0, "uid": "D", "query": "example.org"}))
    assert (len(found.flows), found.rejected[0].cause) == (1, "not a record of Zeek's conn log")


def test_window_can_be_left_out_and_the_feature_set_says_so(read):
    schema = read(zeek_tsv(CONN), ignore=["window_*"]).flows.schema
    assert schema.feature_set == "v1"
    assert read(zeek_tsv(SCAN), schema=schema).flows.schema == schema
    with pytest.raises(Conflict, match='feature set "v0"'):
        read(zeek_tsv(SCAN), schema=replace(schema, feature_set="v0"))


def test_exported_flows_keep_the_counts_they_had(read):
    found = read(zeek_tsv(CONN, SCAN))
    record = feature_records(found.flows)[1] | context_records(found.flows)[1]
    back = read(json.dumps(record | {"label": "scan"}), schema=found.flows.schema)
    assert feature_records(back.flows) == feature_records(found.flows)[1:]


def test_spaced_labels_are_read_and_the_second_is_context(read):
    flows = [CONN | {"x   label   detailed-label": t} for t in ("-   Benign   -", "-   Bad   Scan")]
    assert read(zeek_tsv(*flows)).labels.tolist() == ["Benign", "Bad"]
    assert "detailed-label" in read(zeek_tsv(*flows)).flows.context
    assert read(zeek_tsv(*flows), label="detailed-label").labels.tolist() == ["Benign", "Scan"]


def eve():
    ends = {"flow_id": 2**52 + 1, "src_ip": "10.0.0.1", "dest_ip": "10.0.0.2", "proto": "ICMP"}
    flow = {"pkts_toserver": 2, "pkts_toclient": 0, "bytes_toserver": 100, "bytes_toclient": 0}
    flow |= {"start": "2026-01-01T10:00:00.250000+0200", "end": "2026-01-01T10:00:00.750000+0200"}
    return json_lines(
        {"event_type": "stats", "stats": {"uptime": 1}},
        ends | {"event_type": "alert", "alert": {"signature": "Ping sweep"}},
        ends | {"event_type": "flow", "flow": flow | {"age": 0, "alerted": True}},
    )


def test_suricata_flow_has_its_exact_duration_and_its_alert_as_context(read):
    found = read(eve())
    [features], [context] = feature_records(found.flows), context_records(found.flows)
    assert (features["duration"], features["dest_port"]) == (0.5, None)
    assert (context["alerted"], context["signature"]) == ("true", "Ping sweep")
    assert (found.flows.ids.tolist(), found.lines.tolist()) == ([str(2**52 + 1)], [3])


def test_another_exporters_flows_are_refused(read):
    with pytest.raises(Conflict, match="takes flows from zeek, and these are from suricata"):
        read(eve(), schema=read(zeek_tsv(CONN)).flows.schema)


def test_newer_nfdump_csv_is_read(read):
    header = "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n"
    found = read(header + "2026-01-01 10:00:00.250,2.0,6,10.0.0.1,4000,10.0.0.2,80,4,400,1\n")
    [flow] = feature_records(found.flows)
    assert (found.format, flow["pr"], flow["bytes_per_second"]) == ("nfdump-csv", "TCP", 200)


@pytest.mark.parametrize("version", ["5", "9", "10"])
def test_netflow_from_softflowd_reads_the_same_as_csv_and_json(tmp_path, read, version):
    if absent := [p for p in ("softflowd", "nfcapd", "nfdump") if not shutil.which(p)]:
        pytest.skip(f"{absent[0]} is not installed")
    with socket.socket(type=socket.SOCK_DGRAM) as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    (tmp_path / "in.pcap").write_bytes(capture())
    (store := tmp_path / "netflow").mkdir()
    collect = f"nfcapd -b 127.0.0.1 -p {port} -w netflow".split()
    export = f"softflowd -d -r in.pcap -n 127.0.0.1:{port} -v {version} -c none -p pid".split()
    with subprocess.Popen(collect, cwd=tmp_path, stderr=subprocess.PIPE) as collector:
        try:
            assert any(b"Startup" in line for line in collector.stderr)
            subprocess.run(export, cwd=tmp_path, check=True, capture_output=True, timeout=30)
            time.sleep(0.5)
        finally:
            collector.terminate()
    as_csv, as_json = (
        read(subprocess.check_output(["nfdump", "-R", store, "-o", form]))
        for form in ("csv", "json")
    )
    assert (as_csv.format, as_json.format) == ("nfdump-csv", "nfdump-json")
    assert (as_csv.rejected_count, as_json.rejected_count, as_json.label) == (0, 0, None)
    flows = feature_records(as_csv.flows)
    assert flows == feature_records(as_json.flows)
    assert [(f["dp"], f["pr"], f["ibyt"]) for f in flows] == [(7000, "UDP", 128)] * 3


def test_capture_file_gives_the_flows_of_nfstreams_own_csv(tmp_path, read):
    pytest.importorskip("nfstream")
    found = read(gzip.compress(capture()))
    (tmp_path / "in.pcap").write_bytes(capture())
    script = "import nfstream as n; n.NFStreamer('in.pcap', statistical_analysis=True, n_meters=1)"
    subprocess.run([sys.executable, "-c", script + ".to_csv('out')"], cwd=tmp_path, check=True)
    own = read_flows(tmp_path / "out", schema=found.flows.schema)
    assert (found.format, own.format, len(own.flows)) == ("nfstream-pcap", "nfstream-csv", 3)
    np.testing.assert_array_equal(found.flows.numbers, own.flows.numbers)
    assert len(roles.context_roles([*own.flows.context, *own.flows.schema.names])) == 7


def test_damaged_capture_is_refused(read):
    pytest.importorskip("nfstream")
    with pytest.raises(BadInput, match="could not read packets"):
        read(capture()[:10])


def test_live_capture_drops_and_counts_rather_than_wait():
    captured = threading.Event()

    class Stalled(io.StringIO):
        def write(self, text):
            assert captured.wait(30)
            return super().write(text)

    def flows():
        yield from [SimpleNamespace(keys=lambda: ["n"], values=lambda: [1])] * 100
        captured.set()

    dropped = meter.relay(flows(), out := Stalled(), live=True, room=10)
    assert dropped >= 90
    assert out.getvalue() == "n\n" + "1\n" * (100 - dropped)


@pytest.mark.parametrize(
    ("file", "format", "rows", "columns"),
    [
        (
            "probes/zeek-conn.json",
            "zeek-jsonl",
            576,
            "id.orig_h id.resp_h id.orig_p id.resp_p proto ts",
        ),
        ("probes/nfdump.csv", "nfdump-csv", 188, "sa da sp dp pr ts"),
        (
            "probes/suricata-eve.json",
            "suricata-jsonl",
            3512,
            "src_ip dest_ip src_port dest_port proto flow.start",
        ),
        (
            "cicids2017/dos-sample.csv.gz",
            "cicflowmeter-csv",
            23_102,
            "Src_IP Dst_IP Src_Port Dst_Port Protocol Timestamp",
        ),
    ],
)
def test_real_sensors_logs_have_a_column_for_each_role(data, file, format, rows, columns):
    found = read_flows(data / file)
    assert (found.format, len(found.flows), found.rejected_count) == (format, rows, 0)
    named = roles.context_roles([*found.flows.context, *found.flows.schema.names])
    assert [name.replace(" ", "_") for name in named.values()][:6] == columns.split()
