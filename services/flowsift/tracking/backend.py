"""The embedded MLflow's tables: in their own SQLite file, or in a schema beside the store's."""

from pathlib import Path

from sqlalchemy import create_engine
from sqlalchemy.schema import CreateSchema

from flowsift.store.database import Store

SCHEMA = "mlflow"


def prepared_database(store: Store, folder: Path) -> str:
    """Its URL, once the tables fit the installed MLflow."""
    with store.lock("preparing MLflow's tables", wait=600):
        if not store.is_sqlite:
            with store.write() as db:
                if not db.connection().dialect.has_schema(db.connection(), SCHEMA):
                    db.execute(CreateSchema(SCHEMA))
            address = store.engine.url.update_query_dict({"options": f"-csearch_path={SCHEMA}"})
            return _migrated(address.render_as_string(hide_password=False))
        file, draft = folder / "mlflow.db", folder / "draft.db"
        if not file.exists():
            # On SQLite its migrations are no transaction: a start cut short must leave no trace.
            for leftover in folder.glob(f"{draft.name}*"):
                leftover.unlink()
            _migrated(f"sqlite:///{draft}")
            draft.replace(file)
        return _migrated(f"sqlite:///{file}")


def _migrated(url: str) -> str:
    # What `mlflow db upgrade` calls. Nobody else looks after this database.
    from mlflow.store.db import utils

    engine = create_engine(url)
    try:
        if not utils._all_tables_exist(engine):
            utils._initialize_tables(engine)
        elif utils._get_schema_version(engine) != utils._get_latest_schema_revision():
            utils._upgrade_db(engine)
    finally:
        engine.dispose()
    return url
