import io
from zipfile import ZipFile

from sqlalchemy import select

from flowsift.backup import rows
from flowsift.store import classes, imports, models, tables
from flowsift.store.database import Store


def every_row(store):
    with store.read() as db:
        return {
            table.name: db.execute(select(table).order_by(*table.primary_key)).all()
            for table in tables.Table.metadata.sorted_tables
        }


def test_rows_come_back_equal_on_either_database(store, traffic, tmp_path):
    source, (flows, names) = Store(f"sqlite:///{tmp_path / 'source.db'}"), traffic
    source.migrate()
    models.ensure(source, "edge", flows.schema, "default", "ops")
    imports.import_flows(
        source, "edge", flows.take(slice(2_500)), names.take(slice(2_500)), False, "ops"
    )
    with source.write() as db:
        first, *_, last = sorted(classes.every(db, models.get(db, "edge")), key=lambda row: row.id)
        first.merged_into = last.id
    with ZipFile(io.BytesIO(), "w") as archive:
        with source.read() as db:
            rows.dump(db, archive)
        with store.write() as db:
            rows.load(db, archive)
    assert every_row(store) == every_row(source)
    assert models.ensure(store, "next", flows.schema, "default", "ops")[0].id == 2
