"""Times cogspan beside its peers, and prints Markdown. Run it on a quiet machine.

uv run python -m benchmarks                     everything
uv run python -m benchmarks voxels.peers        one part
uv run python -m benchmarks pipeline.scaling:1  one part at one multiple of the papers' sizes
"""

import os
import resource
import subprocess
import sys
from importlib import import_module

from benchmarks.measure import SCALES, Row

SUBJECTS = ("readers", "learners", "ages", "voxels", "statistics", "reserve", "lifestyle", "agers", "pipeline")
_ONE_PART = "--in-this-process"


def all_parts() -> list[str]:
    peers = [f"{subject}.peers" for subject in SUBJECTS if hasattr(import_module(f"benchmarks.{subject}"), "peers")]
    sized = [*(f"{subject}.scaling" for subject in SUBJECTS), "voxels.end_to_end"]
    return [*peers, *(f"{p}:{scale:g}" for p in sized for scale in SCALES), "pipeline.refreshes", "pipeline.biobank"]


def _line(row: Row) -> str:
    comparison = ["", "", ""]
    if row.peer_seconds is not None:
        ratio = row.peer_seconds / row.seconds
        verdict = "" if row.target is None else f" (target {row.target:g}×{', missed' * (ratio < row.target)})"
        comparison = [str(row.peer), f"{row.peer_seconds:.3g}", f"{ratio:.3g}×{verdict}"]
    return f"| {' | '.join([row.work, row.size, f'{row.seconds:.3g}', *comparison, row.quality])} |"


def run_part(part: str) -> None:
    name, _, scale = part.partition(":")
    subject, function = name.split(".")
    print(f"\n### {part}\n\n| Work | Size | Seconds | Peer | Its seconds | Ratio | Answer |\n|{'---|' * 7}", flush=True)
    for row in getattr(import_module(f"benchmarks.{subject}"), function)(*([float(scale)] if scale else [])):
        print(_line(row), flush=True)
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    gigabytes = peak / 1e9 if sys.platform == "darwin" else peak * 1024 / 1e9
    print(f"\nPeak memory of the largest process, peers included: {gigabytes:.2f} GB")


if __name__ == "__main__":
    if sys.argv[1:2] == [_ONE_PART]:
        run_part(sys.argv[2])
    else:
        # A process per part gives each its own peak memory. Threads are set as the command line sets them.
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-m", "benchmarks", _ONE_PART]
        failures = [subprocess.call([*command, part], env=environment) for part in sys.argv[1:] or all_parts()]
        sys.exit(any(failures))
