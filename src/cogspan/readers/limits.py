"""How large an input may be. Each limit is well above a biobank's needs, and is checked before the costly work."""

from cogspan.errors import InputError, Problem

GB = 1 << 30

FILE_BYTES = 64 * GB
COLUMNS = 100_000
LINE_BYTES = 16 << 20
CELLS = 2_000_000_000
"""Rows times the columns that are used."""
WORKBOOK_BYTES = 2 * GB
"""Unpacked."""
WORKBOOK_CELLS = 100_000_000
SIDE_FILE_BYTES = 16 << 20
"""A BIDS sidecar or a FreeSurfer `.stats` file."""
FREE_UNPACKED_BYTES = GB // 4
PACKING_RATIO = 100
"""Past `FREE_UNPACKED_BYTES`, a `.gz` file may unpack to this many times its size."""


def hold_to(limit: int, amount: int, what: str, file: str) -> None:
    if amount > limit:
        fix = "check that this is the right file, and export fewer columns or split its rows over several files"
        raise InputError(Problem(file, f"it has more than {limit:,} {what}, the most that cogspan reads", fix))
