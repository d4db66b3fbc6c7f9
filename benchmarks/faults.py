"""Kills the real services under load, at the worst moments, and checks what was promised.

    python benchmarks/faults.py --kills 100 --seed 0

Relays between the services and PostgreSQL or MLflow see a label, a version or an alias go by, and
`kill -9` either end just before the server gets it or just after the server has stored it. The seed
fixes the order and the moments. Exits 1 if a promise is broken.
"""

import argparse
import random
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from rig.cluster import GATEWAYS, INFERENCES, TRAINERS, Cluster, eventually
from rig.load import NOTE, Load
from rig.postgres import Postgres
from rig.relay import Trap

from flowsift.client.gateway import path
from flowsift.client.resources import Round
from flowsift.flows.errors import Conflict, Unavailable

LABEL = [(NOTE.encode(),), (NOTE.encode(), b"COMMIT")]
# Words from the bodies that create a run, upload its manifest and register its version.
ROUND = [(b'"start_time"',), (b"flowsift-bundle/",), (b'"source"',)]
ALIAS = [(b'"alias":"champion"',)]


@dataclass(frozen=True)
class Fault:
    moment: str
    victim: str


# One of each comes first, so that a short run meets them all. The rest are quick to restart.
FAULTS = [
    Fault("mid-label", "gateway"),
    Fault("mid-round", "trainer"),
    Fault("mid-promotion by ops", "gateway"),
    Fault("mid-promotion by the gate", "trainer"),
    Fault("mid-predict", "inference"),
    Fault("mid-promotion by ops", "registry"),
    Fault("mid-round", "registry"),
    *[Fault("mid-label", "gateway")] * 7,
    *[Fault("mid-round", "trainer")] * 2,
    *[Fault("mid-promotion by ops", "gateway")] * 3,
    Fault("mid-predict", "inference"),
]


