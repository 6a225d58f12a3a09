"""How every benchmark times a call and reports a comparison."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

SCALES = (0.1, 1.0, 10.0)


@dataclass(frozen=True)
class Timing:
    answer: Any
    seconds: float
    cpu_seconds: float


def timed(call: Callable[[], Any], *, repeats: int = 1, threads: int = 1) -> Timing:
    """The fastest of some calls. Peers and cogspan get the same number of threads."""
    timings = []
    with threadpool_limits(threads):
        for _ in range(repeats):
            wall, cpu = time.perf_counter(), time.process_time()
            answer = call()
            timings.append(Timing(answer, time.perf_counter() - wall, time.process_time() - cpu))
    return min(timings, key=lambda timing: timing.seconds)


@dataclass(frozen=True)
class Row:
    """One line of results. `quality` says how the answers were checked, with the figures."""

    work: str
    size: str
    seconds: float
    quality: str
    peer: str | None = None
    peer_seconds: float | None = None
    target: float | None = None
    """The least ratio of the peer's time to ours that the project aims for."""
