"""Every table of the warehouse, by subject and by name."""

from cogspan.agers.tables import TABLES as AGERS
from cogspan.ages.tables import TABLES as AGES
from cogspan.lifestyle.tables import TABLES as LIFESTYLE
from cogspan.reserve.tables import TABLES as RESERVE
from cogspan.statistics.tables import TABLES as STATISTICS
from cogspan.tables.core import TABLES as CORE
from cogspan.tables.schema import Table
from cogspan.voxels.tables import TABLES as VOXELS

SUBJECTS: dict[str, tuple[Table, ...]] = {
    "Visits and status": CORE,
    "Age models": AGES,
    "Grey-matter maps": VOXELS,
    "Reserve and moderation": RESERVE,
    "Lifestyle": LIFESTYLE,
    "Agers": AGERS,
    "Statistics": STATISTICS,
}

TABLES: dict[str, Table] = {table.name: table for tables in SUBJECTS.values() for table in tables}
