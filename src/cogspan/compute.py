"""Where independent pieces of work run: in this thread, on local cores, or on a Dask cluster."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[str, int, int], None]
"""Called with a label, the pieces finished and the pieces in all."""


def local_cores() -> int:
    """The cores that this process may use, which under SLURM or in a container are fewer than the machine's."""
    from joblib import cpu_count

    return cpu_count()


def occasional_progress(say: Callable[[str], object], seconds: float = 15) -> Progress:
    """Progress for a log, which has no use for every step."""
    last = time.monotonic()

    def progress(label: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > seconds and done < total:
            last = time.monotonic()
            say(f"{label}: {done:,} of {total:,}" if total > 1 else label)

    return progress


class Checkpoints(Protocol):
    """Finished pieces of one unit of work, kept until the whole unit is."""

    def begin(self, label: str) -> str: ...
    def has(self, batch: str, index: int) -> bool: ...
    def load(self, batch: str, index: int) -> Any: ...
    def save(self, batch: str, index: int, result: Any) -> None: ...


def one_thread() -> Any:
    """Limits the numerical libraries to one thread, until its `with` block ends. Their last digits depend on it."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController()


def _on_one_thread(function: Callable[[Shared, Item], Result], shared: Shared, item: Item) -> Result:
    """Run a piece in another process. The limit is left on, since other pieces may be running there."""
    one_thread()
    return function(shared, item)


@dataclass(frozen=True)
class Compute:
    """Runs pieces in parallel, each on one thread, so that results do not depend on the number of workers."""

    workers: int = 1
    client: Any = None
    """A `distributed.Client`, which then takes the place of the local workers."""
    progress: Progress | None = None
    checkpoints: Checkpoints | None = None

    def map(
        self,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
        label: str,
        *,
        holds_gil: bool = False,
        resumable: bool = False,
    ) -> Iterator[Result]:
        """Yield `function(shared, item)` for each item, in order.

        `function` is a module-level function that changes neither argument. Local workers are threads, unless
        `holds_gil` asks for processes, which take a second or two to start. The results of `resumable` pieces are
        plain data (see `cogspan.state`) and survive an interrupted run.
        """
        saved = self.checkpoints if resumable else None
        batch = saved.begin(label) if saved else ""
        finished = {index for index in range(len(items)) if saved and saved.has(batch, index)}
        pending = [item for index, item in enumerate(items) if index not in finished]
        results = self._start(function, shared, pending, holds_gil)
        if self.progress:
            self.progress(label, 0, len(items))
        for index in range(len(items)):
            result = saved.load(batch, index) if saved and index in finished else next(results)
            if saved and index not in finished:
                saved.save(batch, index, result)
            if self.progress:
                self.progress(label, index + 1, len(items))
            if index == len(items) - 1:
                deque(results, maxlen=0)  # Lets joblib close before a caller that stops at the last result.
            yield result

    def _start(
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item], holds_gil: bool
    ) -> Iterator[Result]:
        if self.client is not None and items:
            yield from self._on_cluster(function, shared, items)
        elif self.workers == 1 or len(items) <= 1:
            with one_thread():
                yield from (function(shared, item) for item in items)
        else:
            from joblib import Parallel, delayed

            parallel = Parallel(self.workers, backend="loky" if holds_gil else "threading", return_as="generator")
            with one_thread():
                if holds_gil:
                    yield from parallel(delayed(_on_one_thread)(function, shared, item) for item in items)
                else:
                    yield from parallel(delayed(function)(shared, item) for item in items)

    def _on_cluster(
        self, function: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
    ) -> Iterator[Result]:
        (sent,) = self.client.scatter([shared], hash=False)
        # A bounded window keeps finished results from piling up on the workers.
        window = 4 * max(1, sum(self.client.nthreads().values()))
        running: deque[Any] = deque()
        for item in items:
            running.append(self.client.submit(_on_one_thread, function, sent, item, pure=False))
            if len(running) >= window:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


SERIAL = Compute()
