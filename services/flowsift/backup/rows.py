"""The store's tables to and from JSON Lines."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import datetime
from itertools import islice
from typing import Any
from zipfile import ZipFile

import orjson
from sqlalchemy import LargeBinary, Table, bindparam, func, select
from sqlalchemy.orm import Session

from flowsift.store import tables

_ROWS = 2_000
# Parents come before their children.
_TABLES = tables.Table.metadata.sorted_tables


def dump(db: Session, archive: ZipFile) -> None:
    for table in _TABLES:
        with archive.open(f"tables/{table.name}.jsonl", "w", force_zip64=True) as file:
            if table is tables.Heartbeat.__table__:
                continue
            query = select(table).order_by(*table.primary_key).execution_options(yield_per=_ROWS)
            for rows in db.execute(query).partitions():
                file.write(b"".join(orjson.dumps(tuple(row), _text) + b"\n" for row in rows))


def load(db: Session, archive: ZipFile) -> None:
    """Replaces every row."""
    for table in reversed(_TABLES):
        db.execute(table.delete())
    for table in _TABLES:
        _load_table(db, table, archive)
        key = table.autoincrement_column
        if key is not None and db.get_bind().dialect.name == "postgresql":
            sequence = func.pg_get_serial_sequence(table.name, key.name)
            db.execute(select(func.setval(sequence, func.max(key))))


def columns() -> dict[str, list[str]]:
    """What the values in each line are."""
    return {table.name: table.columns.keys() for table in _TABLES}


def _load_table(db: Session, table: Table, archive: ZipFile) -> None:
    names = table.columns.keys()
    parsers: dict[str, Callable[[str], Any]] = {
        column.name: b64decode if isinstance(column.type, LargeBinary) else datetime.fromisoformat
        for column in table.columns
        if isinstance(column.type, LargeBinary | tables.Utc)
    }
    # A row may point to a later one of its own table, so such links are made last.
    links: dict[str, list[dict[str, int]]] = {
        key.parent.name: [] for key in table.foreign_keys if key.column.table is table
    }
    with archive.open(f"tables/{table.name}.jsonl") as file:
        while rows := [
            dict(zip(names, orjson.loads(line), strict=True)) for line in islice(file, _ROWS)
        ]:
            for row in rows:
                row |= {
                    name: parse(row[name])
                    for name, parse in parsers.items()
                    if row[name] is not None
                }
                for name, later in links.items():
                    if row[name] is not None:
                        later.append({"row": row["id"], "target": row[name]})
                        row[name] = None
            db.execute(table.insert(), rows)
    for name, later in links.items():
        if later:
            link = table.update().where(table.c.id == bindparam("row"))
            db.execute(link.values({name: bindparam("target")}), later)


def _text(data: bytes) -> str:
    return b64encode(data).decode()
