"""`flowsift replay`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flowsift.cli.columns import report_rejected
from flowsift.cli.splitting import FILE, SEED, Amount, splitting_options, warn

if TYPE_CHECKING:
    from flowsift.study.replay import Replay

OUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command()
@click.argument("file", type=FILE)
@click.option("--initial", type=Amount(), default="0", help="Flows labelled at the start.  [0]")
@click.option("--test", type=Amount(), default=1 / 3, help="Flows to score on.  [a third]")
@click.option("--shuffle", is_flag=True, help="Replay at random, not in the file's order.")
@click.option("--preset", default="default", help="default, heal or dietz.")
@click.option("--budget", type=click.IntRange(0), help="The most labels to ask for in all.")
@click.option("--analyst", default="best", help="From best down to worst, or adversary.")
@click.option("--seed", type=SEED, default=0)
@splitting_options
@click.option("--predictions", type=OUT, help="Write each test row's class, one a line.")
@click.option("--chosen", type=OUT, help="Write the rows asked about, as CSV or .parquet.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def replay(
    file: Path,
    preset: str,
    overrides: dict[str, str],
    budget: int | None,
    analyst: str,
    seed: int,
    predictions: Path | None,
    chosen: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Run the learning loop offline on a labelled file, with a simulated analyst."""
    from flowsift.settings.learning import LearningSettings, resolve
    from flowsift.study.analysts import make_analyst

    settings = resolve(preset, overrides, LearningSettings)
    make_analyst(analyst, [], seed)
    for out in filter(None, (predictions, chosen)):
        _check_output(out, [file, reading["initial"], reading["test"]])

    from tqdm import tqdm

    from flowsift.study import outputs
    from flowsift.study.experiment import read_experiment
    from flowsift.study.replay import replay as run

    experiment = read_experiment(file, on_read=report_rejected, **reading)
    experiment.check(settings, overrides)
    split = experiment.split(seed)
    warn(warnings := experiment.warnings() + split.warnings())
    with tqdm(total=len(split.batches) + 1, unit="batch", leave=False, disable=None) as progress:
        result = run(
            split,
            settings,
            analyst,
            budget,
            experiment.benign,
            seed,
            on_step=lambda step: progress.update(),
        )
    if result.champion is None:
        warnings.append("no model became champion, so the commonest labelled class stands in")
        warn(warnings[-1:])
    if predictions:
        outputs.write_predictions(predictions, split, result)
    if chosen:
        outputs.write_chosen(chosen, split, result)
    facts = {
        "labels_used": result.labels_used,
        "rounds": result.rounds,
        "promotions": result.promotions,
        **asdict(result.score),
        "initial_flows": len(split.initial),
        "streamed_flows": sum(map(len, split.batches)),
        "test_flows": len(split.test),
        "warnings": warnings,
    }
    click.echo(json.dumps(facts) if as_json else _describe(result, facts))


def _check_output(out: Path, inputs: list[Any]) -> None:
    if not out.parent.is_dir():
        raise click.BadParameter(f"there is no folder {out.parent} to write {out.name} in")
    if out.exists() and any(isinstance(read, Path) and out.samefile(read) for read in inputs):
        raise click.BadParameter(f"writing {out} would overwrite a file that the replay reads")


def _describe(result: Replay, facts: dict[str, Any]) -> str:
    score = result.score
    figures = {
        "micro-F1": score.micro_f1,
        "macro-F1": score.macro_f1,
        "attack recall": score.attack_recall,
        "alert precision": score.alert_precision,
    } | {f"recall of {name}": recall for name, recall in score.recall.items()}
    rows = {
        "flows": "{initial_flows:,} initial, {streamed_flows:,} streamed, {test_flows:,} tested",
        "labels used": "{labels_used:,}",
        "rounds": "{rounds:,}, of which {promotions:,} gave a new champion",
    }
    rows = {name: text.format(**facts) for name, text in rows.items()}
    if score.false_alert_rate is not None:
        rows["false alerts"] = f"{score.false_alert_rate * 100_000:,.0f} in 100,000 benign flows"
    rows |= {name: f"{value:.4f}" for name, value in figures.items() if value is not None}
    width = max(map(len, rows))
    return "\n".join(f"{name:{width}}  {text}" for name, text in rows.items())
