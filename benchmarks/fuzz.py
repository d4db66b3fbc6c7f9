"""Fuzzes our own decoders with atheris. Any error but a FlowsiftError is a finding.

    python benchmarks/fuzz.py wire|readers|bundle -seed=1 -max_total_time=60

The options are libFuzzer's. It writes an input that fails to ./crash-*: name it to replay it.
"""

import copy
import gzip
import io
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256
from inspect import getmembers, isclass, isfunction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import atheris
import numpy as np
import safetensors.numpy
from google.protobuf.message import DecodeError

from flowsift.demo.synthetic import traffic
from flowsift.flows import wire
from flowsift.flows.errors import FlowsiftError
from flowsift.v1 import inference_pb2 as pb

Target = tuple[Callable[[bytes], None], list[bytes]]
"""What to call, and inputs to start from."""
ODD = [None, True, -1, 0, 1, 2, 255, 2**31, 2**63, -1e39, 0.5, float("nan"), "", "x", [], {}, [[]]]
TEXTS = [
    b'src_ip,dur,proto,label\n192.0.2.1,0.5,tcp,scan\n192.0.2.2,"1,5",udp,"be""nign"\n',
    b"@relation r\n@attribute a numeric\n@attribute class {x,'y z'}\n@data\n1,x\n?,'y z'\n",
    b"#separator \\x09\n#fields\tts\tuid\tid.orig_h\tproto\tduration\n"
    b"#types\ttime\tstring\taddr\tenum\tinterval\n1.5\tC1\t192.0.2.1\ttcp\t-\n",
    b'{"ts":1.5,"uid":"C1","id.orig_h":"192.0.2.1","id.resp_p":80,"conn_state":"S0"}\n',
    b'{"event_type":"flow","flow_id":1,"proto":"TCP","flow":{"pkts_toserver":1,'
    b'"start":"2020-01-01T00:00:00.0+0000","end":"2020-01-01T00:00:01.0+0000"}}\n',
    b'[{"a":1,"b":{"c":[2]},"label":"x"},{"a":"NaN","label":"y"}]',
    b"ts,te,td,sa,da,sp,dp,pr,flg,ipkt,ibyt\n"
    b"2020-01-01 00:00:00,2020-01-01 00:00:01,1,192.0.2.1,192.0.2.2,1,2,TCP,.AP.S.,1,2 M\n",
]


def wire_target(_: Path) -> Target:
    from flowsift.inference.census import check_fields
    from flowsift.inference.plain import decode_plain

    flows = traffic(0)[0].take(slice(3))
    plain = pb.PredictRequest()
    plain.flows.add(id="a").features.update(dict.fromkeys(flows.schema.names, 1) | {"state": "x"})
    schema = pb.EnsureModelRequest(schema=wire.encode_schema(flows.schema))

    def decode(data: bytes) -> None:
        with suppress(DecodeError):
            check_fields(data, pb.PredictRequest.DESCRIPTOR)
        with suppress(DecodeError, FlowsiftError):
            wire.decode_schema(pb.EnsureModelRequest.FromString(data).schema).check()
        with suppress(DecodeError, FlowsiftError):
            decode_plain(pb.PredictRequest.FromString(data), flows.schema).conform(flows.schema)
        conformed, _ = wire.flows_from_bytes(data).conform(flows.schema)
        again = wire.flows_from_bytes(wire.flows_to_bytes(conformed))
        np.testing.assert_array_equal(again.numbers, conformed.numbers)

    return decode, [
        wire.flows_to_bytes(flows),
        plain.SerializeToString(),
        schema.SerializeToString(),
    ]


def readers_target(folder: Path) -> Target:
    import pyarrow as pa
    from pyarrow import parquet

    from flowsift.readers import read_flows

    def read(data: bytes) -> None:
        (folder / "flows").write_bytes(data)
        table = read_flows(folder / "flows")
        assert table.labels is None or len(table.labels) == len(table.flows)

    columnar = io.BytesIO()
    parquet.write_table(pa.table({"a": [1.5, None], "label": ["x", "y"]}), columnar)
    packed = [gzip.compress(TEXTS[0], mtime=0), TEXTS[0].decode().encode("utf-16")]
    return read, [*TEXTS, *packed, columnar.getvalue()]


