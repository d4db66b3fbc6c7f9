"""`flowsift study`."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from flowsift.cli.columns import report_rejected
from flowsift.cli.splitting import FILE, SEED, Amount, as_arguments, splitting_options, warn

GRID = ("modes", "measures", "levels", "analysts", "self_training", "versus", "budgets")
READING = ("label", "ignore", "keep")


def axis(flag: str, name: str, kind: Any, help: str) -> Callable[..., Any]:
    """An option that may be repeated, or hold several values between commas."""

    def split(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> list[Any]:
        words = (word.strip() for value in values for word in value.split(","))
        return list(dict.fromkeys(kind.convert(word, param, ctx) for word in words))

    return click.option(flag, name, multiple=True, callback=split, metavar="A,B,...", help=help)


@click.command()
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="study",
    help="Folder for the results. A study resumes from what is there.  [study]",
)
@axis("--mode", "modes", click.STRING, "stream, pool, random, coverage or module:function.")
@axis("--measure", "measures", click.STRING, "Uncertainty measures.  [the paper's ten]")
@axis("--threshold", "levels", click.FLOAT, "Thresholds, and shares of a batch.  [0.1 to 0.9]")
@axis("--analyst", "analysts", click.STRING, "Simulated analysts.  [best]")
@axis("--self-training", "self_training", click.BOOL, "off, on or both.  [off,on]")
@axis("--budget", "budgets", click.IntRange(1), "Label budgets to compare at.")
@axis("--seed", "seeds", SEED, "Each seed shuffles and folds anew.  [0]")
@axis("--versus", "versus", click.STRING, "Presets to run as they are, beside the grid.")
@click.option("--preset", default="dietz", help="The settings that the grid varies.  [dietz]")
@click.option("--folds", type=click.IntRange(1, 100), default=3, show_default=True)
@click.option("--initial", type=Amount(), default="100", help="Flows labelled at the start.  [100]")
@click.option("--test", type=Amount(), help="Flows to score on.  [one fold's]")
@click.option("--in-order", is_flag=True, help="Keep the file's order, and test on its end.")
@splitting_options
@click.option("--paper", type=click.Choice(["dietz", "heal"]), help="heal runs its case study.")
@click.option("--jobs", type=click.IntRange(1), help="Cells at a time.  [one for each core]")
@click.option("--ray", metavar="ADDRESS", help="Run the cells on this Ray cluster.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def study(files: Sequence[Path], out: Path, paper: str, as_json: bool, **options: Any) -> None:
    """Replay labelled files over a grid of settings, and report which to use.

    With no grid option it runs the study of Dietz et al.: every measure and threshold in stream,
    pool and random mode, and all eight analysts on one setting.
    """
    try:
        facts, text = (_heal if paper == "heal" else _grid)(files, out, **options)
    except OSError as error:
        raise click.ClickException(f"cannot write to {out}: {error}") from None
    facts["report"] = str(out / "report.html")
    click.echo(json.dumps(facts) if as_json else f"{text}\n\nThe report is {facts['report']}")


def _grid(
    files: Sequence[Path],
    out: Path,
    preset: str,
    overrides: dict[str, str],
    folds: int,
    seeds: list[int],
    in_order: bool,
    jobs: int | None,
    ray: str | None,
    **reading: Any,
) -> tuple[dict[str, Any], str]:
    from flowsift.study import report
    from flowsift.study.analysis import summarise
    from flowsift.study.experiment import read_experiment
    from flowsift.study.grid import Grid
    from flowsift.study.page import write_page
    from flowsift.study.runs import check_study, run_study

    axes = {name: values for name in GRID if (values := reading.pop(name))}
    whole = axes.keys() <= {"budgets"}
    if whole and axes and preset != "default":
        axes["versus"] = ["default"]  # advice for a budget must have tried our own preset
    grid = Grid(preset, seeds=seeds or [0], folds=folds, overrides=overrides, **axes)
    grids = [grid, grid.with_every_analyst()] if whole else [grid]
    distinct = len({file.name for file in files}) == len(files)
    paths = {file.name if distinct else str(file): file for file in files}
    cells = list(dict.fromkeys(c for name in paths for g in grids for c in g.cells(name)))

    reading["shuffle"] = not in_order and reading["by_time"] is None
    if reading["test"] is None and folds not in (1, 3):
        reading["test"] = 1 / folds
    reading = {key: value for key, value in reading.items() if value is not None}
    experiments = {
        name: read_experiment(path, on_read=report_rejected, **reading)
        for name, path in paths.items()
    }
    warn(warnings := check_study(experiments, cells))
    try:
        results = run_study(experiments, cells, out, jobs, ray)
    except KeyboardInterrupt:
        click.echo(f"Finished cells are kept in {out}: run this again to resume.", err=True)
        raise
    summary = summarise(results)
    arguments = {name: [str(path), *as_arguments(reading)] for name, path in paths.items()}
    advice = report.recommendations(summary, cells, experiments, arguments)
    sections = report.sections(results, summary, advice)
    write_page(out / "report.html", f"Study of {', '.join(paths)}", warnings, sections)
    facts = {
        "cells": len(cells),
        "results": str(out / "results.parquet"),
        "recommendations": advice,
        "summary": json.loads(summary.to_json(orient="records")),
        "warnings": warnings,
    }
    blocks = ["\n  ".join([f"{a['data']}: {a['summary']}", *a["commands"]]) for a in advice]
    return facts, "\n\n".join(blocks)


def _heal(
    files: Sequence[Path], out: Path, overrides: dict[str, str], seeds: list[int], **options: Any
) -> tuple[dict[str, Any], str]:
    context = click.get_current_context()
    for param in context.command.params:
        given = context.get_parameter_source(param.name or "") is ParameterSource.COMMANDLINE
        if given and param.name in options.keys() - READING:
            raise click.UsageError(f"{param.opts[0]} has no part in --paper heal")
    if len(files) > 1 or len(seeds) > 1:
        raise click.UsageError("--paper heal takes one file and one seed")

    from flowsift.settings.learning import LearningSettings, resolve
    from flowsift.study.experiment import read_experiment
    from flowsift.study.heal import case_study
    from flowsift.study.page import write_page

    settings = resolve("heal", overrides, LearningSettings)
    reading = {key: options[key] for key in READING}
    experiment = read_experiment(files[0], on_read=report_rejected, **reading)
    experiment.check(settings, overrides)
    out.mkdir(parents=True, exist_ok=True)
    found = case_study(experiment.data, settings, seeds[0] if seeds else 0)
    sections = found.sections()
    write_page(out / "report.html", f"HEAL on {files[0].name}", [], sections)
    tables = {"learners": found.learners, "samples": found.samples, "rounds": found.rounds}
    for name, table in tables.items():
        table.to_parquet(out / f"{name}.parquet")
    facts = {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}
    shown = [
        f"{s.title}\n{s.table.to_string(index=False)}" for s in sections if s.table is not None
    ]
    return facts, "\n\n".join(shown)
