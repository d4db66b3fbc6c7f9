"""Zeek's tab-separated logs, whose `#fields` line names the columns."""

import re

from flowsift.readers.block import Block, Origin, check_width, distinct_names
from flowsift.readers.formats.delimited import Delimited
from flowsift.readers.formats.parser import Head

_NUMERIC = ("count", "int", "double", "interval", "port")
# IoT-23 adds its labels to the last field, after three spaces each.
_LABEL_GAP = "   "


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
    if "fields" not in header:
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
    )
    parser.spaced_labels = _LABEL_GAP in header["fields"]
    return parser
