"""Writing small cohorts to disk, and reading them back."""

from dataclasses import dataclass

import polars as pl
import pytest

from cogspan.cohorts.read import read_cohort
from cogspan.cohorts.settings import CohortSettings
from cogspan.errors import InputError
from cogspan.outcome import Outcome
from cogspan.tables.core import CHECKS, DATA_ISSUES, VISITS


@dataclass
class Read:
    outcome: Outcome

    @property
    def visits(self):
        return self.outcome.tables[VISITS]

    @property
    def issues(self):
        return self.outcome.tables[DATA_ISSUES]

    @property
    def features(self):
        return self.outcome.features

    @property
    def failed_checks(self):
        return dict(self.outcome.tables[CHECKS].filter(is_passed=False).select("check_name", "detail").rows())

    def rows(self, *columns):
        return self.visits.select(columns).rows()

    def listed(self, words, *columns):
        """The issues whose reason has these words."""
        found = self.issues.filter(pl.col("reason").str.contains(words, literal=True))
        return found.select(columns or ("participant_id", "variable", "value")).rows()


def write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            pl.DataFrame(content, strict=False).write_csv(path, separator="\t" if name.endswith(".tsv") else ",")


def read(folder, files, *tables, **cohort):
    """Write the files and read them. A table's path is `t.csv` and its participant `id`, unless it says otherwise."""
    write(folder, files)
    completed = []
    for table in tables:
        usual = {"path": "t.csv"} if "preset" in table else {"path": "t.csv", "participant": "id"}
        completed.append({key: value for key, value in (usual | table).items() if value is not ...})
    settings = CohortSettings.model_validate({"tables": completed, **cohort}, context={"folder": folder})
    return Read(read_cohort("c", settings, folder))


def refusal(folder, files, *tables, **cohort):
    with pytest.raises(InputError) as caught:
        read(folder, files, *tables, **cohort)
    return caught.value
