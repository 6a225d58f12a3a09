"""How often slope moderation is found where there is none: `python -m tests.reserve.simulations [RUNS] [CASE]`."""

import sys

import numpy as np
import polars as pl

from cogspan.reserve import moderation
from cogspan.reserve.settings import ModerationSettings
from cogspan.reserve.tables import MODERATION_TESTS
from tests.reserve.synthetic import followed
from tests.support import sample_of

# The people, and the moderator.
CASES = {
    "random slope": ({}, "marker"),
    "random slope, 1,640 people": ({"people": 1640, "visits": 3}, "marker"),
    "no random slope": ({"slope_sd": 0}, "marker"),
    "slopes tied to levels": ({"slope_sd": 0, "fan": 0.15}, "marker"),
    "two visits": ({"visits": 2}, "marker"),
    "the outcome's own baseline": ({}, "executive"),
    "atrophy costs some more": ({"sensitivity_sd": 0.5, "slope_sd": 0.05, "visits": 6}, "marker"),
}


def null_p_values(case, runs, people=300, covariates=("age", "sex", "education", "amnart")):
    """A row per run: the likelihood-ratio and the robust p-value of step 4."""
    options, moderator = CASES[case]
    settings = ModerationSettings(
        outcome="executive", brain="volume", head_size="icv", moderators=[moderator], covariates=list(covariates)
    )
    tests = (
        moderation.run(sample_of(followed(**{"people": people, "seed": seed, **options})), settings)
        for seed in range(runs)
    )
    return pl.concat(test.tables[MODERATION_TESTS].filter(step=4).select("p", "p_robust") for test in tests).to_numpy()


if __name__ == "__main__":
    for case in sys.argv[2:] or CASES:
        print(case, np.mean(null_p_values(case, int(sys.argv[1]) if sys.argv[1:] else 1000) < 0.05, axis=0))
