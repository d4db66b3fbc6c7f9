import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from flowsift.readers import read_flows, roles

ROWS = 120
CLASSES = np.array(["normal", "normal", "scan", "flood"] * (ROWS // 4))
CODES = np.unique(CLASSES, return_inverse=True)[1]
NOISE = np.random.default_rng(0).integers(0, 1000, ROWS)


def table(**columns):
    columns = {"x": NOISE, **columns, "label": CLASSES}
    return "\n".join(",".join(map(str, r)) for r in [columns, *zip(*columns.values(), strict=True)])


@pytest.mark.parametrize(
    "name",
    [
        *["srcip", "Src IP", "IPV4_DST_ADDR", "ip.src", "SrcAddr", "dst_mac", "ip_dst_new"],
        *["sport", "L4_SRC_PORT", "Source Port", "id.orig_p", "tcp.srcport", "most_freq_sport"],
        *["id", "Flow ID", "Unnamed: 0", "uid", "pkSeqID", "community_id"],
        *["Timestamp", "ts", "Stime", "Ltime", "StartTime", "FLOW_START_MILLISECONDS"],
        *["attack_cat", "Attempted Category", "difficulty", "detailed-label", "subcategory"],
    ],
)
def test_name_makes_context(name):
    assert roles.context_reason(name)


@pytest.mark.parametrize(
    "name",
    [
        *[
            "Dst Port",
            "dsport",
            "id.resp_p",
            "protocol",
            "src_bytes",
            "orig_ip_bytes",
            "ip_version",
        ],
        *["L3_ip_dst_count", "port_class_src", "dst_host_same_src_port_rate", "ct_src_dport_ltm"],
        *[
            "inter_arrival_time",
            "Total TCP Flow Time",
            "flow_label",
            "is_sm_ips_ports",
            "dst_host_count",
        ],
    ],
)
def test_name_leaves_a_feature_alone(name):
    assert roles.context_reason(name) is None


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ([f"10.0.0.{n % 9}" for n in NOISE], "addresses"),
        ([f"fe80::{n % 9}" for n in NOISE], "addresses"),
        ([f"2026-01-0{n % 9 + 1} 10:00" for n in NOISE], "timestamps"),
        (1_700_000_000 + NOISE, "timestamps"),
        (range(ROWS), "counts the rows"),
        ([f"C{n}x" for n in range(ROWS)], "like an id"),
        (CODES, "one class"),
        ([f"{name}-{n % 2}" for name, n in zip(CLASSES, NOISE, strict=True)], "one class"),
        ((CLASSES != "normal").astype(int), 'tells "normal" from the rest'),
    ],
)
def test_content_makes_context_and_the_user_can_overrule(read, values, reason):
    assert reason in read(table(extra=values)).context_reasons["extra"]
    assert "extra" in read(table(extra=values), keep=["EXTRA"]).flows.schema.names


def test_strong_features_stay_features(read):
    found = read(
        table(
            dst_port=80 + CODES,
            proto=np.array(["tcp", "udp", "icmp"])[CODES],
            separable=CODES * 1000 + NOISE,
            nearly=np.where(np.arange(ROWS) < 4, 0, CODES),
        )
    )
    assert not found.context_reasons


def test_choosing_the_second_label_hides_the_first(read):
    found = read(table(attack_cat=CODES), label="attack_cat")
    assert (found.label, list(found.context_reasons)) == ("attack_cat", ["label"])


def test_ignore_takes_wildcards(read):
    found = read(table(a_min=NOISE, a_max=NOISE), ignore=["a_*"])
    assert (found.flows.schema.names, list(found.flows.context)) == (("x",), ["a_min", "a_max"])


def test_roles_import_without_pyarrow():
    check = "import sys, flowsift.readers.roles; sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(
    ("file", "rows", "features", "context", "classes"),
    [
        ("nsl-kdd/KDDTrain+_20Percent.arff", 25_192, 41, 0, 2),
        ("nsl-kdd/KDDTest+.txt", 22_544, 41, 1, 38),
        ("nsl-kdd/KDDTrain.zip", 125_973, 41, 1, 23),
        ("iscxtor2016/TimeBasedFeatures-15s-Layer2.arff", 3_360, 23, 0, 8),
        ("iscxvpn2016/TimeBasedFeatures-Dataset-15s-AllinOne.arff", 18_758, 23, 0, 7),
        ("ciciot2022/devices.csv.gz", 229_757, 43, 6, 3),
        ("cicids2017/dos-sample.csv.gz", 23_102, 83, 7, 6),
        ("cicids2017/Friday-DDos-head.csv", 299, 79, 5, 1),
        ("iot23/conn.log.labeled", 23_145, 26, 9, 2),
    ],
)
def test_public_data_sets_need_no_options(data, file, rows, features, context, classes):
    found = read_flows(data / file)
    counts = Counter(found.labels.tolist())
    assert (len(found.flows), found.rejected_count, counts[None]) == (rows, 0, 0)
    assert (len(found.flows.schema.names), len(found.flows.context)) == (features, context)
    assert len(counts) == classes
