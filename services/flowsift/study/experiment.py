"""The files of a replay or a study, read once, and how they are to be split."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any

from flowsift.flows.errors import BadInput
from flowsift.readers import FlowTable, read_flows
from flowsift.settings.learning import LearningSettings
from flowsift.study.data import Dataset, class_id, read_labelled
from flowsift.study.splits import Amount, Split, make_split


@dataclass(frozen=True, eq=False)
class Experiment:
    data: Dataset
    initial: Amount = 0
    test: Amount = 1 / 3
    batches: int = 25
    shuffle: bool = True
    by_time: str | None = None
    by_group: str | None = None
    thin: Mapping[str, float] = field(default_factory=dict)
    benign: Sequence[str] = ()

    def split(self, seed: int, fold: int = 0) -> Split:
        """Flows kept in order are never tested on their past: their folds differ by seed alone."""
        rotates = (self.shuffle or self.by_group) and not isinstance(self.test, Dataset)
        return make_split(
            self.data,
            self.initial,
            self.test,
            self.batches,
            self.shuffle,
            seed if rotates else fold_seed(seed, fold),
            fold=fold if rotates else 0,
            by_time=self.by_time,
            by_group=self.by_group,
            thin=self.thin,
        )

    def check(self, settings: LearningSettings, asked_for: Mapping[str, Any]) -> None:
        """Refuses what cannot work. A preset's own number of features is only an upper bound."""
        features = len(self.data.flows.schema.names)
        if "top_features" in asked_for and (settings.top_features or 0) > features:
            raise BadInput(
                f"top_features is {settings.top_features}, and the flows have {features}"
            )
        parts = (p for p in (self.data, self.initial, self.test) if isinstance(p, Dataset))
        names = max((part.names for part in parts), key=len)
        for name in self.benign:
            class_id(names, name)

    def warnings(self) -> list[str]:
        parts = {"replayed": self.data, "initial": self.initial, "test": self.test}
        return [
            f"{count:,} of the {role} file's flows have no label, and are "
            + ("not scored" if role == "test" else "left out")
            for role, part in parts.items()
            if isinstance(part, Dataset) and (count := (part.classes < 0).sum())
        ]

    @cached_property
    def digest(self) -> str:
        """Changes whenever the flows or their splitting do."""
        digest = blake2b(digest_size=16)
        for part in vars(self).values():
            if isinstance(part, Dataset):
                digest.update(part.flows.fingerprints().tobytes() + part.classes.tobytes())
            else:
                digest.update(repr(part).encode())
        if self.by_group or self.by_time is not None:
            digest.update(self.split(0).test.rows.tobytes())
        return digest.hexdigest()


def fold_seed(seed: int, fold: int) -> int:
    """The first fold keeps the seed, so that `replay` repeats it."""
    return seed + 1_000_003 * fold


def read_experiment(
    path: Path,
    label: str | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    initial: Path | int | float = 0,
    test: Path | int | float = 1 / 3,
    on_read: Callable[[FlowTable], None] = lambda table: None,
    **splitting: Any,
) -> Experiment:
    """Only the first file decides what the features are. A column that splits is no feature."""
    columns = [name for key in ("by_time", "by_group") if (name := splitting.get(key))]
    table = read_labelled(path, label, [*ignore, *columns], keep)
    on_read(table)
    data = latest = Dataset.of(table)

    def read(part: Path | int | float, needs_labels: bool) -> Amount:
        nonlocal latest
        if not isinstance(part, Path):
            return part
        other = _read_like(part, table)
        if needs_labels and other.labels is None:
            raise BadInput(f'{part} has no label column, such as "{table.label}"')
        on_read(other)
        if other.rejected_count > len(other.rejected):  # their places are no longer known
            raise BadInput(f"{other.rejected_count:,} lines of {part} cannot be read: mend them")
        latest = Dataset.of(other, latest)
        return latest

    return Experiment(data, read(initial, True), read(test, False), **splitting)


def _read_like(path: Path, first: FlowTable) -> FlowTable:
    try:
        return read_flows(path, first.label, schema=first.flows.schema)
    except BadInput:
        # Its label column has another name, or it has none. Any other fault comes up again.
        return read_flows(path, schema=first.flows.schema)
