"""Source to reader to Predict to output, and only then the source's commit."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from flowsift.flows.errors import FlowsiftError
from flowsift.flows.verdicts import Verdicts
from flowsift.probe.link import Link
from flowsift.probe.output import Output
from flowsift.probe.source import Source
from flowsift.readers import roles
from flowsift.readers.block import Block
from flowsift.readers.exporters.exporter import Memory
from flowsift.readers.layout import Choices
from flowsift.readers.table import FlowTable, Reader

Resume = tuple[Any, Memory] | None

BATCH_FLOWS = 32_768
BATCH_CELLS = 2_000_000
IN_FLIGHT = 2
COMMIT_SECONDS = 1.0
REPORT_SECONDS = 10.0
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Sent:
    table: FlowTable
    verdicts: Future[Verdicts | None] | None
    # Where to resume once this is written. None inside a block.
    resume: Resume


class Probe:
    """Reads the next batch while the server works on the last.

    `choices.schema` is the model's. Without one, the first flows create the model.
    """

    def __init__(
        self,
        source: Source,
        choices: Choices,
        link: Link,
        output: Output,
        on_rejected: Callable[[FlowTable], None],
    ) -> None:
        self.flows = self.rejected = 0
        self._source, self._choices, self._link = source, choices, link
        self._output, self._on_rejected = output, on_rejected
        self._reader = Reader(choices, source.restore())
        self._model_exists = choices.schema is not None
        self._sent: deque[_Sent] = deque()
        self._resume: Resume = None
        self._committed_at = 0.0
        self._reported = (time.monotonic(), 0, "")

    def run(self) -> None:
        pool = ThreadPoolExecutor(IN_FLIGHT, "predict")
        try:
            for batch in self._batches():
                if batch:
                    table, resume = batch
                    asked = (
                        pool.submit(self._link.try_predict, table.flows) if table.flows else None
                    )
                    self._sent.append(_Sent(table, asked, resume))
                self._write(leave=IN_FLIGHT if batch else 0)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            self._commit()

    def _batches(self) -> Iterator[tuple[FlowTable, Resume] | None]:
        """None asks for all that was sent to be written: before a wait, the end or an error."""
        try:
            for block in self._source.blocks(self._choices.is_text):
                yield from [None] if block is None else self._read(block)
        except FlowsiftError:
            yield None
            raise
        yield None

    def _read(self, block: Block) -> Iterator[tuple[FlowTable, Resume]]:
        most = min(BATCH_FLOWS, BATCH_CELLS // max(len(block.columns), 1))
        for start in range(0, len(block) or 1, most):
            part = block.take(slice(start, start + most))
            table = self._reader.read(replace(part, rejected=()) if start else part)
            if table.flows and not self._model_exists:
                self._link.create(table.flows.schema)
                self._model_exists = True
            position = self._source.position() if start + most >= len(block) else None
            resume = None if position is None else (position, dict(self._reader.memory))
            yield _without_answers(table), resume

    def _write(self, leave: int) -> None:
        while len(self._sent) > leave:
            sent = self._sent.popleft()
            if sent.table.rejected:
                self._on_rejected(sent.table)
            if sent.verdicts:
                verdicts = sent.verdicts.result()
                if verdicts is None:
                    verdicts = self._link.predict(sent.table.flows, meanwhile=self._keep_up)
                if not verdicts.version and not self.flows:
                    log.info("no champion yet, so labels are null. Flows still go to review")
                self._output(sent.table, verdicts)
            self.flows += len(sent.table.flows)
            self.rejected += sent.table.rejected_count
            self._resume = sent.resume or self._resume
        self._keep_up()

    def _keep_up(self) -> None:
        now = time.monotonic()
        if now - self._committed_at >= COMMIT_SECONDS:
            self._commit()
        since, flows, lag = self._reported
        if now - since >= REPORT_SECONDS:
            self._commit()
            self._reported = (now, self.flows, self._source.lag() or "")
            if self._reported[1:] != (flows, lag):
                rate = (self.flows - flows) / (now - since)
                behind = self._reported[2] and f", lag {self._reported[2]}"
                log.info(f"{self.flows:,} flows, {rate:,.0f} a second{behind}")

    def _commit(self) -> None:
        if self._resume:
            self._source.commit(*self._resume)
            self._resume, self._committed_at = None, time.monotonic()


def _without_answers(table: FlowTable) -> FlowTable:
    """Analysts see context, and a second label there would answer their review for them."""
    context = {
        name: column
        for name, column in table.flows.context.items()
        if not table.context_reasons[name].endswith(roles.GIVES_AWAY)
    }
    return replace(table, flows=replace(table.flows, context=context))