def bundle_target(_: Path) -> Target:
    """Random bytes would fail the checksum, so most inputs edit a real bundle and sign it again."""
    from flowsift.bundle import FILES, from_files

    flows, files = _trained()
    manifest, arrays = json.loads(files[FILES[0]]), safetensors.numpy.load(files[FILES[1]])
    names = sorted(arrays)

    def load(data: bytes) -> None:
        source = atheris.FuzzedDataProvider(data)
        edited, changed = copy.deepcopy(manifest), dict(arrays)
        for _ in range(source.ConsumeIntInRange(1, 3)):
            if source.ConsumeBool():
                parent, key = source.PickValueInList(list(_places(edited)))
                parent[key] = copy.deepcopy(source.PickValueInList(ODD))
            else:
                name = source.PickValueInList(names)
                changed[name] = _mutated(changed[name], source)
        content = safetensors.numpy.save(changed)
        if source.ConsumeIntInRange(0, 7) == 7:
            at = source.ConsumeIntInRange(0, 2_000)
            content = content[:at] + source.ConsumeBytes(4) + content[at + 4 :]
        edited["arrays_sha256"] = sha256(content).hexdigest()
        bundle = from_files({FILES[0]: json.dumps(edited).encode(), FILES[1]: content})
        if bundle.schema == flows.schema:
            # The kernels check no index, so what the loader lets through would crash here.
            for count in (1, len(flows)):
                assert len(bundle.predict(flows.take(slice(count))).labels) == count

    rng = np.random.default_rng(0)
    return load, [rng.bytes(32) for _ in range(100)]


def _trained() -> tuple[Any, dict[str, bytes]]:
    from flowsift.bundle import to_files
    from flowsift.learning.labels import Knowledge, Labels
    from flowsift.learning.training import train_candidate
    from flowsift.settings.learning import resolve

    flows, classes = (part.take(slice(150)) for part in traffic(0))
    ids = np.arange(len(flows))
    labels = Labels(
        flows, ids, classes.codes.astype(np.int64), np.full(len(ids), "import"), 0 * ids
    )
    known = Knowledge(labels, labels.take(ids[:0]), dict(enumerate(classes.values)), frozenset())
    return flows, to_files(train_candidate(known, resolve(), 0, None).bundle)


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def _mutated(array: np.ndarray, source: Any) -> np.ndarray:
    array, choice = np.array(array, ndmin=1), source.ConsumeIntInRange(0, 7)
    if choice == 0:
        return array[: source.ConsumeIntInRange(0, len(array))]
    if choice == 1:
        return np.ascontiguousarray(array.T if array.ndim > 1 else array[None])
    if choice == 2:
        return array.view(np.uint8)
    if array.size:
        cells = array.reshape(-1).view(f"i{array.itemsize}")
        value = source.ConsumeInt(1 if choice < 6 else array.itemsize)
        cells[source.ConsumeIntInRange(0, array.size - 1)] = value
    return array


def _instrument() -> None:
    """Our plain functions and methods. numba compiles the rest, and could not read it patched."""
    ours = (
        "flowsift.flows",
        "flowsift.readers",
        "flowsift.bundle",
        "flowsift.engine",
        "flowsift.inference.plain",
    )
    for name, module in list(sys.modules.items()):
        if name.startswith(ours) and ".kernels" not in name:
            for owner in (
                module,
                *(c for _, c in getmembers(module, isclass) if c.__module__ == name),
            ):
                for function in filter(isfunction, vars(owner).values()):
                    if function.__code__.co_filename == module.__file__:
                        atheris.instrument_func(function)


def main() -> None:
    targets = {"wire": wire_target, "readers": readers_target, "bundle": bundle_target}
    if len(sys.argv) < 2 or sys.argv[1] not in targets:
        sys.exit(__doc__)
    with TemporaryDirectory() as folder:
        run, seeds = targets[sys.argv[1]](Path(folder))
        corpus = Path(folder, "corpus")
        corpus.mkdir()
        for number, seed in enumerate(seeds):
            (corpus / str(number)).write_bytes(seed)

        def one(data: bytes) -> None:
            with suppress(FlowsiftError):
                run(data)

        _instrument()
        replays = any(not word.startswith("-") for word in sys.argv[2:])
        limits = ["-timeout=30", "-rss_limit_mb=2048"]
        atheris.Setup(
            [sys.argv[0], *limits, *sys.argv[2:], *([] if replays else [str(corpus)])], one
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
