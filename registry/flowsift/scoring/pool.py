"""The flows that the shortlist kept, on their way to the trainer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from flowsift.flows.batch import FlowBatch
from flowsift.flows.schema import Schema
from flowsift.flows.text import Rows
from flowsift.flows.wire import flows_from_bytes, flows_to_bytes
from flowsift.scoring.duplicates import category_hashes, merge_duplicates
from flowsift.scoring.rules import Lane, ShortlistRules

OUT = np.float32(-1)
"""The score of a flow in a lane that it does not belong to."""


@dataclass(frozen=True, eq=False)
class Pool:
    """`counts` is how many flows each row stands for, and `scores` is (rows, lanes).

    Of the flows `seen` since the last batch closed, `dropped` found no place in any lane.
    `hosts` sketches who sent each row's flows: see `host_bits`.
    """

    flows: FlowBatch
    counts: NDArray[np.int64]
    hosts: NDArray[np.int64]
    scores: NDArray[np.float32]
    seen: int = 0
    dropped: int = 0

    @staticmethod
    def empty(schema: Schema) -> Pool:
        return Pool.whole(FlowBatch.empty(schema), 0)

    @staticmethod
    def whole(flows: FlowBatch, seed: int) -> Pool:
        """Every flow, unmerged: what a shortlist without bounds would keep."""
        scores = np.full((len(flows), len(Lane)), OUT)
        scores[:, Lane.UNIFORM] = np.random.default_rng(seed).random(len(flows))
        counts = np.ones(len(flows), np.int64)
        return Pool(flows, counts, np.zeros_like(counts), scores, len(flows))

    @staticmethod
    def from_bytes(data: bytes) -> Pool:
        arrays = safetensors.numpy.load(data)
        flows = flows_from_bytes(arrays["flows"].tobytes())
        columns = arrays["counts"], arrays["hosts"], arrays["scores"]
        return Pool(flows, *columns, *arrays["totals"].tolist())

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(
            {
                "flows": np.frombuffer(flows_to_bytes(self.flows), np.uint8),
                "counts": np.ascontiguousarray(self.counts),
                "hosts": np.ascontiguousarray(self.hosts),
                "scores": np.ascontiguousarray(self.scores),
                "totals": np.array([self.seen, self.dropped], np.int64),
            }
        )

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, rows: Rows) -> Pool:
        columns = self.counts[rows], self.hosts[rows], self.scores[rows]
        return Pool(self.flows.take(rows), *columns, self.seen, self.dropped)

    def drawn(self) -> NDArray[np.intp]:
        """All rows, in the order in which a uniform draw from the traffic would meet them."""
        return np.argsort(-self.scores[:, Lane.UNIFORM], kind="stable")

    def sample(self, size: int = 512) -> Pool:
        """The first rows drawn, with counts that weight them into a picture of the traffic.

        A large group is sure to be drawn, and a single flow stands for many that were not.
        """
        rows = self.drawn()[: size + 1]
        if len(rows) <= size:
            return self
        sample, missed = self.take(rows[:-1]), self.scores[rows[-1], Lane.UNIFORM]
        chance = (
            1 - np.clip(missed / self.scores[rows[0], Lane.UNIFORM], 0, 1 - 1e-7) ** sample.counts
        )
        return replace(sample, counts=np.round(sample.counts / chance).astype(np.int64))


def fold(pools: Sequence[Pool], rules: ShortlistRules, seed: int) -> Pool:
    """One or more pools as one, within the same bounds. `seed` breaks ties in a lane."""
    flows = FlowBatch.concat([pool.flows for pool in pools])
    counts = np.concatenate([pool.counts for pool in pools])
    hosts = np.concatenate([pool.hosts for pool in pools])
    scores = np.concatenate([pool.scores for pool in pools])
    hashes = category_hashes(flows)
    tags = np.sum(hashes * np.arange(1, len(hashes) + 1)[:, None], axis=0)
    distinct = np.random.default_rng(seed).permutation(
        merge_duplicates(flows.numbers, tags, counts, hosts, scores)
    )
    kept = np.sort(distinct[best_in_lanes(scores[distinct], rules.lane_size)[0]])
    evicted = int(counts[distinct].sum() - counts[kept].sum())
    seen = sum(pool.seen for pool in pools)
    dropped = min(seen, evicted + sum(pool.dropped for pool in pools))
    return Pool(flows, counts, hosts, scores, seen, dropped).take(kept)


def best_in_lanes(
    scores: NDArray[np.float32], size: int
) -> tuple[NDArray[np.bool_], NDArray[np.float32]]:
    """Which rows are among the best `size` of some lane, and the score to beat in each lane."""
    kept = np.zeros(len(scores), np.bool_)
    floors = np.full(len(Lane), OUT)
    for lane in Lane:
        rows = np.flatnonzero(scores[:, lane] > OUT)
        if len(rows) >= size:
            rows = rows[np.argpartition(-scores[rows, lane], size - 1)[:size]]
            floors[lane] = scores[rows[-1], lane]
        kept[rows] = True
    return kept, floors
