"""The table of text formats."""

from collections.abc import Callable

from flowsift.flows.errors import BadInput
from flowsift.readers.formats import arff, csv_table, json_array, json_lines, zeek_tsv
from flowsift.readers.formats.parser import Head, Parser

# Each returns None for a file that is not its own. What none of them takes is CSV or TSV.
FORMATS: list[Callable[[Head], Parser | None]] = [
    zeek_tsv.detect,
    arff.detect,
    json_array.detect,
    json_lines.detect,
]


def detect(head: Head) -> Parser:
    if head.data.startswith((b"\x0c\xa5", b"\xa5\x0c")):
        raise BadInput(f"{head.file} is nfcapd's own format: pipe it through `nfdump -o csv -r`")
    if head.data.count(b"\0", 0, 256) > 8:
        raise BadInput(f"{head.file} is not UTF-8 text: save it as CSV or JSON Lines in UTF-8")
    found = (parser for format in FORMATS if (parser := format(head)))
    return next(found, None) or csv_table.detect(head)
