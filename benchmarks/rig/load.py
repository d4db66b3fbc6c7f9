"""A probe and analysts on synthetic flows, which remember what they were told."""

import random
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from flowsift.client import GatewayClient, InferenceClient
from flowsift.demo.synthetic import traffic
from flowsift.flows.errors import Unavailable

NOTE = "said by the rig"


class Load:
    def __init__(self, model: str, seed: int) -> None:
        self.model, self._seed = model, seed
        flows, self.classes = traffic(seed)
        self.flows = replace(flows, context={**flows.context, "truth": self.classes})
        self.versions: Counter[int] = Counter()
        """How many calls each version answered."""
        self.failures: list[str] = []
        self.leased: Counter[int] = Counter()
        self.acknowledged: dict[int, str] = {}
        self._stop = threading.Event()

    def teach(self, gateway: GatewayClient, rows: slice, holdout: bool = False) -> None:
        gateway.import_flows(self.model, self.flows.take(rows), self.classes.take(rows), holdout)

    def probe(self, inference: InferenceClient, batch: int, pause: float) -> None:
        rng = np.random.default_rng(self._seed)
        while not self._stop.wait(pause):
            flows = self.flows.take(rng.integers(len(self.flows), size=batch))
            # No flow comes twice, as on a real network.
            flows.numbers[:, :3] *= rng.lognormal(0, 0.1, (batch, 3))
            try:
                self.versions[inference.predict(self.model, flows).version] += 1
            except Unavailable as error:
                self.failures.append(f"Predict failed: {error}")

    def analyst(self, gateways: Sequence[GatewayClient], pause: float) -> None:
        """Repeats an answer, at any gateway, until one acknowledges it."""
        pick, review = partial(random.Random(self._seed).choice, gateways), None
        while not self._stop.wait(0.1 if review else pause):
            with suppress(Unavailable):
                if review is None:
                    review = next(iter(pick().lease(self.model, seconds=86_400)), None)
                    self.leased.update([review.id] if review else [])
                if review:
                    # An imported flow that is asked about again has kept its context too.
                    truth = review.flow.context["truth"]
                    pick().label(self.model, review.id, truth, NOTE)
                    self.acknowledged[review.id], review = truth, None

    @contextmanager
    def running(self, *jobs: Callable[[], None]) -> Iterator[None]:
        def watched(job: Callable[[], None]) -> None:
            try:
                job()
            except Exception as error:
                self.failures.append(f"a caller got {error!r}")

        self._stop.clear()
        threads = [threading.Thread(target=watched, args=(job,), daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stop.set()
            for thread in threads:
                thread.join()

    def broken_promises(self, gateway: GatewayClient) -> list[str]:
        stored = [label for label in gateway.labels(self.model) if label.review_id]
        counts = Counter(label.review_id for label in stored)
        lost = self.acknowledged.items() - {(label.review_id, label.label) for label in stored}
        doubled = {
            label.review_id for label in stored if counts[label.review_id] > 1 or label.replaces
        }
        return [
            *self.failures,
            *(f"the acknowledged label of review {review} is lost" for review, _ in lost),
            *(f"the label of review {review} is doubled" for review in doubled),
            *(f"review {review} was leased twice" for review, n in self.leased.items() if n > 1),
        ]
