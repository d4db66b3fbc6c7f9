"""Large logs in each format, made by repeating real flows under new times and ids."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from flowsift.readers import read_flows
from flowsift.readers.formats import kdd

FLOWS_A_SECOND = 1_000
Writer = Callable[[Path, int, Path], np.ndarray]
"""(data folder, flows, file to write) -> each flow's class."""


@cache
def _iot23(data: Path) -> pd.DataFrame:
    lines = (data / "iot23/conn.log.labeled").read_text().splitlines()
    names = lines[6].split()[1:]
    frame = pd.DataFrame([line.split() for line in lines[8:] if line[0] != "#"], columns=names)
    frame = frame.replace("-", None)
    for name in ["duration", *(n for n in names if n.endswith(("_p", "_bytes", "_pkts")))]:
        frame[name] = pd.to_numeric(frame[name]).astype(float if name == "duration" else "Int64")
    return frame


def _repeat(frame: pd.DataFrame, flows: int) -> pd.DataFrame:
    order = np.random.default_rng(0).permutation(len(frame))
    return frame.iloc[order[np.arange(flows) % len(frame)]].reset_index(drop=True)


def connections(data: Path, flows: int, start: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """IoT-23's flows, spread over 250 sources so that the window has hosts to count."""
    conn, numbers = _repeat(_iot23(data), flows), np.arange(start, start + flows)
    conn["ts"] = np.round(1.7e9 + numbers / FLOWS_A_SECOND + 0.000123, 6)
    conn["uid"] = "C" + pd.Series(numbers * 7_919 + 10**16).astype(str)
    conn["id.orig_h"] = "192.168.1." + pd.Series(numbers * 7 % 250).astype(str)
    classes = conn.pop("detailed-label").fillna("Benign").to_numpy(str)
    return conn.drop(columns="label"), classes


def csv_bytes(frame: pd.DataFrame, delimiter: str = ",", header: bool = True) -> bytes:
    options = pa.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none")
    pa.csv.write_csv(pa.table(dict(frame.items())), sink := pa.BufferOutputStream(), options)
    return (delimiter.join(frame) + "\n").encode() * header + sink.getvalue().to_pybytes()


def zeek_header(data: Path) -> bytes:
    lines = (data / "iot23/conn.log.labeled").read_text().splitlines()[:8]
    return "".join(line.partition("   ")[0] + "\n" for line in lines).encode()


def zeek_lines(conn: pd.DataFrame) -> bytes:
    text = csv_bytes(conn, "\t", header=False)
    return text.replace(b"\t\t", b"\t-\t").replace(b"\t\t", b"\t-\t").replace(b"\t\n", b"\t-\n")


def _json_lines(frame: pd.DataFrame, path: Path) -> None:
    frame.to_json(path, orient="records", lines=True, double_precision=6)


def _iso(seconds: pd.Series, unit: str) -> pd.Series:
    return pd.Series(np.datetime_as_string((seconds * 1e6).to_numpy().astype("M8[us]"), unit))


def zeek_tsv(data: Path, flows: int, path: Path) -> np.ndarray:
    conn, classes = connections(data, flows)
    path.write_bytes(zeek_header(data) + zeek_lines(conn))
    return classes


def zeek_json(data: Path, flows: int, path: Path) -> np.ndarray:
    conn, classes = connections(data, flows)
    _json_lines(conn.dropna(axis=1, how="all"), path)
    return classes


def suricata(data: Path, flows: int, path: Path) -> np.ndarray:
    conn, classes = connections(data, flows)
    events = map(json.loads, (data / "probes/suricata-eve.json").read_text().splitlines())
    real = _repeat(pd.DataFrame(event for event in events if "tcp" in event), flows)
    end = _iso(conn.ts + conn.duration.fillna(0), "us") + "+0000"
    flow = {"start": _iso(conn.ts, "us") + "+0000", "end": end, "age": 0, "reason": "timeout"}
    for side, way in (("orig", "toserver"), ("resp", "toclient")):
        flow |= {f"pkts_{way}": conn[f"{side}_pkts"], f"bytes_{way}": conn[f"{side}_ip_bytes"]}
    flow |= {"state": conn.conn_state, "alerted": False}
    eve = {"timestamp": end, "flow_id": conn.index * 7_919 + 10**15, "event_type": "flow"}
    eve |= {"src_ip": conn["id.orig_h"], "src_port": conn["id.orig_p"]}
    eve |= {"dest_ip": conn["id.resp_h"], "dest_port": conn["id.resp_p"]}
    eve |= {"proto": conn.proto.str.upper(), "app_proto": conn.service}
    eve |= {"flow": pd.DataFrame(flow).to_dict("records"), "tcp": real.tcp}
    _json_lines(pd.DataFrame(eve), path)
    return classes


def nfdump_csv(data: Path, flows: int, path: Path) -> np.ndarray:
    conn, classes = connections(data, flows)
    frame = _repeat(pd.read_csv(data / "probes/nfdump.csv", dtype=str), flows)
    time = _iso(conn.ts, "s").str.replace("T", " ")
    frame = frame.assign(ts=time, te=time, td=conn.duration.fillna(0).round(3))
    frame = frame.assign(sa=conn["id.orig_h"], da=conn["id.resp_h"], pr=conn.proto.str.upper())
    frame = frame.assign(sp=conn["id.orig_p"], dp=conn["id.resp_p"], ipkt=conn.orig_pkts)
    frame = frame.assign(ibyt=conn.orig_ip_bytes, opkt=conn.resp_pkts, obyt=conn.resp_ip_bytes)
    path.write_bytes(csv_bytes(frame))
    return classes


def nfdump_json(data: Path, flows: int, path: Path) -> np.ndarray:
    conn, classes = connections(data, flows)
    last = _iso(conn.ts + conn.duration.fillna(0), "ms")
    record = {"type": "FLOW", "sampled": 0, "export_sysid": 1, "first": _iso(conn.ts, "ms")}
    record |= {"last": last, "received": last, "in_packets": conn.orig_pkts}
    record |= {"in_bytes": conn.orig_ip_bytes, "proto": np.where(conn.proto == "tcp", 6, 17)}
    record |= {"tcp_flags": "......S.", "src_port": conn["id.orig_p"], "src_tos": 0}
    record |= {"dst_port": conn["id.resp_p"], "src4_addr": conn["id.orig_h"]}
    record |= {"dst4_addr": conn["id.resp_h"], "ip4_router": "127.0.0.1", "label": "<none>"}
    record |= dict.fromkeys(["input_snmp", "output_snmp", "src_mask", "dst_mask", "direction"], 0)
    pd.DataFrame(record).to_json(path, orient="records", indent=1)
    return classes


def nfstream(data: Path, flows: int, path: Path) -> np.ndarray:
    conn, classes = connections(data, flows)
    real = read_flows(data / "probes/wikipedia.pcap", ignore=["*"], keep=["protocol"]).flows
    frame = _repeat(pd.DataFrame({n: c.tolist() for n, c in real.context.items()}), flows)
    frame = frame.assign(id=conn.index, protocol=6, user_agent=None, src_ip=conn["id.orig_h"])
    frame = frame.assign(src_port=conn["id.orig_p"], dst_ip=conn["id.resp_h"])
    frame = frame.assign(dst_port=conn["id.resp_p"], src2dst_packets=conn.orig_pkts)
    frame = frame.assign(src2dst_bytes=conn.orig_ip_bytes, dst2src_bytes=conn.resp_ip_bytes)
    for name in frame.filter(like="_seen_"):
        frame[name] = (conn.ts * 1000).astype("int64")
    path.write_bytes(csv_bytes(frame))
    return classes


def cicflowmeter(data: Path, flows: int, path: Path) -> np.ndarray:
    frame = _repeat(pd.read_csv(data / "cicids2017/dos-sample.csv.gz"), flows)
    path.write_bytes(csv_bytes(frame.drop(columns=["id", "Label", "Attempted Category"])))
    return frame.Label.to_numpy(str)


def _table(write: Callable[[pd.DataFrame, Path], object]) -> Writer:
    """NSL-KDD's features, written by `write`."""

    def writer(data: Path, flows: int, path: Path) -> np.ndarray:
        frame = pd.read_csv(data / "nsl-kdd/KDDTrain+_20Percent.txt", header=None)
        frame.columns = kdd.names(frame.iloc[0].astype(str).tolist())
        frame = _repeat(frame, flows)
        write(frame.iloc[:, :-2], path)
        return np.where(frame["class"] == "normal", "normal", "anomaly")

    return writer


def _arff(frame: pd.DataFrame, path: Path) -> None:
    kinds = {n: "string" if c.dtype == "str" else "real" for n, c in frame.items()}
    declared = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
    path.write_bytes(f"@relation kdd\n{declared}@data\n".encode() + csv_bytes(frame, header=False))


WRITERS: dict[str, Writer] = {
    "zeek-tsv": zeek_tsv,
    "zeek-jsonl": zeek_json,
    "suricata-jsonl": suricata,
    "nfdump-csv": nfdump_csv,
    "nfdump-json": nfdump_json,
    "nfstream-csv": nfstream,
    "cicflowmeter-csv": cicflowmeter,
    "nsl-kdd": _table(lambda frame, path: path.write_bytes(csv_bytes(frame, header=False))),
    "arff": _table(_arff),
    "csv": _table(lambda frame, path: path.write_bytes(csv_bytes(frame))),
    "tsv": _table(lambda frame, path: path.write_bytes(csv_bytes(frame, "\t"))),
    "jsonl": _table(_json_lines),
    "parquet": _table(pd.DataFrame.to_parquet),
}
