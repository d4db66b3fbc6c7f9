"""Runs a grid into a folder: one Parquet file for each cell, so that a study can resume."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from flowsift.flows.errors import BadInput
from flowsift.study.experiment import Experiment
from flowsift.study.grid import Cell
from flowsift.study.workers import local_workers, ray_workers, run_cells

VERSION = version("flowsift")
COLUMNS = pa.schema(
    {
        **dict.fromkeys(("data", "preset", "mode", "measure"), pa.string()),
        "level": pa.float64(),
        "self_training": pa.bool_(),
        "analyst": pa.string(),
        **dict.fromkeys(("budget", "seed", "fold", "batch", "labels_used"), pa.int64()),
        **dict.fromkeys(("micro_f1", "macro_f1"), pa.float64()),
        **dict.fromkeys(("rounds", "fits"), pa.int64()),
        "cpu_seconds": pa.float64(),
    }
)


def check_study(experiments: Mapping[str, Experiment], cells: Sequence[Cell]) -> list[str]:
    """Refuses a study that could not finish, and returns what is odd about one that can."""
    for cell in {replace(cell, seed=0, fold=0) for cell in cells}:
        experiments[cell.data].check(cell.settings(), dict(cell.overrides))
    warnings = []
    for data, seed, fold in dict.fromkeys((cell.data, cell.seed, cell.fold) for cell in cells):
        split = experiments[data].split(seed, fold)
        if not len(split.test.labelled()):
            raise BadInput(f"a study needs labelled test flows, and {data} has none")
        warnings += [f"{data}: {text}" for text in experiments[data].warnings() + split.warnings()]
    return list(dict.fromkeys(warnings))


def run_study(
    experiments: Mapping[str, Experiment],
    cells: Sequence[Cell],
    folder: Path,
    jobs: int | None = None,
    ray: str | None = None,
) -> pd.DataFrame:
    """Runs the cells that `folder` lacks, and writes all of `cells` to results.parquet."""
    (folder / "cells").mkdir(parents=True, exist_ok=True)
    files = {cell: folder / "cells" / _file_name(cell, experiments[cell.data]) for cell in cells}
    if missing := [cell for cell, file in files.items() if not file.exists()]:
        needed = {name: experiments[name] for name in {cell.data for cell in missing}}
        most = len({cell.family() for cell in missing})
        place = ray_workers(ray, needed, jobs, most) if ray else local_workers(needed, jobs, most)
        done = len(files) - len(missing)
        progress = tqdm(total=len(files), initial=done, unit="cell", smoothing=0, mininterval=1)
        with progress, place as workers:
            for cell, records in run_cells(missing, workers):
                _write(pa.Table.from_pylist(records, COLUMNS), files[cell])
                progress.update()
    results = pa.concat_tables(pq.ParquetFile(file).read() for file in files.values())
    _write(results.combine_chunks(), folder / "results.parquet")
    return results.to_pandas()


def _file_name(cell: Cell, experiment: Experiment) -> str:
    """A cell is reused only for the same flows, split, settings and release."""
    about = f"{VERSION} {experiment.digest} {cell} {cell.settings().model_dump_json()}"
    return f"{blake2b(about.encode(), digest_size=12).hexdigest()}.parquet"


def _write(table: pa.Table, path: Path) -> None:
    partial = path.with_suffix(".part")
    pq.write_table(table, partial)
    partial.replace(path)
