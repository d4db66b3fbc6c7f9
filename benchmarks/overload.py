"""Measures what inference can take, then offers it five times as much.

python benchmarks/overload.py --seconds 20
"""

import argparse
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import grpc
import numpy as np
import psutil
from rig.load import Load
from rig.up import children, running_up

from flowsift.client import GatewayClient
from flowsift.flows import wire
from flowsift.flows.batch import FlowBatch
from flowsift.v1.inference_pb2 import PredictRequest

PREDICT = "/flowsift.v1.InferenceService/Predict"
BATCH = 8_192


@dataclass
class Outcome:
    capacity: float
    offered: float = 0
    """Both in calls a second."""
    memory: list[int] = field(default_factory=list)
    waits: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """Seconds, by status."""


def overload(
    address: str, token: str, model: str, flows: FlowBatch, server: psutil.Process, seconds: float
) -> Outcome:
    request = PredictRequest(model=model)
    wire.encode_flows(flows.without_context().take(slice(BATCH)), request.packed)
    # Encoded once and never decoded, so that the callers take little from the server's cores.
    arguments = request.SerializeToString(), 60, [("authorization", f"Bearer {token}")]
    with grpc.insecure_channel(address) as channel, ThreadPoolExecutor(4) as callers:
        predict = channel.unary_unary(PREDICT)
        started, answered = time.monotonic(), 0
        while time.monotonic() < started + seconds / 4:
            answered += len(list(callers.map(lambda _: predict(*arguments), range(16))))
        outcome = Outcome(answered / (time.monotonic() - started))

        def note(sent: float, call: grpc.Call) -> None:
            outcome.waits[call.code().name].append(time.monotonic() - sent)

        # On a slow machine, long enough for the server's places to fill.
        seconds = max(seconds, 60 / outcome.capacity)
        count, started = int(5 * outcome.capacity * seconds), time.monotonic()
        for number in range(count):
            if number % 20 == 0:
                outcome.memory.append(server.memory_info().rss)
            time.sleep(max(0, started + seconds * number / count - time.monotonic()))
            predict.future(*arguments).add_done_callback(partial(note, time.monotonic()))
        outcome.offered = count / (time.monotonic() - started)
        while sum(map(len, list(outcome.waits.values()))) < count:
            time.sleep(0.05)
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=20)
    seconds, load = parser.parse_args().seconds, Load("overload", 0)
    with running_up() as (up, home):
        token = home.token_file.read_text()
        gateway = GatewayClient(str(home.address("gateway")), token)
        load.teach(gateway, slice(1_000))
        gateway.await_serving(load.model, gateway.train(load.model).version)
        address, server = str(home.address("inference")), children(up)["inference"]
        outcome = overload(address, token, load.model, load.flows, server, seconds)
    print("| status | calls | median ms | p99 ms |\n|---|---|---|---|")
    for status, waits in sorted(outcome.waits.items()):
        middle, worst = np.percentile(waits, [50, 99]) * 1e3
        print(f"| {status} | {len(waits):,} | {middle:,.1f} | {worst:,.0f} |")
    first, second = (max(half) / 1e6 for half in np.array_split(outcome.memory, 2))
    print(
        f"\nCapacity {outcome.capacity:,.0f} calls a second of {BATCH:,} flows; offered "
        f"{outcome.offered:,.0f}. Memory: {outcome.memory[0] / 1e6:,.0f} MB before, at most "
        f"{first:,.0f} MB in the first half and {second:,.0f} MB in the second."
    )


if __name__ == "__main__":
    main()
