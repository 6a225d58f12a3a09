"""What the Dagster UI shows about an asset: columns and counts, and never a participant's value."""

from collections import Counter
from collections.abc import Sequence

import dagster as dg

from cogspan.pipeline.run import Computed
from cogspan.store.pointers import Unit
from cogspan.tables.schema import Table


def column_schema(table: Table) -> dict[str, dg.TableSchema | str]:
    columns = [dg.TableColumn(column.name, column.type, column.comment) for column in table.columns]
    return {"dagster/column_schema": dg.TableSchema(columns), "dagster/table_name": table.name}


def counts(table: Table, units: Sequence[Unit], computed: Sequence[Computed]) -> dict[str, int | str]:
    rows = sum((Counter(unit.stored.row_counts) for unit in units), Counter[str]())
    return {
        "dagster/row_count": rows[table.name],
        **{f"rows in {name}": count for name, count in sorted(rows.items()) if name != table.name},
        **Counter(unit.status for unit in units),
        "computed": "; ".join(f"{work.name}: {work.why}" for work in computed) or "nothing",
    }
