"""`flowsift probe --follow` on a Zeek log: delay, memory over a long run, and an absent server.

FLOWSIFT_DATA=DIR python benchmarks/probe_follow.py [--flows N] [--away SECONDS]
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from probe import install_forest
from probe_logs import connections, zeek_header, zeek_lines
from rig.local import FLOWSIFT, services

STEP = 250_000


class Sensor:
    """Writes the log, and counts the verdicts that a probe following it prints."""

    def __init__(self, data: Path, folder: Path) -> None:
        self.data, self.log, self.written, self.answered = data, folder / "conn.log", 0, 0
        self.log.write_bytes(zeek_header(data))
        command = [*FLOWSIFT, "probe", self.log, "--follow", "--model", "zeek-tsv"]
        self.probe = psutil.Popen(command, stdout=subprocess.PIPE)

    def write(self, flows: int) -> float:
        lines = zeek_lines(connections(self.data, flows, self.written)[0])
        self.written += flows
        with self.log.open("ab") as log:
            log.write(lines)
        return time.perf_counter()

    def rotate(self) -> None:
        self.log.rename(self.log.with_suffix(f".log.{self.written}"))
        self.log.write_bytes(zeek_header(self.data))

    def await_verdicts(self) -> float:
        while self.answered < self.written:
            if not (printed := self.probe.stdout.read1(2**20)):
                raise SystemExit("the probe stopped")
            self.answered += printed.count(b"\n")
        return time.perf_counter()


def report(delays: list[float], memory: dict[int, float]) -> None:
    print("| measure | result |\n|---|---|")
    usual, worst = np.median(delays), max(delays)
    print(f"| new line to verdict, median and worst of 50 | {usual:.2f} s, {worst:.2f} s |")
    for fifth in np.array_split(list(memory), min(5, len(memory))):
        print(f"| most memory up to flow {fifth[-1]:,} | {max(map(memory.get, fifth)):.0f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flows", type=int, default=10_000_000)
    parser.add_argument("--away", type=int, default=60)
    options, data = parser.parse_args(), Path(os.environ["FLOWSIFT_DATA"])
    with tempfile.TemporaryDirectory() as scratch:
        folder, sensor, memory, delays = Path(scratch), None, {}, []
        try:
            with services(folder):
                install_forest("zeek-tsv", data, folder)
                sensor = Sensor(data, folder)
                while sensor.written < options.flows:
                    sensor.write(STEP)
                    sensor.await_verdicts()
                    memory[sensor.written] = sensor.probe.memory_info().rss / 2**20
                    sensor.rotate()
                    sensor.log.with_suffix(f".log.{sensor.written - STEP}").unlink(missing_ok=True)
                for pause in np.random.default_rng(0).uniform(0, 0.2, 50):
                    time.sleep(pause)
                    written = sensor.write(1)
                    delays.append(sensor.await_verdicts() - written)
            report(delays, memory)
            before = sensor.written
            for second in range(options.away):
                sensor.write(1_000)
                time.sleep(1)
                if second % 20 == 10:
                    sensor.rotate()
            with services(folder):
                back = time.perf_counter()
                caught_up = sensor.await_verdicts() - back
        finally:
            if sensor:
                sensor.probe.terminate()
                sensor.answered += sensor.probe.communicate()[0].count(b"\n")
    print(f"| flows written in {options.away} s without a server | {sensor.written - before:,} |")
    print(f"| from the server's return to the last verdict | {caught_up:.1f} s |")
    print(f"| flows, verdicts | {sensor.written:,}, {sensor.answered:,} |")


if __name__ == "__main__":
    main()