class Harness:
    def __init__(self, cluster: Cluster, model: str, seed: int) -> None:
        self.cluster, self.model, self.load = cluster, model, Load(model, seed)
        self.ops, self.random = cluster.gateways[0], random.Random(seed)
        self.kills: Counter[Fault] = Counter()

    def run(self, kills: int) -> list[str]:
        """The broken promises."""
        self._prepare()
        faults = list(islice(cycle(FAULTS), kills))
        self.random.shuffle(faults)
        jobs = [partial(self.load.probe, self.cluster.inference, 256, 0.2)]
        for name in ("analyst-1", "analyst-2"):
            token = self.ops.create_token(name, "analyst").secret
            gateways = [self.cluster.gateway(gateway, token) for gateway in GATEWAYS]
            jobs.append(partial(self.load.analyst, gateways, 2))
        with self.load.running(*jobs):
            for number, fault in enumerate(faults, 1):
                self._inflict(fault)
                self.kills[fault] += 1
                print(f"{number}: killed the {fault.victim} {fault.moment}", file=sys.stderr)
                self.cluster.start_missing()
            self.cluster.await_ready()
            self._train()
        self.ops.pause(self.model)
        # Whatever was cut short settles within a few turns of the trainer.
        with suppress(TimeoutError):
            eventually(lambda: not self._disagreements(), 120)
        return self.load.broken_promises(self.ops) + self._disagreements()

    def _prepare(self) -> None:
        """Version 1 knows little, so that any later candidate beats it."""
        self.cluster.await_ready()
        self.ops.ensure_model(self.model, self.load.flows.schema)
        self.ops.configure(
            self.model, {"round_labels": 10**9, "batch_labels": 20, "batch_seconds": 5}
        )
        self.load.teach(self.ops, slice(1_000, 2_000), holdout=True)
        for rows in (slice(25), slice(25, 500)):
            self.load.teach(self.ops, rows)
            self._train()
        eventually(lambda: all(self.ops.model_status(self.model).serving))

    def _train(self) -> None:
        def trained() -> bool:
            with suppress(Conflict):
                return bool(self.ops.train(self.model, 240))
            return False

        eventually(trained)

    def _inflict(self, fault: Fault) -> None:
        cluster, choose = self.cluster, self.random.choice
        if fault.victim == "inference":
            cluster.await_ready(*INFERENCES)
            cluster.kill(choose(INFERENCES))
            return
        cluster.await_ready("registry", *GATEWAYS)
        if fault.moment == "mid-label":
            relays, signs, provoke = cluster.to_database.values(), LABEL, lambda: None
        elif fault.moment == "mid-promotion by ops":
            relays, signs, provoke = [cluster.to_mlflow[g] for g in GATEWAYS], ALIAS, self._promote
        else:
            relays = [cluster.to_mlflow[trainer] for trainer in TRAINERS]
            is_round = fault.moment == "mid-round"
            signs, provoke = (ROUND, self._ask_round) if is_round else (ALIAS, self._invite_winner)
        trap = Trap(
            choose(signs),
            choose([False, True]),
            lambda client: cluster.kill("registry" if fault.victim == "registry" else client),
        )
        for relay in relays:
            relay.trap = trap
        for _ in range(5):
            with suppress(Unavailable, Conflict):
                provoke()
            if trap.sprung.wait(90):
                return
        raise TimeoutError(f"{fault} never came about")

    def _promote(self) -> None:
        others = [v.version for v in self.ops.versions(self.model) if not v.champion]
        self.ops.promote(self.model, others[0])

    def _ask_round(self) -> None:
        eventually(lambda: self.ops.call(Round, "POST", path(self.model, "rounds")))

    def _invite_winner(self) -> None:
        with suppress(Conflict):
            eventually(lambda: self.ops.rollback(self.model, 1))
        self.ops.resume(self.model)
        self._ask_round()

    def _disagreements(self) -> list[str]:
        """Between what served, the store's history and MLflow."""
        mlflow, model = self.cluster.mlflow, self.model
        alias = mlflow("GET", "registered-models/alias", name=model, alias="champion")
        champion = int(alias["model_version"]["version"])
        found = mlflow("GET", "model-versions/search", filter=f"name = '{model}'")
        registered = {(int(v["version"]), v["run_id"]) for v in found["model_versions"]}
        recorded = {(v.version, v.run_id) for v in self.ops.versions(model)}
        moves, status = list(self.ops.moves(model))[::-1], self.ops.model_status(model)
        served = set(self.load.versions)
        promises = {
            f"versions in only one of MLflow and the store: {registered ^ recorded}": registered
            == recorded,
            "the history does not end at the alias": moves[-1].version == champion,
            "the history has a gap": all(a.version == b.previous for a, b in pairwise(moves)),
            "one of our own moves passed for an outside one": all(
                m.kind != "outside" for m in moves
            ),
            f"a version served that was never promoted: {served}": served
            <= {m.version for m in moves},
            f"the replicas serve {status.serving}, not {champion}": status.serving
            == [champion] * 2,
        }
        for version, run in registered:
            listed = mlflow("GET", "artifacts/list", run_id=run, path="model/data/bundle")
            promises[f"version {version} is half registered"] = len(listed.get("files", ())) == 2
        return [broken for broken, kept in promises.items() if not kept]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="keep the services' homes and logs here")
    options, started = parser.parse_args(), time.monotonic()
    # So that PostgreSQL, which is no child of ours, is stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        TemporaryDirectory() as scratch,
        Postgres() as postgres,
        Cluster(options.folder or Path(scratch), postgres) as cluster,
    ):
        harness = Harness(cluster, "faults", options.seed)
        broken, load = harness.run(options.kills), harness.load
        versions, moves = (
            len(list(f("faults"))) for f in (harness.ops.versions, harness.ops.moves)
        )
    print("| killed | when | times |\n|---|---|---|")
    for fault in dict.fromkeys(FAULTS):
        print(f"| {fault.victim} | {fault.moment} | {harness.kills[fault]} |")
    print(
        f"\n{load.versions.total():,} calls answered, {len(load.acknowledged):,} labels "
        f"acknowledged, {versions} versions, {moves} changes of champion, "
        f"{time.monotonic() - started:.0f} s. Broken promises: {len(broken)}"
    )
    sys.exit("\n".join(broken) or None)


if __name__ == "__main__":
    main()
