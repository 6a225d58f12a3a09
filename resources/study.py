"""The study file."""

import dagster as dg

from cogspan.study.load import load_study
from cogspan.study.settings import Study


class StudyResource(dg.ConfigurableResource):
    """Where the study file is. It is read anew for each run and each look of the sensor."""

    path: str

    def load(self) -> Study:
        return load_study(self.path)
