"""Rows of separated fields: the part that CSV, TSV, ARFF and Zeek's logs share."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from flowsift.readers import cells
from flowsift.readers.block import Block, Origin, Rejected, flat_columns
from flowsift.readers.formats.parser import Parser, count_lines, whole_lines

MAX_RECORD_LINES = 20
_TOTALS = r"(?i)^\W?(grand )?(totals?|sum)\W?\s*$"


@dataclass
class Delimited(Parser):
    """pyarrow reads a clean chunk in one call. Any other is first sorted out line by line."""

    origin: Origin
    names: Sequence[str]
    # Parsed straight to numbers. A column where that fails stays text.
    numeric: frozenset[str]
    header_size: int = 0
    delimiter: str = ","
    quote: str = '"'
    # Cells that are missing in any column.
    unset: tuple[str, ...] = ()
    # Matches lines that are neither flows nor errors, such as comments.
    skip: str = "^```"
    header: str = ""
    nameless: bool = False

    def whole(self, data: bytes, more: bool) -> int:
        end = whole_lines(data)
        quote = self.quote.encode()
        if more and quote and quote in data and data.count(quote, 0, end) % 2:
            # A quoted field may go on in the next chunk.
            start = end
            for _ in range(MAX_RECORD_LINES):
                stop, start = start, data.rfind(b"\n", 0, max(start - 1, 0)) + 1
                if data.count(quote, start, stop) % 2:
                    return start
        return end

    def parse(self, data: bytes, line: int) -> Block:
        count = count_lines(data)
        with suppress(pa.ArrowInvalid):
            table = self._read(data, self.numeric)
            if len(table) == count and self._all_flows(table.column(0)):
                return Block(self.origin, flat_columns(table), np.arange(line, line + count))
        return self._parse_carefully(data, line)

    def _all_flows(self, first: pa.ChunkedArray) -> bool:
        """Blank rows, comments and totals may have the right number of fields."""
        if first.null_count or not pa.types.is_string(first.type):
            return not first.null_count
        starts = pc.ascii_trim_whitespace(first)
        return not (
            pc.any(pc.is_in(starts, pa.array(["", "-", self.names[0]]))).as_py()
            or pc.any(pc.starts_with(starts, "#")).as_py()
            or re.match(_TOTALS, starts[-1].as_py())
        )

    def _parse_carefully(self, data: bytes, line: int) -> Block:
        text = data.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
        records = pc.split_pattern(pa.array([text]), "\n").values
        lines = np.arange(line, line + len(records))
        blank = rf'^[\s\x00"{re.escape(self.delimiter)}]*$'
        skipped = pc.or_(
            pc.match_substring_regex(records, f"{blank}|{self.skip}"),
            pc.equal(pc.utf8_trim(records, "\ufeff"), self.header),
        )
        keep = ~skipped.to_numpy(zero_copy_only=False)
        records, unclosed = self._join_quoted(records, keep)
        faults = dict.fromkeys(lines[unclosed].tolist(), "a quote is opened and never closed")
        dashes = pc.match_substring_regex(records, blank.replace("[", r"[\-", 1))
        dashes = dashes.to_numpy(zero_copy_only=False) & keep
        faults |= dict.fromkeys(lines[dashes].tolist(), "only dashes, and no value")
        records, lines = records.filter(keep & ~dashes), lines[keep & ~dashes]
        misfits: list[int] = []

        def misfit(row: pa.csv.InvalidRow) -> str:
            misfits.append(row.number - 1)
            fields = f"{row.actual_columns} field{'s' * (row.actual_columns > 1)}"
            faults[int(lines[row.number - 1])] = f"{fields} where {len(self.names)} are expected"
            return "skip"

        joined = pc.binary_join(pa.ListArray.from_arrays([0, len(records)], records), "\n")
        table = self._read(joined[0].as_buffer().to_pybytes() + b"\n", frozenset(), misfit)
        columns = flat_columns(table)
        rejected = [Rejected(self.origin.file, at, why) for at, why in sorted(faults.items())]
        block = Block(self.origin, columns, np.delete(lines, misfits), rejected)
        totals = pc.match_substring_regex(columns[self.names[0]], _TOTALS).fill_null(False)
        for row in np.flatnonzero(totals.to_numpy(zero_copy_only=False)).tolist():
            block.faults[row] = "a row of totals, not a flow"
        block = block.sound()
        parsed = {n: cells.to_numbers(block.columns[n], self.origin.decimal) for n in self.numeric}
        return block.with_columns({n: found for n, (found, bad) in parsed.items() if bad is None})

    def _join_quoted(self, texts: pa.Array, keep: cells.Mask) -> tuple[pa.Array, list[int]]:
        """Joins the lines of a quoted field, and lists those whose quote would swallow others.

        Lines that are joined to another, or listed, are taken out of `keep`.
        """
        unclosed: list[int] = []
        if not self.quote or not pc.any(pc.match_substring(texts, self.quote)).as_py():
            return texts, unclosed
        quote, delimiter = re.escape(self.quote), re.escape(self.delimiter)
        inside = f"{quote}([^{quote}]|{quote}{quote})*"
        field = f"({inside}{quote})?([^{quote}{delimiter}][^{delimiter}]*)?"
        left_open = pc.match_substring_regex(texts, f"^({field}{delimiter})*{inside}$")
        records = texts.to_pylist()
        for at in np.flatnonzero(left_open.to_numpy(zero_copy_only=False)).tolist():
            if not keep[at]:
                continue
            following = records[at : at + MAX_RECORD_LINES]
            reader = csv.reader(
                following, delimiter=self.delimiter, quotechar=self.quote, strict=True
            )
            with suppress(csv.Error):
                if len(next(reader)) == len(self.names):
                    records[at] = "\n".join(following[: reader.line_num])
                    keep[at + 1 : at + reader.line_num] = False
                    continue
            keep[at] = False
            unclosed.append(at)
        return pa.array(records, pa.string()), unclosed

    def _read(self, data: bytes, numeric: frozenset[str], on_misfit: object = None) -> pa.Table:
        return pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(
                column_names=self.names, use_threads=False, block_size=len(data) + 1
            ),
            pa.csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self.quote or False,
                newlines_in_values=True,
                invalid_row_handler=on_misfit,
            ),
            pa.csv.ConvertOptions(
                column_types={n: pa.float64() if n in numeric else pa.string() for n in self.names},
                null_values=self.unset or cells.NO_NUMBER,
                strings_can_be_null=bool(self.unset),
                decimal_point=self.origin.decimal or ".",
            ),
        )
