"""The warehouse tables that this subject fills."""

from cogspan.tables.schema import Table

TABLES: tuple[Table, ...] = ()
