"""The small lists that come with images: ids, label names and weights."""

import csv
import re
from pathlib import Path

from cogspan.errors import InputError, Problem

MOST_BYTES = 2**27


def cells_of(path: Path, name: str) -> list[list[str]]:
    """The cells of each line, without empty lines, `#` comments and empty columns. `name` is for messages."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(
                Problem(name, f"the file is over the limit of {MOST_BYTES >> 20} MB", "give only the list")
            )
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        # A comment needs its space, or a row that starts with #DIV/0! would vanish.
        lines = [line for line in lines if line.strip() and not line.startswith("# ")]
        # The last line is data, whatever stands above the header.
        separator = next((mark for mark in "\t;," if lines and mark in lines[-1]), " ")
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
    except OSError as error:
        raise InputError(Problem(name, "the file cannot be opened", "give its path from the study file")) from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(Problem(name, "the file is not UTF-8 text", "save it as CSV UTF-8")) from error
    filled = sorted({place for row in rows for place, cell in enumerate(row) if cell})
    return [[row[place] for place in filled if place < len(row)] for row in rows if any(row)]


def headed(header: list[str], names: str) -> int | None:
    """The first column whose heading the regular expression matches, in any letter case."""
    return next((place for place, cell in enumerate(header) if re.fullmatch(names, cell, re.IGNORECASE)), None)
