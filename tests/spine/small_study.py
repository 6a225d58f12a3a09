"""A small synthetic study that tests can edit: `home` trains a model, and `away` and `third` are scored by it."""

import json
from pathlib import Path

import numpy as np
import polars as pl

from cogspan.store.query import open_warehouse
from cogspan.tables.registry import TABLES
from tests.support import run_study

FEATURES = [f"f{number}" for number in range(4)]


def visits_of(cohort, people, visit=1):
    """Rows that depend on the person and visit alone, so a person can be drawn again."""
    rows = []
    for person in people:
        rng = np.random.default_rng([sum(cohort.encode()), person])
        age, gap, sex = rng.uniform(30, 80) + 2 * (visit - 1), rng.normal(0, 5), rng.choice(["F", "M"])
        rng = np.random.default_rng([sum(cohort.encode()), person, visit])
        measures = {name: 3 - 0.01 * (age + gap) + rng.normal(0, 0.04) for name in FEATURES}
        memory = 20 - 0.3 * gap + rng.normal()
        rows.append(
            {"id": f"{cohort}-x{person:03}", "wave": visit, "age": age, "sex": sex, "memory": memory, **measures}
        )
    return pl.DataFrame(rows).with_columns(pl.col(pl.Float64).round(4))


class SmallStudy:
    def __init__(self, folder: Path):
        self.folder, self.results = folder / "study", folder / "results"
        self.settings = {
            "effort": "quick",
            "refresh": {"settle_seconds": 1},
            "cohorts": {},
            "models": {"gap": {"kind": "brain", "features": ["mri"], "learner": "kernel", "folds": 3}},
            "analyses": {"link": {"kind": "correlation", "score": "gap", "measures": ["memory"], "permutations": 200}},
        }
        self.add_cohort("home", 70, reference=True)
        self.add_cohort("away", 40)
        self.add_cohort("third", 40)

    def add_cohort(self, name, people, **settings):
        table = {
            "path": f"{name}/*.csv",
            "participant": "id",
            "visit": "wave",
            "columns": {"age": "age", "sex": "sex", "memory": "memory"},
            "features": {"mri": r"f\d"},
        }
        self.deliver(name, "first", visits_of(name, range(people)))
        self.settings["cohorts"][name] = {"tables": [table], **settings}
        self.save()

    def file(self, cohort, delivery="first"):
        return self.folder / cohort / f"{delivery}.csv"

    def deliver(self, cohort, delivery, rows):
        self.file(cohort, delivery).parent.mkdir(parents=True, exist_ok=True)
        rows.write_csv(self.file(cohort, delivery))

    def edit(self, cohort, change, delivery="first"):
        self.deliver(cohort, delivery, change(pl.read_csv(self.file(cohort, delivery))))

    def save(self):
        (self.folder / "study.yaml").write_text(json.dumps(self.settings, indent=1))

    def run(self, results=None, **options):
        self.save()
        return run_study(self.folder, results or self.results, **options)


def computed(published):
    return {(work.stage, work.cohort) for work in published.journal.computed}


def assert_same_tables(first, second, leave_out=()):
    with open_warehouse(first.results) as one, open_warehouse(second.results) as other:
        for table in TABLES.keys() - {"snapshot", *leave_out}:
            query = f"FROM {table} ORDER BY ALL"
            assert one.execute(query).fetchall() == other.execute(query).fetchall(), table
