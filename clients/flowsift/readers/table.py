"""Blocks of columns to flows: one at a time for the probe, or a whole file at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput
from flowsift.flows.schema import Schema
from flowsift.flows.text import TextColumn
from flowsift.readers import cells, derived, roles
from flowsift.readers.block import Block, Lines, Rejected
from flowsift.readers.exporters.exporter import Exporter, Memory
from flowsift.readers.exporters.recognise import recognise
from flowsift.readers.layout import Choices, Layout, plan
from flowsift.readers.source import name_of, read_blocks
from flowsift.readers.spelling import to_classes, to_feature

MAX_TABLE_BYTES = 2 * 2**30
KEPT_REJECTIONS = 1_000
HOPELESS_REJECTIONS = 100_000


@dataclass(frozen=True, eq=False)
class FlowTable:
    format: str
    flows: FlowBatch
    # Where in the file each flow starts.
    lines: Lines
    label: str | None
    labels: TextColumn | None
    context_reasons: Mapping[str, str]
    # `read_flows` keeps only the first of them.
    rejected: Sequence[Rejected]
    rejected_count: int


class Reader:
    """Reads the blocks of one log, in order. The first that has flows settles the layout."""

    def __init__(self, choices: Choices, memory: Memory | None = None) -> None:
        self.memory: Memory = dict(memory or {})
        self._choices = choices
        self._layout: Layout | None = None
        self._columns: tuple[str, ...] = ()

    def read(self, block: Block) -> FlowTable:
        exporter = recognise(block)
        block = exporter.prepare(block, self.memory)
        layout = self._plan(block, exporter)
        schema = layout.schema
        computed = derived.NAMES if exporter.traffic else ()
        measured = [name for name in schema.numbers if name not in computed]
        found = {name: block.numbers(name) for name in measured}
        size = len(block)
        if exporter.traffic:
            block, extra = derived.derive(block, exporter.traffic, schema.numbers, self.memory)
            found |= extra
        if len(block := block.sound()) < size:
            found |= {name: block.numbers(name) for name in measured}

        numbers = np.empty((len(block), len(schema.numbers)), np.float32, order="F")
        with np.errstate(over="ignore"):
            for at, name in enumerate(schema.numbers):
                numbers[:, at] = found[name]
        categories = tuple(to_feature(name, block.column(name)) for name in schema.categories)
        context = {name: cells.to_context(block.column(name)) for name in layout.context}
        flows = FlowBatch(schema, numbers, categories, context)
        return FlowTable(
            "-".join(filter(None, [exporter.name, block.origin.format])),
            replace(flows, ids=_ids(block, flows, exporter)),
            block.lines,
            layout.label,
            to_classes(block.column(layout.label)) if layout.label else None,
            layout.context,
            block.rejected,
            len(block.rejected),
        )

    def _plan(self, block: Block, exporter: Exporter) -> Layout:
        """A later file of the same log may have other columns, and must still fit the schema."""
        columns = tuple(block.columns)
        if self._layout and (columns == self._columns or not len(block)):
            return self._layout
        choices = self._choices
        if not columns:
            return Layout(choices.schema or Schema(()), None, {})
        if self._layout:
            choices = replace(choices, schema=self._layout.schema)
            absent = [name for name in self._layout.schema.names if not block.has(name)]
            if block.origin.sparse and 2 * len(absent) < len(self._layout.schema.names):
                block = block.with_columns({name: block.column(name) for name in absent})
        layout = plan(block, exporter, choices)
        if len(block):
            self._layout, self._columns = layout, columns
        return layout


def read_flows(
    path: str | Path,
    label: str | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    schema: Schema | None = None,
) -> FlowTable:
    """A whole file, or standard input for "-".

    Without `label`, the label column is guessed. `ignore` makes columns context and `keep` makes
    them features. With a model's `schema`, the flows have exactly its features.
    """
    choices = Choices(label, tuple(ignore), tuple(keep), schema)
    whole, unlisted = _read_whole(path, choices)
    table = Reader(choices).read(whole)
    if table.rejected and not table.flows:
        raise _hopeless(table.rejected[0])
    return replace(
        table,
        rejected=table.rejected[:KEPT_REJECTIONS],
        rejected_count=table.rejected_count + unlisted,
    )


def _read_whole(path: str | Path, choices: Choices) -> tuple[Block, int]:
    blocks: list[Block] = []
    rejected = rows = 0
    for block in read_blocks(path, choices.is_text, MAX_TABLE_BYTES):
        if block is None:
            continue
        blocks.append(replace(block, rejected=block.rejected[: max(KEPT_REJECTIONS - rejected, 0)]))
        rejected, rows = rejected + len(block.rejected), rows + len(block)
        if rejected > max(rows, HOPELESS_REJECTIONS):
            break
    if not blocks:
        raise BadInput(f"{name_of(path)} is empty")
    whole = Block.concat(blocks)
    if rejected > (max(rows, HOPELESS_REJECTIONS) if rows else 0):
        raise _hopeless(whole.rejected[0])
    return whole, rejected - len(whole.rejected)


def _hopeless(first: Rejected) -> BadInput:
    return BadInput(f"most lines cannot be read. The first is {first}")


def _ids(block: Block, flows: FlowBatch, exporter: Exporter) -> TextColumn:
    """The exporter's own id, or else a hash of the flow and its line: the same when read again."""
    own = flows.context.get(block.find(exporter.id or "") or "")
    if own is not None and own.codes.min(initial=0) >= 0:
        return own
    # Not the window's counts, which depend on where reading began.
    steady = [at for at, name in enumerate(flows.schema.numbers) if name not in derived.NAMES]
    hashes = replace(flows, numbers=flows.numbers[:, steady]).fingerprints().view(np.uint64)
    named = roles.context_roles(flows.context)
    for role in ("source", "destination", "source_port", "time"):
        if role in named:
            hashes = cells.mix(hashes) + cells.to_hashes(block.column(named[role]))
    hashes = cells.mix(hashes + block.lines.view(np.uint64))
    texts = pc.cast(pa.array(hashes), pa.string()).to_numpy(zero_copy_only=False).tolist()
    return TextColumn(np.arange(len(texts), dtype=np.int32), texts)
