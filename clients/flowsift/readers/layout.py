"""Gives each column its role: feature, context or label."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property

from flowsift.flows.errors import BadInput, FlowsiftError
from flowsift.flows.schema import Schema, fold
from flowsift.readers import contents, derived, roles
from flowsift.readers.block import Block
from flowsift.readers.exporters.exporter import Exporter
from flowsift.readers.spelling import to_classes


@dataclass(frozen=True)
class Choices:
    """What the user, or an existing model, has settled. `ignore` and `keep` may hold wildcards."""

    label: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    schema: Schema | None = None

    @cached_property
    def kinds(self) -> dict[str, str]:
        return {fold(n): kind for n, kind in self.schema.kinds.items()} if self.schema else {}

    def is_text(self, name: str) -> bool:
        """Whether a column is needed as written, even if it looks like numbers."""
        if fold(name) in self.kinds:
            return self.kinds[fold(name)] == "category"
        named = _matches(name, [*self.ignore, self.label or ""])
        return named or roles.context_reason(name) is not None


@dataclass(frozen=True)
class Layout:
    schema: Schema
    label: str | None
    # Name to reason.
    context: Mapping[str, str]


def plan(block: Block, exporter: Exporter, choices: Choices) -> Layout:
    computed = derived.NAMES if exporter.traffic else ()
    known = [name for name in exporter.features if block.origin.sparse or block.has(name)]
    listed = set(map(fold, [*known, *computed]))
    names = [
        *known,
        *(n for n in block.columns if fold(n) not in listed and not _padding(block, n)),
    ]
    if not choices.schema:
        for pattern in (*choices.ignore, *choices.keep):
            if not any(_matches(name, [pattern]) for name in (*names, *computed)):
                raise _no_column(block, pattern, names)
    label = _label(block, names, choices)
    names = [name for name in names if name != label]
    context = {
        name: reason
        for name in names
        if fold(name) not in choices.kinds
        and (reason := _context_reason(block, name, exporter, choices))
    }
    features = [name for name in names if name not in context]
    if choices.schema:
        offered = Schema((*features, *computed), (), exporter.name)
        _check_fit(block, choices.schema, offered, bool(computed))
        return Layout(choices.schema, label, context)

    kinds = {name: _kind(block, name, exporter) for name in features}
    if label and not exporter.features:
        leaks = _giveaways(block, label, kinds, choices)
        context |= leaks if len(leaks) < len(kinds) else {}
    kinds |= {name: "number" for name in computed if not _matches(name, choices.ignore)}
    numbers, categories = (
        tuple(name for name in kinds if kinds[name] == kind and name not in context)
        for kind in ("number", "category")
    )
    if not numbers + categories:
        raise BadInput(f"{block.origin.file} has only context and no feature: name one with --keep")
    feature_set = derived.feature_set(numbers) if computed else ""
    schema = Schema(numbers, categories, exporter.name, feature_set)
    schema.check()
    return Layout(schema, label, context)


def _label(block: Block, names: Sequence[str], choices: Choices) -> str | None:
    if choices.label is None:
        free = [
            name
            for name in names
            if fold(name) not in choices.kinds
            and not _matches(name, [*choices.keep, *choices.ignore])
        ]
        last = block.origin.label
        usable = last in free and not roles.is_measurement(last or "")
        return roles.likeliest_label(free) or (last if usable else None)
    if (label := block.find(choices.label)) is None:
        raise _no_column(block, choices.label, names)
    if fold(label) in choices.kinds:
        raise BadInput(f'"{label}" is one of the model\'s features, so it cannot be the label')
    return label


def _context_reason(block: Block, name: str, exporter: Exporter, choices: Choices) -> str | None:
    # A name in full overrules a wildcard.
    if _matches(name, choices.keep) and fold(name) not in map(fold, choices.ignore):
        return None
    if _matches(name, choices.ignore):
        return "named by --ignore"
    if reason := exporter.context.get(fold(name)) or roles.context_reason(name):
        return reason
    if choices.schema and roles.context_roles([name]):
        return "not among the model's features"
    if name in exporter.features:
        return None
    if exporter.features:
        return f"not among the features that every {exporter.name} sensor writes"
    if exporter.name and roles.is_measurement(name):
        return None
    return contents.context_reason(name, block.column(name), block.origin.decimal)


def _kind(block: Block, name: str, exporter: Exporter) -> str:
    declared = exporter.features.get(name) or block.origin.kinds.get(name)
    return declared or contents.kind_of(block.column(name), block.origin.decimal)


def _giveaways(
    block: Block, label: str, kinds: Mapping[str, str], choices: Choices
) -> dict[str, str]:
    classes = to_classes(block.column(label))
    return {
        name: reason
        for name, kind in kinds.items()
        if not _matches(name, choices.keep)
        and (reason := contents.gives_away(name, block.column(name), kind, classes))
    }


def _check_fit(block: Block, schema: Schema, offered: Schema, derives: bool) -> None:
    feature_set = derived.feature_set(schema.names) if derives else ""
    try:
        schema.positions_in(replace(offered, feature_set=feature_set))
    except FlowsiftError as error:
        hint = ""
        if schema.exporter and not offered.exporter:
            hint = f". It takes flows from {schema.exporter}, and this is a plain table"
        raise type(error)(f"{block.origin.file}: {error}{hint}") from error


def _padding(block: Block, name: str) -> bool:
    """A column with no name and no values, as a separator at the end of each line leaves."""
    return name.startswith("Unnamed: ") and not to_classes(block.column(name)).values


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(fold(name) == p or fnmatchcase(fold(name), p) for p in map(fold, patterns))


def _no_column(block: Block, wanted: str, names: Sequence[str]) -> BadInput:
    close = get_close_matches(wanted, names, 3, 0.5)
    listed = ", ".join(f'"{name}"' for name in close or names[-5:])
    hint = "The nearest are" if close else "Its last columns are"
    return BadInput(f'{block.origin.file} has no column "{wanted}". {hint} {listed}')
