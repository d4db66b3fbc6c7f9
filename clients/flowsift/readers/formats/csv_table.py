"""CSV and TSV as people save them: finds the separator, the header and the decimal mark."""

import csv
import re
from collections import Counter
from itertools import islice

from flowsift.flows.errors import BadInput
from flowsift.readers import cells
from flowsift.readers.block import Origin, check_width, distinct_names
from flowsift.readers.formats import kdd
from flowsift.readers.formats.delimited import Delimited
from flowsift.readers.formats.parser import SAMPLE_LINES, Head

Row = list[str]

_TITLE_ROWS = 20
# nfdump ends its CSV with these lines, and says so when it has no flows.
_SKIP = r"^```|^# |^Summary$|^flows,bytes,packets,avg_bps|^No match(ing|ed) flows"
_NFDUMP_TOTALS = r"|^\d+(,\d+){5}$"


def detect(head: Head) -> Delimited:
    delimiter, rows = max(
        ((delimiter, _split(head, delimiter)) for delimiter in ",\t;|"),
        key=lambda found: _regularity(list(found[1].values())),
    )
    width = _regularity(list(rows.values()))[1]
    check_width(head.file, width)
    start = _table_start(rows, width)
    first, *sample = [row for line, row in rows.items() if line >= start]
    if width == 1 and not (sample and all(cells.is_number(row[0]) for row in sample[:5])):
        raise BadInput(
            f"{head.file} is no table: no comma, tab, semicolon or bar separates its fields"
        )
    decimal = _decimal_mark(sample, delimiter)
    named, known = _is_header(first, decimal), kdd.names(first)
    if named:
        # A separator at the end of the header alone, or of every line but the header.
        padded = sample and not any("".join(row[len(first) :]).strip() for row in sample[:5])
        fits = not any(first[width:]) and (len(first) >= width or padded)
        names = distinct_names((first + [""] * width)[:width] if fits else first)
    else:
        sample.insert(0, first)
        used = [any("".join(row[at : at + 1]).strip() for row in sample) for at in range(width)]
        names = distinct_names(known or [f"column_{at + 1}" * used[at] for at in range(width)])
    check_width(head.file, len(names))
    format = "nsl-kdd" if known else "tsv" if delimiter == "\t" else "csv"
    return Delimited(
        Origin(head.file, format, decimal=decimal),
        names,
        frozenset(name for name in _numeric(names, sample, decimal) if not head.is_text(name)),
        head.size_of(start + named),
        delimiter,
        skip=_SKIP + _NFDUMP_TOTALS * (width > 6 and names[0] in ("ts", "firstSeen")),
        header=head.lines[start] if named else "",
        nameless=not named and not known,
    )


def _split(head: Head, delimiter: str) -> dict[int, Row]:
    """The first rows that hold anything, by their line from 0."""
    rows = {}
    for at, line in enumerate(islice(head.lines, SAMPLE_LINES)):
        try:
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            row = line.split(delimiter)
        if "".join(row).strip() and not re.match(_SKIP, line):
            rows[at] = row
    return rows or {0: [""]}


def _regularity(rows: list[Row]) -> tuple[int, int]:
    """How many rows have the commonest number of fields, and that number."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _table_start(rows: dict[int, Row], width: int) -> int:
    """Titles, notes and names of column groups fill fewer fields than the header below them."""
    top = dict(islice(rows.items(), _TITLE_ROWS))
    filled = {line: sum(bool(cell.strip()) for cell in row) for line, row in top.items()}
    leading = []
    for line, row in top.items():
        if 2 * filled[line] > width and not _is_header(row, "."):
            break
        leading.append(line)
    best = max(leading, key=lambda line: len(set(rows[line]) - {""}), default=None)
    if best is not None and 2 * filled[best] >= width:
        return best
    return next((line for line in top if 2 * filled[line] > width), min(rows))


def _is_header(row: Row, decimal: str) -> bool:
    numbers = [cells.tidy(cell) for cell in row if cells.is_number(cell, decimal)]
    # pandas numbers the columns that have no names.
    counted = len(numbers) > 2 and numbers == [str(at) for at in range(len(numbers))]
    return counted or 5 * len(numbers) < len(row)


def _decimal_mark(sample: list[Row], delimiter: str) -> str:
    """Empty where the sample does not settle it, as when it has "1,234" and nothing plainer."""
    if delimiter == ",":
        return "."
    text = "\n".join(cell.strip() for row in sample for cell in row)
    for mark, other in (".,", ",."):
        certain = (
            rf"(0|\d{{4,}})[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}})"
            rf"|\d{{1,3}}([{other} \xa0\u202f]\d{{3}})+[{mark}]\d+"
        )
        if re.search(rf"^-?({certain})([eE][-+]?\d+)?$", text, re.MULTILINE):
            return mark
    return ""


def _numeric(names: list[str], sample: list[Row], decimal: str) -> list[str]:
    rows = [row for row in sample[:20] if len(row) == len(names)]
    return [
        name
        for at, name in enumerate(names)
        if 2 * sum(cells.is_number(row[at], decimal) for row in rows) > len(rows)
    ]
