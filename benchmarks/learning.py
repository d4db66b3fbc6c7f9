"""What the default learner must do besides saving labels. Name some checks, or none for all.

FLOWSIFT_DATA=DIR python benchmarks/learning.py [CHECK ...]
"""

import sys
import time
import timeit

import numpy as np
from labels_work import BENIGN, WORK, kdd, papers
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from flowsift.bundle import Bundle
from flowsift.learning.labels import Knowledge, Labels, Reason
from flowsift.learning.training import train_candidate
from flowsift.settings.learning import resolve
from flowsift.study.data import Dataset
from flowsift.study.loop import Labelled, run_loop
from flowsift.study.replay import replay
from flowsift.study.splits import Split, make_split

DEFAULT, TWENTY_PERCENT = resolve(), "KDDTrain+_20Percent.txt"


def knowing(data: Dataset) -> Knowledge:
    labels = Labels.of(data.flows.without_context(), data.rows, data.classes, Reason.IMPORT)
    return Knowledge(labels, labels.take(slice(0)), dict(enumerate(data.names)))


def trained(data: Dataset, seed: int = 0) -> Bundle:
    return train_candidate(knowing(data), DEFAULT, seed).bundle


def rounds() -> None:
    """The time to train a candidate, and what that candidate costs a flow at batch 1,024."""
    trained(papers("tor", 0).initial)
    print("| data | labels | round, s | µs a flow, estimated | measured |\n" + "|---" * 5 + "|")
    sets = {name.upper(): papers(name, 0).training for name in ("tor", "vpn", "iot", "ids")}
    sets["NSL-KDD"] = make_split(kdd("KDDTrain.zip").binary(BENIGN), test=0.1).training
    for name, data in sets.items():
        for count in (2_500, 100_000)[: 1 + (len(data) >= 100_000)]:
            started, part = time.perf_counter(), data.take(slice(count))
            bundle, seconds = trained(part), time.perf_counter() - started
            flows = data.flows.without_context().take(slice(-1_024, None))
            best = min(timeit.repeat(lambda b=bundle, f=flows: b.predict(f), number=1, repeat=50))
            costs = f"{bundle.cost():.2f} | {best / 1_024 * 1e6:.2f}"
            print(f"| {name} | {len(part):,} | {seconds:.1f} | {costs} |", flush=True)


def novelty() -> None:
    """KDDTest+'s attack kinds that NSL-KDD 20% lacks, against all its other flows."""
    old, new = kdd(TWENTY_PERCENT), kdd("KDDTest+.txt")
    unseen = ~np.isin(new.classes, old.classes)
    for name, data in (("two classes", old.binary(BENIGN)), ("a class for each kind", old)):
        scores = [trained(data, seed).predict(new.flows).novelty for seed in range(3)]
        print(f"Novelty AUROC, {name}: {np.mean([roc_auc_score(unseen, s) for s in scores]):.3f}")


def cold() -> None:
    """From no labels at all."""
    data = kdd(TWENTY_PERCENT).binary(BENIGN)
    runs = [replay(make_split(data, seed=s), DEFAULT, budget=50, seed=s) for s in range(5)]
    scores = [run.score.micro_f1 for run in runs]
    print(f"NSL-KDD with 50 labels in all: {np.mean(scores):.3f}, at worst {min(scores):.3f}")


def new_class() -> None:
    """Each class in turn is kept from the first champion and the reference, then met 20 times."""
    splits = {name: papers(name, 0) for name in ("tor", "vpn", "ids")}
    for name, split in (splits | {"nsl-kdd": make_split(kdd(TWENTY_PERCENT))}).items():
        data, recalls = split.training, {}
        for key, label in split.training_classes.items():
            old, new = (np.flatnonzero(rows) for rows in (data.classes != key, data.classes == key))
            if 60 <= len(new) < len(old):
                first, held, *batches = map(data.take, (old[:400], old[400:1_200], new[:20]))
                batches.append(data.take(slice(-500, None)))
                run = replay(Split(first, batches, split.test), DEFAULT, reference=held)
                recalls[label] = run.score.recall[label]
        print(f"New class, {name.upper()}:", ", ".join(f"{k} {v:.2f}" for k, v in recalls.items()))


def adversary() -> None:
    """A clean start and reference, and then only wrong answers."""
    for name in ("nsl-kdd", "tor"):
        losses = []
        for seed in range(20):
            split, champions = papers(name, seed), []
            parts = np.split(np.arange(len(split.training)), [300, 1_300])
            first, held, rest = map(split.training.take, parts)
            batches = [rest.take(rows) for rows in np.array_split(np.arange(len(rest)), 10)]
            replay(
                Split(first, batches, split.test),
                DEFAULT,
                "adversary",
                100,
                seed=seed,
                reference=held,
                on_step=lambda step, seen=champions: seen.append(step.champion),
            )
            right = [
                [(bundle.classify(p.flows) == p.classes).mean() for p in (held, split.test)]
                for bundle in dict.fromkeys(champions)
            ]
            losses.append(100 * (right[0] - np.min(right, axis=0)))
        on_reference, on_test = np.max(losses, axis=0)
        print(
            f"Adversary, {name.upper()}: the worst champion of 20 seeds is {on_reference:.2f} "
            f"points below the first on the reference, and {on_test:.2f} on the test flows"
        )


def needles() -> None:
    """Ten million ordinary flows in 25 batches of 20 reviews, with 20 odd flows and a flood."""
    data, random = kdd(TWENTY_PERCENT).binary(BENIGN), np.random.default_rng(0)
    flows, ordinary = data.flows.without_context(), np.flatnonzero(data.classes == 0)

    def like(rows: np.ndarray, jitter: float, first: int) -> Labelled:
        some = flows.take(rows)
        some.numbers[:] *= random.uniform(1 - jitter, 1 + jitter, some.numbers.shape)
        return Labelled(some, data.classes[rows], first + np.arange(len(rows)))

    batches = [like(random.choice(ordinary, 400_000), 0.3, n * 400_000) for n in range(1, 26)]
    odd_rows = [batch.rows[-1] for batch in batches[3:23]]
    for batch in batches[3:23]:
        # Six numbers far above any that the data set has.
        changed = random.choice(flows.numbers.shape[1], 6, replace=False)
        batch.flows.numbers[-1, changed] = 10 * (1 + flows.numbers.max(axis=0)[changed])
    flood = like(np.full(100_000, np.argmax(data.classes)), 0.01, 10**8)
    flood.flows.numbers[:, :3] += random.uniform(990, 1_000, (len(flood), 3))
    batches.insert(2, flood)
    initial, names = like(np.arange(400), 0, 0), dict(enumerate(data.names))
    steps = run_loop(initial, batches, np.copy, names, frozenset({0}), DEFAULT, None, 0)
    asked = np.concatenate([step.rows for step in steps])
    print(
        f"{len(asked)} reviews hold {np.isin(odd_rows, asked).sum()} of the 20 odd flows, and "
        f"{len(np.intersect1d(flood.rows, asked))} of the flood's 100,000"
    )


def vpn() -> None:
    started, work = time.perf_counter(), WORK["vpn"]
    replay(work.split(0), DEFAULT, budget=work.budget)
    print(f"Replay of VPN: {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    checks = {f.__name__: f for f in (rounds, novelty, cold, new_class, adversary, needles, vpn)}
    threadpool_limits(1)
    for check in sys.argv[1:] or checks:
        checks[check]()
