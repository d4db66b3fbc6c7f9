"""Reads a Kafka topic of JSON records as one member of a consumer group."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from flowsift.flows.errors import BadInput
from flowsift.probe.checkpoint import Checkpoint
from flowsift.probe.source import IsText, Source
from flowsift.readers.block import Block
from flowsift.readers.exporters.exporter import Memory
from flowsift.readers.formats.json_lines import JsonLines

try:
    from confluent_kafka import Consumer, KafkaException, TopicPartition
except ImportError as error:
    raise BadInput("reading Kafka needs confluent-kafka: install flowsift[kafka]") from error

_MESSAGES = 8_192
_POLL_SECONDS = 0.2
log = logging.getLogger(__name__)

Offsets = dict[int, int]


class Topic(Source):
    """The group's offsets are the broker's to keep. A checkpoint adds the window's counts."""

    def __init__(
        self,
        url: str,
        group: str,
        from_end: bool = False,
        settings: Mapping[str, str] | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        if not (parts := re.fullmatch(r"kafka://([^/]+)/([\w.-]+)", url)):
            raise BadInput(f"{url} should be kafka://HOST:PORT/TOPIC")
        brokers, self._topic = parts.groups()
        self._checkpoint = checkpoint
        self._next: Offsets = {}
        self._committed: Offsets = {}
        config = {
            "bootstrap.servers": brokers,
            "group.id": group,
            "auto.offset.reset": "latest" if from_end else "earliest",
            **(settings or {}),
            "enable.auto.commit": "false",
        }
        try:
            self._consumer = Consumer(config)
        except KafkaException as error:
            raise BadInput(f"Kafka refuses its settings: {error.args[0].str()}") from error
        self._consumer.subscribe([self._topic], on_revoke=self._give_up)

    def restore(self) -> Memory:
        return self._checkpoint.load()[1] if self._checkpoint else {}

    def position(self) -> Offsets:
        return dict(self._next)

    def commit(self, position: Offsets, memory: Memory) -> None:
        if self._checkpoint:
            self._checkpoint.save({}, memory)
        # A partition that went to another probe is that probe's to commit.
        mine = [TopicPartition(self._topic, p, at) for p, at in position.items() if p in self._next]
        try:
            if mine:
                self._consumer.commit(offsets=mine, asynchronous=False)
            self._committed = position
        except KafkaException as error:
            log.warning("offsets not committed, so flows may come again: %s", error.args[0].str())

    def lag(self) -> str:
        behind = 0
        for partition, offset in self._next.items():
            named = TopicPartition(self._topic, partition)
            newest = self._consumer.get_watermark_offsets(named, cached=True)[1]
            behind += max(newest - self._committed.get(partition, offset), 0)
        return f"{behind:,} messages"

    def close(self) -> None:
        self._consumer.close()

    def blocks(self, is_text: IsText) -> Iterator[Block | None]:
        parser = JsonLines(self._topic, [])
        while True:
            messages = self._consumer.consume(_MESSAGES, _POLL_SECONDS)
            partitions: dict[int, list[Any]] = defaultdict(list)
            for message in messages:
                if problem := message.error():
                    log.warning("Kafka: %s", problem.str())
                else:
                    partitions[message.partition() or 0].append(message)
            for partition, batch in partitions.items():
                self._next[partition] = batch[-1].offset() + 1
                yield self._parse(parser, partition, batch)
            if len(messages) < _MESSAGES:
                yield None

    def _parse(self, parser: JsonLines, partition: int, messages: list[Any]) -> Block:
        """A message's offset serves as its line."""
        records = [(m.value() or b"").replace(b"\n", b" ").replace(b"\r", b" ") for m in messages]
        block = parser.parse_records(records, np.array([m.offset() for m in messages]))
        file = f"{self._topic}/{partition}"
        rejected = [bad._replace(file=file) for bad in block.rejected]
        return replace(block, origin=replace(block.origin, file=file), rejected=rejected)

    def _give_up(self, _: Any, partitions: list[Any]) -> None:
        for partition in partitions:
            self._next.pop(partition.partition, None)


def read_settings(path: Path) -> dict[str, str]:
    """librdkafka's KEY=VALUE lines. They are in a file because they may hold a password."""
    lines = (line.partition("=") for line in path.read_text("utf-8").splitlines())
    return {key.strip(): value.strip() for key, is_set, value in lines if is_set and "#" not in key}
