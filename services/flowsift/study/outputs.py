"""The files that a replay writes."""

from pathlib import Path
from typing import Any

import numpy as np

from flowsift.study.replay import Replay
from flowsift.study.splits import Split


def write_predictions(path: Path, split: Split, result: Replay) -> None:
    """One line for each test row. An unreadable row gets an empty line, so the rest stay put."""
    names = [" ".join(name.splitlines()) for name in split.names] + [""]
    rows = np.concatenate([split.test.rows, split.test.gaps])
    classes = np.concatenate([result.predictions, np.full(len(split.test.gaps), -1)])
    path.write_text("".join(f"{names[at]}\n" for at in classes[np.argsort(rows)]), "utf-8")


def write_chosen(path: Path, split: Split, result: Replay) -> None:
    """Every label bought, in order, with the flow's context and features. Rows count from 1."""
    import pandas as pd

    batches, rows, reasons, answers = zip(*result.questions, strict=True)
    asked, names = np.concatenate(rows), np.array(split.names, object)
    chosen = split.training.take(pd.Index(split.training.rows).get_indexer(asked))
    flows = chosen.flows
    texts = {**flows.context, **dict(zip(flows.schema.categories, flows.categories, strict=True))}
    own = {
        "file": np.where(asked < 0, "initial", "replayed"),
        "row": np.where(asked < 0, -asked, asked + 1),
        "batch": np.repeat(batches, [len(part) for part in rows]),
        "reason": np.concatenate(reasons),
        "answer": names[np.concatenate(answers)],
        "truth": names[chosen.classes],
    }
    table = pd.DataFrame(
        {name: column.tolist() for name, column in texts.items()}
        | dict(zip(flows.schema.numbers, flows.numbers.T, strict=True))
    )
    table = pd.DataFrame(own).join(table.rename(columns={name: f"flow {name}" for name in own}))
    if path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        words = table.select_dtypes(exclude="number").columns
        table[words] = table[words].map(_inert)
        table.rename(columns=_inert).to_csv(path, index=False)


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
