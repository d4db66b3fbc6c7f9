import json

import pytest

from flowsift.alerts.known import match, read_facts
from flowsift.flows.errors import BadInput
from flowsift.readers import read_flows

DAY = 1_798_761_600  # 2027-01-01


def conn(n, source, seconds, destination="198.51.100.1", ports=(40_000, 80)):
    ends = {"id.orig_h": source, "id.orig_p": ports[0], "id.resp_h": destination}
    sizes = dict.fromkeys(["orig_pkts", "resp_pkts", "orig_ip_bytes", "resp_ip_bytes"], n + 1)
    rest = {"id.resp_p": ports[1], "proto": "tcp", "conn_state": "SF", "duration": n}
    return {"ts": DAY + seconds, "uid": f"C{n}", **ends, **rest, **sizes}


@pytest.fixture
def log(tmp_path):
    rows = [conn(n, f"192.0.2.{n}", 3_600 * n) for n in range(30)]
    rows.append(conn(30, "128.232.110.120", 0, "66.35.250.204", (34_855, 80)))
    (file := tmp_path / "conn.log").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


@pytest.fixture
def labelled(log, tmp_path):
    def labelled(text, most=200):
        (file := tmp_path / "known.csv").write_text(text)
        facts, flows = read_facts(str(file)), read_flows(log).flows
        found = match(facts, [flows.take(slice(10)), flows.take(slice(10, None))], most)
        names = [facts[at].label for at in found.facts]
        return dict(zip(found.flows.ids.tolist(), names, strict=True)), found

    return labelled


def test_one_flow_overrules_a_range_and_disputed_flows_are_left_out(labelled):
    names, found = labelled(
        "UID;Address;From;To;Label\n"
        ";192.0.2.0/30;;;scan\nC1;;;;benign\n;192.0.2.3;;;c2\n"
        ";192.0.2.16/28;2027-01-01T22:00+00:00;2027-01-01;c2\nCnone;;;;scan\n"
    )
    assert names == {"C0": "scan", "C1": "benign", "C2": "scan", "C22": "c2", "C23": "c2"}
    assert (found.disputed, found.counts.tolist()) == (1, [4, 1, 1, 2, 0])


def test_community_ids_are_computed_for_a_log_that_has_none(labelled):
    assert labelled("community_id,label\n1:LQU9qZlK+B5F3KDmev6m5PMibrg=,c2\n")[0] == {"C30": "c2"}


def test_a_wide_range_gives_a_bounded_sample(labelled):
    names, found = labelled("destination,label\n198.51.100.1,benign\n", most=4)
    assert (len(names), found.counts.tolist()) == (4, [30])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("address,from,label\n192.0.2.1,01/02/2027,c2\n", 'line 2: write "01/02/2027" as'),
        ("address,form,label\n192.0.2.1,2027-01-01,c2\n", 'the column "form"'),
        ("address,label\n192.0.2,c2\n", "no address"),
        ("address,label\n,c2\n", "line 2 needs a uid"),
    ],
)
def test_an_ambiguous_line_is_refused_with_its_cause(labelled, text, cause):
    with pytest.raises(BadInput, match=cause):
        labelled(text)


def test_match_labels_requests_reviews_and_counts_the_rest(deployment, model, log, tmp_path):
    (known := tmp_path / "known.csv").write_text("uid,label\nC1,scan\nC2,\nCnone,scan\n")
    first, again = (deployment.json("match", known, log, "-m", model) for _ in range(2))
    assert (first["labelled"], first["requested"], first["unmatched_lines"]) == (1, 1, [4])
    assert (again["labelled"], again["requested"], again["unmatched"]) == (0, 0, 1)
    (review,) = deployment.gateway.reviews(model)
    assert (review.reason, review.flow.external_id) == ("requested", "C2")
