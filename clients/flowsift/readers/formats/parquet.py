"""Parquet, whose rows count as its lines."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from flowsift.flows.errors import BadInput
from flowsift.readers.block import Block, Origin, check_size, check_width, flat_columns

MAGIC = (b"PAR1",)
_BLOCK_CELLS = 1_000_000


def read(file: str, stream: BinaryIO, limit: float) -> Iterator[Block]:

    from pyarrow.parquet import ParquetFile

    try:
        # Its index is at its end.
        source = stream if stream.seekable() else pa.BufferReader(stream.read())
        parquet = ParquetFile(source)
        width = parquet.metadata.num_columns
        check_width(file, width)
        rows = parquet.metadata.num_rows
        check_size(file, limit, 0, rows, rows * width)
        line, size = 1, 0
        for batch in parquet.iter_batches(_BLOCK_CELLS // max(width, 1), use_threads=False):
            check_size(file, limit, size := size + batch.nbytes)
            columns = flat_columns(pa.Table.from_batches([batch]))
            yield Block(Origin(file, "parquet"), columns, np.arange(line, line + len(batch)))
            line += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise BadInput(f"{file} is damaged Parquet: {error}") from error
