"""Finds, in sensors' logs, the flows that a team already knows something about."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flowsift.alerts.columns import Columns, Mask, seconds_of
from flowsift.alerts.community import community_ids
from flowsift.flows.batch import FlowBatch
from flowsift.flows.errors import BadInput
from flowsift.flows.schema import fold
from flowsift.readers import cells, roles
from flowsift.readers.block import Block
from flowsift.readers.source import read_blocks
from flowsift.store.endpoints import address_key, address_range

MAX_BYTES = 64 * 2**20
MOST_REVIEWS = 5
_NOBODY, _DISPUTED = -1, -2
_HEADINGS = {
    "community_id": "(network )?community id",
    "address": "address|ip|ip address|host|cidr|network",
    "since": "from|since|start( time)?",
    "until": "to|until|end( time)?",
}


@dataclass(frozen=True)
class Fact:
    """One line of what is known. With no label, it asks for a review."""

    line: int
    label: str | None = None
    id: str | None = None
    community_id: str | None = None
    address: str | None = None
    source: str | None = None
    destination: str | None = None
    since: float = -math.inf
    until: float = math.inf

    def narrows(self, columns: Columns) -> Mask:
        """The flows within its addresses and times."""
        meets = np.ones(len(columns.flows), np.bool_)
        if self.address:
            meets &= columns.within("source", self.address) | columns.within(
                "destination", self.address
            )
        for role, addresses in (("source", self.source), ("destination", self.destination)):
            meets &= columns.within(role, addresses) if addresses else True
        if (self.since, self.until) != (-math.inf, math.inf) and meets.any():
            if np.isnan(columns.seconds).all():
                raise BadInput(f"line {self.line} has times, but the log has none in ISO 8601")
            meets &= (columns.seconds >= self.since) & (columns.seconds <= self.until)
        return meets


@dataclass(frozen=True, eq=False)
class Matches:
    """`facts` says which fact each of `flows` belongs to. `counts` is by fact, before any cap."""

    flows: FlowBatch
    facts: NDArray[np.intp]
    counts: NDArray[np.intp]
    disputed: int


def read_facts(path: str) -> list[Fact]:
    blocks = [block for block in read_blocks(path, lambda _: True, MAX_BYTES) if block is not None]
    if not any(blocks):
        raise BadInput(f"{path} has no lines below its header")
    table = Block.concat(blocks)
    if table.rejected:
        raise BadInput(str(table.rejected[0]))
    named = roles.context_roles(table.columns)
    names = {role: name for role, name in named.items() if role in ("id", "source", "destination")}
    for field, pattern in _HEADINGS.items():
        for name in table.columns:
            if re.fullmatch(pattern, roles.words(name)):
                names[field] = name
    if label := roles.likeliest_label(table.columns):
        names["label"] = label
    # A misspelt `form` must not widen a day's range to all time.
    if unknown := [n for n in table.columns if n not in names.values() and not _is_remark(n)]:
        raise BadInput(
            f'{path} has the column "{unknown[0]}". Use uid, flow_id, community_id, address, '
            "source, destination, from, to, label and note"
        )
    texts = [cells.to_category(table.column(name)).tolist() for name in names.values()]
    return [
        _fact(f"{path} line {line}", line, {k: v for k, v in zip(names, row, strict=True) if v})
        for line, *row in zip(table.lines.tolist(), *texts, strict=True)
    ]


def match(facts: Sequence[Fact], batches: Iterable[FlowBatch], most: int) -> Matches | None:
    """Keeps at most `most` flows for each fact: the same ones whenever it is run."""
    caps = np.array([most if fact.label else min(most, MOST_REVIEWS) for fact in facts])
    counts, disputed, kept, owners = np.zeros(len(facts), np.intp), 0, None, np.empty(0, np.intp)
    finder = _Finder(facts)
    for flows in batches:
        found = finder.owners(flows, counts)
        disputed += int(np.count_nonzero(found == _DISPUTED))
        kept = FlowBatch.concat([*filter(None, [kept]), flows.take(found >= 0)])
        owners = np.append(owners, found[found >= 0])
        order = np.lexsort((kept.fingerprints(), owners))
        ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
        rows = np.sort(order[ranks < caps[owners[order]]])
        kept, owners = kept.take(rows), owners[rows]
    return None if kept is None else Matches(kept, owners, counts, disputed)


class _Finder:
    """A fact that names one flow overrules those that name a range."""

    def __init__(self, facts: Sequence[Fact]) -> None:
        self._facts = facts
        self._labels = np.unique([fold(f.label or "") for f in facts], return_inverse=True)[1]
        self._by_name: defaultdict[str | None, list[int]] = defaultdict(list)
        for at, fact in enumerate(facts):
            self._by_name[fact.id or fact.community_id].append(at)
        self._ranges = self._by_name.pop(None, [])
        self._hashed = any(fact.community_id and not fact.id for fact in facts)

    def owners(self, flows: FlowBatch, counts: NDArray[np.intp]) -> NDArray[np.intp]:
        """For each flow, its fact, or that it has none, or that its facts disagree."""
        columns = Columns(flows)
        by_range, by_name = np.full(len(flows), _NOBODY), np.full(len(flows), _NOBODY)
        for at in self._ranges:
            self._claim(by_range, np.flatnonzero(self._facts[at].narrows(columns)), at, counts)
        names = [flows.ids.tolist()] if flows.ids else []
        for column in names + ([community_ids(columns)] if self._hashed else []):
            for row, name in enumerate(column):
                for at in self._by_name.get(name, ()):
                    if self._facts[at].narrows(Columns(flows.take(slice(row, row + 1))))[0]:
                        self._claim(by_name, np.array([row]), at, counts)
        return np.where(by_name == _NOBODY, by_range, by_name)

    def _claim(
        self, owners: NDArray[np.intp], rows: NDArray[np.intp], at: int, counts: NDArray[np.intp]
    ) -> None:
        counts[at] += len(rows)
        earlier = owners[rows]
        agree = (earlier >= 0) & (self._labels[np.maximum(earlier, 0)] == self._labels[at])
        owners[rows] = np.select([earlier == _NOBODY, agree], [at, earlier], _DISPUTED)


def _is_remark(name: str) -> bool:
    return bool(re.fullmatch(r"(note|comment|ticket|reason)s?|unnamed \d+", roles.words(name)))


def _fact(where: str, line: int, texts: dict[str, str]) -> Fact:
    addresses = [texts[key] for key in ("address", "source", "destination") if key in texts]
    if not (addresses or "id" in texts or "community_id" in texts):
        raise BadInput(
            f"{where} needs a uid, flow_id, community_id, address, source or destination"
        )
    for text in addresses:
        address_range(text)
        if "/" not in text and not address_key(text).startswith((b"4", b"6")):
            raise BadInput(f'{where}: "{text}" is no address or CIDR range')
    times = {}
    for key in texts.keys() & {"since", "until"}:
        text = texts.pop(key)
        times[key] = seconds_of(text)
        if math.isnan(times[key]):
            raise BadInput(f'{where}: write "{text}" as 2027-01-31T14:00Z, or in Unix seconds')
        # A bare day ends at its midnight, not at its start.
        if key == "until" and re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            times[key] += 86_400 - 1e-6
    return Fact(line, **texts, **times)  # type: ignore[arg-type]
