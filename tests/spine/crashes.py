"""Kills real runs at random moments. `python -m tests.spine.crashes 50` does it more often than the tests do."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.spine.small_study import SmallStudy, assert_same_tables, visits_of
from tests.support import COMMAND, Published, cogspan

_COUNTS = """
    SELECT (SELECT count(*) FROM visits), (SELECT count(*) FROM age_gaps), (SELECT count(*) FROM features_mri),
        (SELECT sum(n) FROM correlations), (SELECT count(*) FROM analysis_status WHERE status <> 'done')"""


def kill_runs(study, kills, seed=0):
    """After each kill the warehouse must be whole. Returns how many kills left the old one, and how many the new."""
    arguments, rng, outcomes = ["run", study.folder, "--results", study.results], np.random.default_rng(seed), [0, 0]
    started = time.monotonic()
    assert cogspan(*arguments).returncode == 0
    duration, published = time.monotonic() - started, Published(study.results)
    for kill in range(kills):
        before = published.query(_COUNTS).row(0)[0]
        study.deliver("away", f"more{kill}", visits_of("away", [100 + kill]))
        process = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL)
        time.sleep(rng.uniform(0.2, 1) * duration)  # The first fifth is imports.
        process.kill()
        process.wait()
        visits, *others = published.query(_COUNTS).row(0)
        assert visits in (before, 151 + kill) and others == [visits, visits, visits, 0]
        outcomes[visits != before] += 1
    assert cogspan(*arguments).returncode == 0
    assert_same_tables(published, study.run(study.results.with_name("scratch")))
    assert not (study.results / "store" / "unfinished").exists() or not any(
        (study.results / "store/unfinished").iterdir()
    )
    return outcomes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        old, new = kill_runs(SmallStudy(Path(folder)), int(sys.argv[1]))
    print(f"Every kill left a whole warehouse: {old} the old one, {new} the new one.")
