"""What `flowsift probe` does, as a script of pandas and scikit-learn: FORMAT FILE MODEL.

It reads the whole file at once, checks nothing, and keeps no flows for review.
"""

import sys

import joblib
import numpy as np
import pandas as pd


def seconds(text):
    return (
        pd.to_datetime(text, format="ISO8601", utc=True) - pd.Timestamp(0, tz="UTC")
    ).dt.total_seconds()


def read(format, path, names):
    if format == "zeek-tsv":
        with open(path) as file:  # noqa: PTH123
            fields = next(line for line in file if line.startswith("#fields")).split()[1:]
        return pd.read_csv(path, sep="\t", names=fields, skiprows=8, na_values="-")
    if format == "suricata-jsonl":
        eve = pd.read_json(path, lines=True, convert_dates=False).query("event_type == 'flow'")
        nested = [
            pd.DataFrame(eve.pop(key).tolist()).add_prefix(f"{key}.") for key in ("flow", "tcp")
        ]
        eve = pd.concat([eve, *nested], axis=1)
        start = seconds(eve["flow.start"])
        return eve.assign(ts=start, duration=(seconds(eve["flow.end"]) - start).round(6))
    if format == "nfdump-json":
        frame = pd.read_json(path, convert_dates=False)
        short = {"src4_addr": "sa", "dst4_addr": "da", "dst_port": "dp", "tcp_flags": "flg"}
        frame = frame.rename(
            columns=short | {"in_packets": "ipkt", "in_bytes": "ibyt", "src_tos": "stos"}
        )
        start, pr = seconds(frame["first"]), frame.proto.map({6: "TCP", 17: "UDP"})
        return frame.assign(
            ts=start, td=(seconds(frame["last"]) - start).round(3), pr=pr, opkt=0, obyt=0
        )
    if format.endswith("jsonl"):
        return pd.read_json(path, lines=True, convert_dates=False)
    if format == "parquet":
        return pd.read_parquet(path)
    if format in ("nsl-kdd", "arff"):
        return pd.read_csv(path, names=names, skiprows=len(names) + 2 if format == "arff" else 0)
    frame = pd.read_csv(path, sep="\t" if format == "tsv" else ",")
    if format == "nfdump-csv":
        return frame.assign(ts=seconds(frame.ts))
    return frame.assign(ts=frame.bidirectional_first_seen_ms / 1000) if "nfs" in format else frame


def derive(frame, traffic):
    sent, received, out, back = (
        frame[traffic[f"{side}_{unit}"]]
        for unit in ("bytes", "packets")
        for side in ("sent", "received")
    )
    duration = frame[traffic["duration"]] * traffic["tick"]
    found = {
        "bytes_per_second": (sent + received) / duration,
        "packets_per_second": (out + back) / duration,
        "sent_bytes_per_packet": sent / out,
        "received_bytes_per_packet": received / back,
        "sent_share_of_bytes": sent / (sent + received),
        "sent_share_of_packets": out / (out + back),
    }
    flows = pd.DataFrame(
        {
            key: frame[traffic[key]].factorize()[0]
            for key in ("source", "destination", "destination_port")
        }
    )
    flows = flows.assign(minute=(frame.ts // 60).astype(int), flows=1, unanswered=back == 0)
    flows["destinations"] = flows["sources"] = ~flows.duplicated(
        ["source", "destination", "minute"]
    )
    flows["ports"] = ~flows.duplicated(["source", "destination_port", "minute"])
    for name, keys, counted in [
        ("source", ["source"], ["flows", "destinations", "ports", "unanswered"]),
        ("destination", ["destination"], ["flows", "sources"]),
        ("pair", ["source", "destination"], ["flows"]),
    ]:
        groups = flows.groupby([*keys, "minute"], sort=False)[counted]
        earlier = pd.MultiIndex.from_frame(flows[keys].assign(minute=flows.minute - 1))
        counts = np.maximum(groups.cumsum(), groups.sum().reindex(earlier, fill_value=0).to_numpy())
        found |= {f"window_{name}_{what}": counts[what] for what in counted}
    return pd.concat([frame, pd.DataFrame(found)], axis=1)


def main(format, path, model_file):
    model = joblib.load(model_file)
    frame = read(format, path, model["columns"])
    if model["traffic"]:
        frame = derive(frame, model["traffic"])
    numbers = frame.reindex(columns=model["numbers"]).to_numpy(np.float32)
    columns = [np.nan_to_num(numbers, copy=False, posinf=0, neginf=0)]
    for name, words in model["vocabularies"].items():
        codes, seen = frame[name].factorize()
        known = [words.index(word) if word in words else len(words) for word in seen]
        hot = np.eye(len(words) + 2, len(words) + 1, dtype=np.float32)
        columns.append(hot[np.array([*known, -1])][codes])
    probabilities = model["forest"].predict_proba(np.hstack(columns))
    top = np.sort(probabilities, axis=1)
    verdicts = {
        "label": model["forest"].classes_[probabilities.argmax(axis=1)],
        "uncertainty": 1 - (top[:, -1] - top[:, -2]),
        "version": 1,
        "line": frame.index + 1,
        "id": frame.get("uid", frame.get("flow_id", frame.index)),
    }
    pd.DataFrame(verdicts).to_json(sys.stdout, orient="records", lines=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
