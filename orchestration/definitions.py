"""What Dagster's own processes load. `COGSPAN_STUDY` and `COGSPAN_RESULTS` say which study, and where results go."""

import os
from pathlib import Path

import dagster as dg

from cogspan.errors import InputError
from cogspan.orchestration.build import build_definitions
from cogspan.study.load import load_study, study_file
from cogspan.study.settings import Study


@dg.definitions
def definitions() -> dg.Definitions:
    file = study_file(Path(os.environ.get("COGSPAN_STUDY", ".")))
    try:
        study = load_study(file)
    except InputError:
        # A slip in the study file must not take the sensor down, which reports it and notices its correction.
        study = Study.model_construct(cohorts={}, file=file)
    results = Path(os.environ.get("COGSPAN_RESULTS", file.parent / "results"))
    return build_definitions(study, results.resolve(), started=os.environ.get("COGSPAN_STARTED", ""))
