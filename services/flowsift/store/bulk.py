"""Inserts whole columns. SQLAlchemy's own work on each row would cost more than the database's."""

from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Any

from sqlalchemy.orm import Session

from flowsift.store.tables import Table


def insert_columns(
    db: Session, table: type[Table], columns: Mapping[str, Iterable[Any]], **same: Any
) -> None:
    """`same` gives every row one value. No column's default is applied."""
    connection = db.connection()
    values: list[Iterable[Any]] = []
    dialect, names = connection.dialect, [*columns, *same]
    for name in names:
        convert = table.__table__.c[name].type.dialect_impl(dialect).bind_processor(dialect)
        if name in same:
            values.append(repeat(convert(same[name]) if convert else same[name]))
        else:
            values.append(map(convert, columns[name]) if convert else columns[name])
    quoted = ", ".join(map(dialect.identifier_preparer.quote, names))
    marks = ", ".join(["?" if dialect.paramstyle == "qmark" else "%s"] * len(names))
    if rows := list(zip(*values, strict=False)):
        statement = f"INSERT INTO {table.__tablename__} ({quoted}) VALUES ({marks})"
        connection.exec_driver_sql(statement, rows)
