"""Which replays a study runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from flowsift.flows.errors import BadInput
from flowsift.learning.strategy import load_strategy
from flowsift.settings.learning import LearningSettings, resolve
from flowsift.study.analysts import ANALYSTS, make_analyst

# Measures that often choose the same flows stand together, while their fits are still at hand.
MEASURES = ("diff", "euc", "max", "che", "man", "ws", "ent", "kl", "js", "ks")
LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
MODES = ("stream", "pool", "random", "coverage")
AXES = ("mode", "measure", "threshold", "pool_share", "self_training", "strategy")

FULL = "full"
"""The mode of the cell that trains once, on the true class of every training flow."""
PRESET = "preset"
"""The mode of a cell that runs a preset as it is."""


@dataclass(frozen=True)
class Cell:
    """`level` is a stream's threshold, or the share of a batch that other modes ask about."""

    data: str
    preset: str
    mode: str
    measure: str = ""
    level: float | None = None
    self_training: bool = False
    analyst: str = "best"
    budget: int | None = None
    seed: int = 0
    fold: int = 0
    overrides: tuple[tuple[str, Any], ...] = ()

    def changes(self) -> dict[str, Any]:
        """The settings that differ from the preset's."""
        changes = dict(self.overrides)
        if self.mode in (FULL, PRESET):
            return changes
        changes |= {"mode": "pool", "strategy": self.mode} if ":" in self.mode else {}
        changes |= {"mode": self.mode} if self.mode in MODES else {}
        changes |= {"measure": self.measure} if self.measure else {}
        if self.level is not None:
            changes["threshold" if self.mode == "stream" else "pool_share"] = self.level
        return changes | {"self_training": self.self_training}

    def settings(self) -> LearningSettings:
        settings: LearningSettings = resolve(self.preset, self.changes())
        whole = {"gate": False, "reference_share": 0} if self.mode == FULL else {}
        return settings.model_copy(update=whole)

    def family(self) -> Cell:
        """Equal for cells that differ only in their measure, and so may share fits."""
        if self.measure == "ent" and self.mode == "stream" and self.level is not None:
            return replace(self, measure="", level=round(1 - self.level, 9))
        return replace(self, measure="")


@dataclass(frozen=True)
class Grid:
    """The product of these axes. A mode may also be a strategy, as `module:function`.

    With a budget, only streams have levels: other modes spread the budget over the batches.
    `versus` adds presets as they are, without the axes and overrides.
    """

    preset: str = "dietz"
    modes: Sequence[str] = ("stream", "pool", "random")
    measures: Sequence[str] = MEASURES
    levels: Sequence[float] = LEVELS
    analysts: Sequence[str] = ("best",)
    self_training: Sequence[bool] = (False, True)
    budgets: Sequence[int | None] = (None,)
    seeds: Sequence[int] = (0,)
    folds: int = 3
    versus: Sequence[str] = ()
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def cells(self, data: str) -> list[Cell]:
        """Refuses a grid in which any cell could not run."""
        self._check()
        base = Cell(data, self.preset, FULL, overrides=tuple(sorted(self.overrides.items())))
        cells = [base]
        for analyst, budget in product(self.analysts, self.budgets):
            run = replace(base, analyst=analyst, budget=budget)
            cells += [replace(run, preset=name, mode=PRESET, overrides=()) for name in self.versus]
            cells += [
                replace(cell, self_training=on)
                for on in self.self_training
                for cell in self._selections(run)
            ]
        for cell in cells:
            cell.settings()
        runs = product(self.seeds, range(self.folds), dict.fromkeys(cells))
        return [replace(cell, seed=seed, fold=fold) for seed, fold, cell in runs]

    def with_every_analyst(self) -> Grid:
        """The cells of the paper's Figure 4."""
        focus: dict[str, Any] = {"modes": ["stream"], "measures": ["diff"], "levels": [0.8]}
        return replace(self, analysts=list(ANALYSTS), versus=(), **focus)

    def _selections(self, run: Cell) -> Iterator[Cell]:
        for mode in self.modes:
            measures = self.measures if mode in ("stream", "pool", "coverage") else [""]
            paced = mode == "coverage" or (mode != "stream" and run.budget is not None)
            for measure, level in product(measures, [None] if paced else self.levels):
                yield replace(run, mode=mode, measure=measure.lower(), level=level)

    def _check(self) -> None:
        for key in self.overrides.keys() & AXES:
            raise BadInput(f'"{key}" is an axis of the grid: use its option instead of --set')
        for measure in self.measures:
            resolve(self.preset, {"measure": measure})
        for analyst in self.analysts:
            make_analyst(analyst, [], 0)
        for mode in self.modes:
            if ":" in mode:
                load_strategy(mode)
            elif mode not in MODES:
                raise BadInput(
                    f'there is no mode "{mode}": choose from {", ".join(MODES)}, or name your '
                    "own strategy as module:function"
                )
