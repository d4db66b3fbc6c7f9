"""Runs `flowsift up` under steady load, and checks that memory and the database level off.

    python benchmarks/soak.py --minutes 30 --flows 500 --label-seconds 15

Labels are never deleted, so they alone may make the database grow. Exits 1 if anything else does,
if memory still rises, or if a label is lost.
"""

import argparse
import sqlite3
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

import psutil
from rig.load import Load
from rig.up import children, running_up

from flowsift.client import GatewayClient, InferenceClient
from flowsift.settings.home import Home

SAMPLES = 60
# From the fifth sixth of the run to the last.
MEMORY_GROWTH, DATABASE_GROWTH = 0.03, 0.05


def sample(up: psutil.Process, home: Home) -> dict[str, float]:
    row = {name: child.memory_info().rss / 1e6 for name, child in sorted(children(up).items())}
    row["all MB"] = sum(row.values()) + up.memory_info().rss / 1e6
    file = home.path / "data" / "flowsift.db"
    row["database MB"] = file.stat().st_size / 1e6
    row["its WAL MB"] = Path(f"{file}-wal").stat().st_size / 1e6
    with closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True)) as db:
        for table in ("labels", "reviews", "versions"):
            row[table] = db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
    return row


def soak(up: psutil.Process, home: Home, options: argparse.Namespace) -> list[str]:
    token, load = home.token_file.read_text(), Load("soak", options.seed)
    gateway = GatewayClient(str(home.address("gateway")), token)
    inference = InferenceClient(str(home.address("inference")), token, "soak")
    load.teach(gateway, slice(500))
    probe = partial(load.probe, inference, options.flows // 2, 0.5)
    rows, started = [], time.monotonic()
    with load.running(probe, partial(load.analyst, [gateway], options.label_seconds)):
        for number in range(1, SAMPLES + 1):
            time.sleep(max(0, started + options.minutes * 60 * number / SAMPLES - time.monotonic()))
            rows.append(sample(up, home))
            print(number, rows[-1], file=sys.stderr, flush=True)
    step = SAMPLES // 6
    sixths = [
        {k: median(r[k] for r in rows[at : at + step]) for k in rows[0]}
        for at in range(0, SAMPLES, step)
    ]
    print(f"| minutes | {' | '.join(rows[0])} |\n{'|---' * (len(rows[0]) + 1)}|")
    for number, sixth in enumerate(sixths, 1):
        cells = (f"{value:,.2f}" if value < 10 else f"{value:,.0f}" for value in sixth.values())
        print(f"| to {options.minutes * number / 6:g} | {' | '.join(cells)} |")
    cpu = sum(sum(child.cpu_times()[:2]) for child in up.children())
    print(
        f"\nMedians. {load.versions.total() * (options.flows // 2):,} flows, "
        f"{len(load.acknowledged):,} labels, {cpu:.0f} CPU seconds in the services."
    )
    broken = load.broken_promises(gateway)
    for column, allowed in (("all MB", MEMORY_GROWTH), ("database MB", DATABASE_GROWTH)):
        if (growth := sixths[-1][column] / sixths[-2][column] - 1) > allowed:
            broken.append(f"{column} still grew by {growth:.1%} in the last sixth")
    return broken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--flows", type=int, default=500, help="a second")
    parser.add_argument("--label-seconds", type=float, default=15, help="from label to label")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with running_up() as (up, home):
        broken = soak(up, home, options)
    sys.exit("\n".join(broken) or None)


if __name__ == "__main__":
    main()
