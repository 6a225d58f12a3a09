"""`warehouse.duckdb`: built aside from a snapshot, then swapped in whole."""

import glob
import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from importlib import resources
from pathlib import Path

import duckdb

from cogspan.fingerprint import fingerprint
from cogspan.store.folder import FORMAT_VERSION, Results
from cogspan.store.objects import Objects
from cogspan.store.references import voxel_files
from cogspan.store.snapshots import Snapshot
from cogspan.store.sql import identifier, literal
from cogspan.tables.core import FEATURES, SNAPSHOT
from cogspan.tables.registry import TABLES
from cogspan.tables.schema import Table

Connect = Callable[[Path], AbstractContextManager[duckdb.DuckDBPyConnection]]

# The oldest file format, so that DuckDB 1.x, which R users often have, opens the warehouse too.
CONNECTION_CONFIG = {"storage_compatibility_version": "v1.0.0"}
_SQL_TYPES = {"text": "VARCHAR", "integer": "BIGINT", "real": "DOUBLE", "boolean": "BOOLEAN"}


def connect_new(path: Path) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(path, config=dict(CONNECTION_CONFIG))


def swap_in(results: Results, snapshot: Snapshot, connect: Connect) -> None:
    """Make the warehouse, and the files beside it, those of the snapshot."""
    built_from = fingerprint([snapshot.model_dump_json(), str(results.folder), _view_definitions()])
    record = results.cache / "warehouse"
    # A log left by someone who wrote to the old file would make the new one unopenable.
    stray_log = results.warehouse.with_name(f"{results.warehouse.name}.wal")

    def stamp() -> str:
        status = results.warehouse.stat()
        return f"{built_from} {status.st_size} {status.st_mtime_ns}"

    _publish_files(results, snapshot)
    if results.warehouse.exists() and record.exists() and record.read_text() == stamp() and not stray_log.exists():
        return
    with results.replacing(results.warehouse) as scratch:
        try:
            with connect(scratch) as connection:
                fill(connection, results, snapshot, "TABLE")
                connection.execute("CHECKPOINT")  # Closing would hide a failure to write.
        except duckdb.Error as error:
            if "No space left" in str(error) or isinstance(error, duckdb.IOException):
                raise OSError(0, f"the warehouse could not be written ({error})", str(results.folder)) from None
            raise
        scratch.chmod(scratch.stat().st_mode & ~0o222)
        stray_log.unlink(missing_ok=True)
    results.write(record, stamp())


def fill(connection: duckdb.DuckDBPyConnection, results: Results, snapshot: Snapshot, storage: str) -> None:
    """Create a snapshot's tables, each as a `TABLE` or a `VIEW`, and the views over them."""
    objects = Objects(results)

    def files(names: Sequence[str]) -> str:
        paths = ", ".join(literal(glob.escape(str(objects.path(name)))) for name in names)
        return f"[{paths}], hive_partitioning = false"

    def create(kind: str, name: str, table: Table | None, stored: Sequence[str]) -> list[str]:
        # By name, so that an old snapshot keeps its own columns and tables beside those declared today.
        parts = [_typed_and_empty(table)] if table else []
        parts += [f"SELECT * FROM read_parquet({files(stored)}, union_by_name = true)"] if stored else []
        return [
            f"CREATE {kind} {identifier(name)} AS {' UNION ALL BY NAME '.join(parts)}",
            *_comments(kind, name, table),
        ]

    statements = []
    for name in TABLES | snapshot.tables:
        kind = "TABLE" if name == SNAPSHOT.name else storage
        statements += create(kind, name, TABLES.get(name), snapshot.tables.get(name, []))
    for name, stored in snapshot.features.items():
        statements += create("VIEW", f"features_{name}", FEATURES, stored)
    if maps := sorted(voxel_files(objects, snapshot.row_objects())):
        name_of_file = f"replace(substr(filename, {len(str(results.objects)) + 2}), '\\', '/')"
        values = f"SELECT {name_of_file} AS stored_file, voxel, value FROM read_parquet({files(maps)}, filename = true)"
    else:
        values = "SELECT NULL::VARCHAR AS stored_file, NULL::INTEGER AS voxel, NULL::FLOAT AS value WHERE false"
    statements += [f"CREATE VIEW stored_voxels AS {values}", *_view_definitions()]

    connection.execute("BEGIN")
    for statement in statements:
        connection.execute(statement)
    about = [snapshot.number, snapshot.created_at, FORMAT_VERSION, snapshot.settings["seed"], snapshot.is_redacted]
    about += [json.dumps(snapshot.settings), json.dumps(snapshot.versions)]
    connection.execute(f"INSERT INTO {SNAPSHOT.name} VALUES ({', '.join(literal(str(value)) for value in about)})")
    connection.execute("COMMIT")


def _typed_and_empty(table: Table) -> str:
    columns = (f"NULL::{_SQL_TYPES[column.type]} AS {identifier(column.name)}" for column in table.columns)
    return f"SELECT {', '.join(columns)} WHERE false"


def _comments(kind: str, name: str, table: Table | None) -> list[str]:
    if table is None:
        return []
    return [
        f"COMMENT ON {kind} {identifier(name)} IS {literal(table.description)}",
        *(f"COMMENT ON COLUMN {identifier(name)}.{identifier(c.name)} IS {literal(c.comment)}" for c in table.columns),
    ]


def _view_definitions() -> list[str]:
    views = sorted((resources.files("cogspan.sql") / "views").iterdir(), key=lambda view: view.name)
    return [view.read_text(encoding="utf-8") for view in views]


def _publish_files(results: Results, snapshot: Snapshot) -> None:
    wanted = {results.files / file: Objects(results).path(stored) for file, stored in snapshot.files.items()}
    results.keep_only(results.files, wanted)
    for file, stored in wanted.items():
        results.update(file, stored.read_bytes())
