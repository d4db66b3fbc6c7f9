import csv
import gzip
import io
import json
import math
import subprocess
import sys
import zipfile
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowsift.flows.errors import BadInput, FlowsiftError, NotFound, TooLarge
from flowsift.flows.records import context_records, feature_records
from flowsift.flows.schema import Schema
from flowsift.readers import read_flows, table
from flowsift.readers.block import Block
from flowsift.readers.layout import Choices
from flowsift.readers.splitter import CHUNK_BYTES, Place, Splitter

CLEAN = "rate,bytes,proto,label\n0.5,1200,tcp,web\n12.25,30,udp,dns\n1500.5,7,tcp,web\n"
FEATURES = [
    {"rate": 0.5, "bytes": 1200, "proto": "tcp"},
    {"rate": 12.25, "bytes": 30, "proto": "udp"},
    {"rate": 1500.5, "bytes": 7, "proto": "tcp"},
]
LABELS = ["web", "dns", "web"]
RECORDS = [{**flow, "label": label} for flow, label in zip(FEATURES, LABELS, strict=True)]
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)
ARFF = (
    "% made up\n@RELATION x,,\n@attribute 'rate' real,,\n@ATTRIBUTE bytes NUMERIC\n"
    "@attribute proto {'tcp', 'udp'}\n@attribute kind{web,dns}\n@DATA,,\n"
    "0.5,1200,'tcp',web\n% note\n12.25, 30, 'udp', dns\n1500.5,7,tcp,web\n"
)


def zipped(*names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return buffer.getvalue()


def parquet():
    pa.parquet.write_table(pa.Table.from_pylist(RECORDS), buffer := io.BytesIO())
    return buffer.getvalue()


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank lines": CLEAN.replace("dns\n", "dns\n\n  \n,,,\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "title": "Flows of Monday,,,\n\n" + CLEAN,
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": CLEAN.replace("b\n", "b,\n").replace("s\n", "s,\n"),
    "header again": CLEAN.replace("dns\n", "dns\nrate,bytes,proto,label\n"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands": CLEAN.replace("1200", '"1,200"').replace("1500.5", '"1,500.5"'),
    "spellings": CLEAN.replace("7,tcp,web", "7,TCP, WEB "),
    "json lines": JSONL,
    "json with numbers as text": JSONL.replace("30", '"30"'),
    "json array": json.dumps(RECORDS),
    "indented json": json.dumps(RECORDS, indent=2),
    "arff": ARFF,
    "gzip": gzip.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped("flows.csv", "__MACOSX/._flows.csv"),
    "parquet": parquet(),
    "gzipped parquet": gzip.compress(parquet()),
}


@pytest.mark.parametrize("form", SAVED)
def test_table_reads_the_same_however_it_was_saved(read, form):
    found = read(SAVED[form])
    assert feature_records(found.flows) == FEATURES
    assert found.labels.tolist() == LABELS
    assert not found.rejected
    assert not found.flows.context


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,2,tcp", "3 fields where 4 are expected"),
        ("1,2,tcp,web,9", "5 fields"),
        ("1,#DIV/0!,tcp,web", "\"bytes\" must be a number such as 1234.5, not '#DIV/0!'"),
        ('1,2,"tcp,web', "a quote is opened and never closed"),
        ("Total,1237,,", "a row of totals"),
        ("-,-,,", "only dashes"),
        pytest.param("x" * 2 * CHUNK_BYTES, "longer than 4 MiB", id="long"),
    ],
)
def test_bad_line_is_reported_and_the_rest_go_through(read, line, cause):
    found = read(CLEAN.replace("dns\n", f"dns\n\n{line}\n"))
    [rejected] = found.rejected
    assert (rejected.file[-5:], rejected.line) == ("flows", 5)
    assert cause in rejected.cause
    assert feature_records(found.flows) == FEATURES
    assert found.lines.tolist() == [2, 3, 6]


@pytest.mark.parametrize("line", ['{"rate": 1, "by', "null", "[1]", "{}", '{"a":' * 5000])
def test_bad_json_line_is_reported_and_the_rest_go_through(read, line):
    found = read(JSONL.replace("\n", f"\n{line}\n", 1))
    assert [rejected.line for rejected in found.rejected] == [2]
    assert feature_records(found.flows) == FEATURES


