"""Zeek's tab-separated logs, whose `#fields` line names the columns."""

import re

from flowsift.readers.block import Block, Origin, check_width, distinct_names
from flowsift.readers.formats.delimited import Delimited
from flowsift.readers.formats.parser import Head

_NUMERIC = ("count", "int", "double", "interval", "port")
# IoT-23 adds its labels to the last field, after three spaces each.
_LABEL_GAP = "   "
_CONN_LINE = re.compile(r"\d+\.\d{6}\tC\w+\t([^\t]+\t\d+\t){2}(tcp|udp|icmp|unknown_transport)\t")
_CONN_FIELDS = (
    "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes resp_bytes "
    "conn_state local_orig local_resp missed_bytes history orig_pkts orig_ip_bytes resp_pkts "
    "resp_ip_bytes tunnel_parents"
)


class ZeekLog(Delimited):
    restart = b"#separator"
    spaced_labels = False

    def parse(self, data: bytes, line: int) -> Block:
        if self.spaced_labels:
            data = data.replace(_LABEL_GAP.encode(), self.delimiter.encode())
        if (closed := data.rfind(b"\n#close", -64)) > 0 and data.count(b"\n", closed) == 2:
            data = data[: closed + 1]
        return super().parse(data, line)


def detect(head: Head) -> ZeekLog | None:
    size = next((at for at, line in enumerate(head.lines) if line[:1] != "#"), len(head.lines))
    header = {
        found[1]: found[2]
        for line in head.lines[:size]
        if (found := re.match(r"#(\w+).(.*)", line))
    }
    nameless = "fields" not in header
    if nameless and not (header := _usual_header(head.lines[size:][:1])):
        return None
    escaped = re.fullmatch(r"\\x([0-7][0-9a-f])\s*", header.get("separator", ""))
    delimiter = chr(int(escaped[1], 16)) if escaped else "\t"
    fields, types = (
        header.get(key, "").replace(_LABEL_GAP, delimiter).split(delimiter)
        for key in ("fields", "types")
    )
    check_width(head.file, len(fields))
    names = distinct_names(fields)
    numeric = (name for name, kind in zip(names, types, strict=False) if kind in _NUMERIC)
    parser = ZeekLog(
        Origin(head.file, "tsv"),
        names,
        frozenset(name for name in numeric if not head.is_text(name)),
        head.size_of(size),
        delimiter,
        quote="",
        unset=(
            header.get("unset_field", "-").strip(),
            header.get("empty_field", "(empty)").strip(),
        ),
        skip="^#|^```",
        nameless=nameless,
    )
    parser.spaced_labels = _LABEL_GAP in header["fields"]
    return parser


def _usual_header(first: list[str]) -> dict[str, str]:
    """For a conn log that lost its header, as through `tail`. Further fields come last."""
    fields = _CONN_FIELDS.split()
    if not first or not _CONN_LINE.match(first[0]) or first[0].count("\t") < len(fields) - 1:
        return {}
    fields += [f"column_{at + 2}" for at in range(len(fields) - 1, first[0].count("\t"))]
    labels = ["", "label", "detailed-label"] if _LABEL_GAP in first[0] else []
    return {"fields": "\t".join(fields) + _LABEL_GAP.join(labels)}
