"""The tasks on which label efficiency is measured, each with its budget and target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from papers_data import SETS

from flowsift.study.analysts import Analyst
from flowsift.study.data import Dataset, load
from flowsift.study.splits import Split, make_split

BENIGN = "normal"


@dataclass(frozen=True)
class Work:
    """With `rare`, the target is attack recall. `flipped` is the share of wrong answers."""

    split: Callable[[int], Split]
    budget: int
    target: float | None
    analyst: str = "best"
    rare: bool = False
    flipped: float = 0

    @property
    def seeds(self) -> int:
        return 20 if self.rare else 5

    def answers(self, seed: int) -> str | Analyst:
        random = np.random.default_rng([seed, 3])
        if self.flipped:
            return lambda truth: truth ^ (random.random(len(truth)) < self.flipped)
        return self.analyst


@cache
def kdd(name: str) -> Dataset:
    """An NSL-KDD file, with a class for each kind of attack."""
    like = None if name == "KDDTrain+_20Percent.txt" else kdd("KDDTrain+_20Percent.txt")
    return load(SETS["nsl-kdd"].path.with_name(name), like=like)


@cache
def _experiment(name: str):
    return SETS[name].experiment()


def papers(name: str, seed: int) -> Split:
    return _experiment(name).split(seed)


def drift(seed: int) -> Split:
    """2,000 flows of NSL-KDD 20% to start. KDDTest+ is streamed, but for 7,500 test flows."""
    old, new = (kdd(name).binary(BENIGN) for name in ("KDDTrain+_20Percent.txt", "KDDTest+.txt"))
    initial = old.take(np.random.default_rng(seed).permutation(len(old))[:2_000])
    return make_split(new, initial, 7_500, seed=seed)


def rare(share: float, seed: int) -> Split:
    """20 benign flows to start, 40,000 streamed, and the other benign ones with 10,000 attacks."""
    data, random = kdd("KDDTrain.zip").binary(BENIGN), np.random.default_rng(seed)
    benign, attacks = (random.permutation(np.flatnonzero(data.classes == c)) for c in (0, 1))
    hidden = round(40_000 * share)
    stream = random.permutation(np.concatenate([benign[20 : 40_020 - hidden], attacks[:hidden]]))
    test = np.concatenate([benign[40_020:], attacks[-10_000:]])
    batches = [data.take(rows) for rows in np.array_split(stream, 25)]
    return Split(data.take(benign[:20]), batches, data.take(test))


WORK = {
    "tor": Work(partial(papers, "tor"), 260, 0.794),
    "vpn": Work(partial(papers, "vpn"), 1_550, 0.870),
    "iot": Work(partial(papers, "iot"), 540, 0.9960),
    "ids": Work(partial(papers, "ids"), 225, 0.9989),
    "nsl-kdd": Work(partial(papers, "nsl-kdd"), 390, 0.9935),
    "drift": Work(drift, 200, 0.965),
    "vpn-mediocre": Work(partial(papers, "vpn"), 2_500, 0.83, "mediocre"),
    "rare-0.1%": Work(partial(rare, 0.001), 300, 0.75, rare=True),
    "rare-0.5%": Work(partial(rare, 0.005), 300, 0.88, rare=True),
}
WORK |= {
    f"{name}-flipped": replace(work, target=None, flipped=0.05)
    for name, work in WORK.items()
    if work.rare
}