def test_number_that_could_be_read_two_ways_is_not_guessed(read):
    found = read("a;b\n1;5\n2;1,234\n3;6\n")
    assert [rejected.line for rejected in found.rejected] == [3]


def test_missing_and_infinite_values_are_normal(read):
    found = read("a,b,label\nInfinity,,x\nNaN,n/a,\n-inf,1e50,?\n")
    expected = [[math.inf, math.nan], [math.nan, math.nan], [-math.inf, math.inf]]
    np.testing.assert_array_equal(found.flows.numbers, expected)
    assert found.labels.tolist() == ["x", None, None]


def test_bytes_that_are_not_utf8_cost_no_flow(read):
    found = read(CLEAN.encode().replace(b"dns", b"d\x96s"))
    assert found.labels.tolist() == ["web", "d\ufffds", "web"]


def test_case_is_kept_where_it_has_meaning(read):
    assert read("n,history\n1,Sr\n2,SR\n").flows.categories[0].tolist() == ["Sr", "SR"]


def test_table_without_a_header_gets_numbered_columns(read):
    found = read(CLEAN.partition("\n")[2], label="column_4")
    assert found.flows.schema.names == ("column_1", "column_2", "column_3")
    assert found.labels.tolist() == LABELS


@pytest.mark.parametrize("title", ["", "Flows" + "," * 43 + "\n"])
def test_kdd_record_needs_no_header(read, title):
    found = read(title + ("0,tcp,http,SF," + "1," * 37 + "normal,21,\n") * 2)
    assert (found.format, len(found.flows), found.label) == ("nsl-kdd", 2, "class")
    assert (len(found.flows.schema.names), list(found.flows.context)) == (41, ["difficulty"])


def test_command_takes_every_type_that_parquet_has(tmp_path):
    columns = {
        "small": pa.array([1, 2], pa.uint8()),
        "exact": pa.array([Decimal("1.5"), None]),
        "coded": pa.array(["a", None]).dictionary_encode(),
        "truth": [True, False],
        "list": [[1], []],
        "raw": [b"\xff", b"b"],
        "inner": [{"n": 1.0}, None],
        "when": pa.array([0, 10**18 + 1], pa.timestamp("ns", "UTC")),
    }
    mixed = pa.table(columns).take([0, 1] * 20)
    mixed = mixed.append_column("label", pa.array([0, 0, 1, 1] * 10))
    pa.parquet.write_table(mixed, tmp_path / "t.parquet")
    command = [sys.executable, "-m", "flowsift.cli", "inspect", "-", "--json"]
    found = json.loads(
        subprocess.check_output(command, input=(tmp_path / "t.parquet").read_bytes())
    )
    numbers = [name for name, kind in found["features"].items() if kind == "number"]
    assert (numbers, len(found["features"])) == (["small", "exact", "inner.n"], 7)
    assert (found["context"], found["labels"]) == (["when"], {"0": 20, "1": 20})


def test_cells_escaped_for_a_spreadsheet_read_back(read):
    found = read("n,word,src_ip,label\n'-1,'=A1,'@x,'+y\n2,b,h,z\n", keep=["word"])
    assert feature_records(found.flows)[0] == {"n": -1, "word": "=A1"}
    assert context_records(found.flows)[0] == {"src_ip": "@x"}
    assert found.labels.tolist() == ["+y", "z"]


def test_model_schema_wins_over_guesses(read):
    schema = Schema(("SRC_PORT",), ("bytes",))
    found = read("src_port,bytes,other,label\n5,007,1,x\n", schema=schema)
    assert found.flows.schema == schema
    assert feature_records(found.flows) == [{"SRC_PORT": 5, "bytes": "007"}]


