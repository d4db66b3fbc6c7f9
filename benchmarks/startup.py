"""Times `flowsift up` in a new home, first with nothing compiled and then with the kernels cached.

python benchmarks/startup.py
"""

import time
from tempfile import TemporaryDirectory

from rig.up import children, running_up


def main() -> None:
    print("| kernels | ready after, s | CPU s, all | CPU s, busiest | MB |\n|---|---|---|---|---|")
    with TemporaryDirectory() as kernels:
        for name in ("cold", "cached"):
            started = time.monotonic()
            with running_up(NUMBA_CACHE_DIR=kernels) as (up, _):
                seconds, every = time.monotonic() - started, [up, *children(up).values()]
                cpu = [sum(process.cpu_times()[:2]) for process in every]
                memory = sum(process.memory_info().rss for process in every) / 1e6
                # Inference goes on compiling what the first champion will need.
                while children(up)["inference"].cpu_percent(1) > 15:
                    pass
            print(f"| {name} | {seconds:.1f} | {sum(cpu):.1f} | {max(cpu):.1f} | {memory:,.0f} |")


if __name__ == "__main__":
    main()
