"""Inserts whole columns. SQLAlchemy's own work on each row would cost more than the database's."""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy.orm import Session

from flowsift.store.tables import Table


def insert_columns(
    db: Session, table: type[Table], columns: Mapping[str, Iterable[Any]], **same: Any
) -> None:
    """`same` gives every row one value. No column's default is applied."""
    connection = db.connection()
    dialect, names = connection.dialect, [*columns, *same]

    def bound(name: str, values: Iterable[Any]) -> Iterable[Any]:
        convert = table.__table__.c[name].type.dialect_impl(dialect).bind_processor(dialect)
        return map(convert, values) if convert else values

    shared = tuple(value for name in same for value in bound(name, [same[name]]))
    own = zip(*(bound(name, values) for name, values in columns.items()), strict=True)
    quoted = ", ".join(map(dialect.identifier_preparer.quote, names))
    marks = ", ".join(["?" if dialect.paramstyle == "qmark" else "%s"] * len(names))
    if rows := [row + shared for row in own]:
        statement = f"INSERT INTO {table.__tablename__} ({quoted}) VALUES ({marks})"
        connection.exec_driver_sql(statement, rows)