@pytest.mark.parametrize(
    ("content", "choices", "error", "message"),
    [
        ("", {}, BadInput, "is empty"),
        ("Dear reader\nhello\n", {}, BadInput, "is no table"),
        (CLEAN.encode("utf-16"), {}, BadInput, "not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], {}, BadInput, "cannot be read"),
        (parquet()[:-9], {}, BadInput, "damaged Parquet"),
        (zipped("a.csv", "b.csv"), {}, BadInput, "holds 2 files"),
        ("@relation x\n@attribute a real\n@data\n{0 1}\n", {}, BadInput, "sparse ARFF"),
        ("src_ip,label\n10.0.0.1,x\n", {}, BadInput, "no feature"),
        (CLEAN, {"label": "lable"}, BadInput, 'no column "lable". The nearest are "label"'),
        (CLEAN, {"ignore": ["port"]}, BadInput, 'no column "port"'),
        (CLEAN, {"schema": Schema(("ttl",))}, BadInput, 'needs the feature "ttl"'),
        (CLEAN, {"schema": Schema(("rate",)), "label": "rate"}, BadInput, "cannot be the label"),
        ("a," * 2001 + "\n", {}, TooLarge, "more than 2,000 columns"),
        (json.dumps(dict.fromkeys(range(2001))), {}, TooLarge, "more than 2,000 columns"),
        ("x" * (CHUNK_BYTES + 1), {}, TooLarge, "longer than 4 MiB"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_unusable_file_is_refused_with_the_cause(read, content, choices, error, message):
    with pytest.raises(error, match=message):
        read(content, **choices)


def test_missing_file_is_named(tmp_path):
    with pytest.raises(NotFound, match=r"gone\.csv does not exist"):
        read_flows(tmp_path / "gone.csv")


@pytest.mark.parametrize("form", ["clean", "gzip", "parquet"])
def test_size_limit_counts_unpacked_bytes(read, monkeypatch, form):
    monkeypatch.setattr(table, "MAX_TABLE_BYTES", len(CLEAN) - 1)
    with pytest.raises(TooLarge, match="unpacks to more than"):
        read(SAVED[form])


def test_ids_are_distinct_and_the_same_on_a_second_reading(read):
    content = "a,b\n" + "1,2\n" * 50
    ids = read(content).flows.ids.tolist()
    assert len(set(ids)) == 50
    assert read(content + "3,4\n").flows.ids.tolist()[:50] == ids
    assert not set(read(content.replace("2", "3")).flows.ids.tolist()) & set(ids)


words = st.text('ab ,"\n{}\\é', max_size=6).map("<{}>".format)
rows = st.lists(st.tuples(st.floats(width=32, allow_nan=False), words), min_size=2, max_size=12)


def as_csv(records):
    csv.writer(text := io.StringIO()).writerows([("x", "word"), (1, "a"), (2, "b"), *records])
    return text.getvalue()


def as_dicts(records):
    return [{"x": x, "word": word} for x, word in [(1, "a"), (2, "b"), *records]]


@pytest.mark.parametrize(
    "write",
    [
        as_csv,
        lambda records: "\n".join(map(json.dumps, as_dicts(records))),
        lambda records: json.dumps(as_dicts(records), indent=1),
    ],
)
@settings(max_examples=40)
@given(records=rows, size=st.integers(1, 80))
def test_values_survive_wherever_reads_end(write, records, size):
    data = write(records).encode()
    splitter, blocks = Splitter("f", Choices().is_text, Place()), []
    for start in range(0, len(data), size):
        blocks += splitter.feed(data[start : start + size], more=True)
    whole = Block.concat([*blocks, *splitter.feed(b"", last=True)])
    assert not whole.rejected
    found = zip(whole.numbers("x").tolist(), whole.column("word").to_pylist(), strict=True)
    assert list(found)[2:] == records
    assert splitter.place.offset == len(data)


@settings(max_examples=300)
@given(
    form=st.sampled_from(sorted(SAVED)),
    edits=st.lists(
        st.tuples(st.floats(0, 1), st.binary(max_size=3), st.integers(0, 4)), max_size=4
    ),
)
def test_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, form, edits):
    data = bytearray(SAVED[form].encode() if isinstance(SAVED[form], str) else SAVED[form])
    for where, inserted, removed in edits:
        at = int(where * len(data))
        data[at : at + removed] = inserted
    (path := tmp_path_factory.getbasetemp() / "damaged").write_bytes(data)
    try:
        found = read_flows(path)
    except FlowsiftError as error:
        assert "damaged" in str(error)  # noqa: PT017
    else:
        assert len(found.flows) == len(found.lines) == len(found.flows.ids)
