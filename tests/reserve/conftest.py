import polars as pl
import pytest

from tests.reserve.synthetic import clinic, followed
from tests.support import run_study

_STUDY = """
effort: quick
cohorts:
{cohorts}
analyses:
  cr:
    kind: reserve
    memory: memory
    brain: [volume, lesions]
    demographics: [sex]
    proxies: {{full: full, own: [mmse, sex, gds]}}
    clinical: {{amnart: reading}}
    trials: 1
    tuning_folds: 3
    fit_on: [a, b]
  protection:
    kind: moderation
    outcome: executive
    brain: volume
    head_size: icv
    moderators: [cr.full, education]
    covariates: [sex, education, reading, age]
    cohorts: [c, d, e]
    pool: true
"""


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Gavett's design on synthetic cohorts: build on two, and validate on three others pooled."""
    folder, cohorts = tmp_path_factory.mktemp("gavett"), []
    for seed, name in enumerate("abcde"):
        rows = clinic(120, seed, name).with_columns(visit_id=pl.lit("1"))
        if name in "cde":
            visits = followed(120, seed + 10, cohort=name).select(
                "participant_id", "visit_id", "time", "icv", "volume", "executive"
            )
            rows = rows.drop("visit_id", "memory", "volume", "lesions").join(visits, on="participant_id")
            rows = rows.with_columns(pl.col("age") + pl.col("time"))
        rows = rows.drop("cohort", "true_reserve").rename({"amnart": "reading"})
        rows.write_csv(folder / f"{name}.csv")
        columns = ", ".join(f"{column}: {column}" for column in rows.drop("participant_id", "visit_id").columns)
        table = f"{{path: {name}.csv, participant: participant_id, visit: visit_id, columns: {{{columns}}}}}"
        cohorts.append(f"  {name}: {{tables: [{table}]}}")
    (folder / "study.yaml").write_text(_STUDY.format(cohorts="\n".join(cohorts)))
    return folder


@pytest.fixture(scope="session")
def published(study):
    return run_study(study, study / "results")
