"""Work keyed by content: a method runs only if its inputs, its settings or its source are new."""

import inspect
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from cogspan.compute import SERIAL, Compute, one_thread
from cogspan.errors import InputError, Problem, Skipped
from cogspan.fingerprint import fingerprint
from cogspan.outcome import Outcome
from cogspan.state import state_from_bytes, state_to_bytes
from cogspan.store.checksums import Checksums
from cogspan.store.folder import Results
from cogspan.store.objects import Objects
from cogspan.store.source import method_fingerprint
from cogspan.store.stored import Stored, store_outcome


@dataclass(frozen=True)
class Method:
    """A function that returns an `Outcome`, by name: a cached result then costs no import."""

    module: str
    function: str
    version: int | None = None
    """Stands in for the source, for work too dear to repeat at every release."""

    def fingerprint(self) -> str:
        source = method_fingerprint(self.module) if self.version is None else self.version
        return fingerprint([self.module, self.function, source])

    def call(self, arguments: Sequence[Any], compute: Compute = SERIAL) -> Outcome | Skipped:
        function = getattr(import_module(self.module), self.function)
        options = {"compute": compute} if "compute" in inspect.signature(function).parameters else {}
        try:
            return function(*arguments, **options)
        except Skipped as skipped:
            return skipped


@dataclass(frozen=True)
class Deferred:
    """An argument that is known by something else, and loaded only if the work has to be done."""

    load: Callable[[], object]
    content: Callable[[], object]


Inputs = Mapping[str, object]
"""A method's arguments in order, each under the name by which a run reports that it changed."""


@dataclass(frozen=True)
class Finished:
    stored: Stored
    fingerprints: dict[str, str]
    was_computed: bool


@dataclass(frozen=True)
class _Job:
    inputs: Inputs
    fingerprints: dict[str, str]
    on_disk: dict[str, Path]
    """The inputs that are read from files, and one such file of each."""
    key: str


class Work:
    def __init__(self, results: Results, compute: Compute = SERIAL) -> None:
        self.results = results
        self.compute = compute
        self.objects = Objects(results)
        self.checksums = Checksums(results)

    def run(self, method: Method, inputs: Inputs, name: str, cohort: str) -> Finished:
        """The stored outcome of one call. `name` and `cohort` label its rows."""
        job = self._job(method, inputs, name, cohort)
        if cached := self._cached(job):
            return cached
        checkpoints = _Checkpoints(self.results, self.results.cache / "pieces" / job.key)
        import_module(method.module)  # First, since only libraries that are loaded can be limited.
        title, report = f"{name} in {cohort}", self.compute.progress or (lambda label, done, total: None)
        compute = replace(
            self.compute,
            checkpoints=checkpoints,
            progress=lambda label, done, total: report(f"{title}: {label}", done, total),
        )
        report(title, 0, 1)
        try:
            with one_thread():
                outcome = method.call(_arguments(inputs), compute)
        finally:
            report(title, 1, 1)
        finished = self._keep(job, outcome, name, cohort)
        shutil.rmtree(checkpoints.folder, ignore_errors=True)
        return finished

    def each(self, method: Method, many: Sequence[Inputs], name: str, cohort: str, label: str) -> list[Finished]:
        """Many small calls, such as one per image. Those not yet cached run in parallel."""
        jobs = [self._job(method, inputs, name, cohort) for inputs in many]
        finished = {job.key: cached for job in jobs if (cached := self._cached(job))}
        new = list({job.key: job for job in jobs if job.key not in finished}.values())
        # In batches, so that fast workers cannot fill the memory with outcomes that wait to be written.
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            quiet = replace(self.compute, progress=None)
            outcomes = quiet.map(Method.call, method, [_arguments(job.inputs) for job in batch], label)
            for done, (job, outcome) in enumerate(zip(batch, outcomes, strict=True), start + 1):
                finished[job.key] = self._keep(job, outcome, name, cohort)
                if self.compute.progress:
                    self.compute.progress(label, done, len(new))
        return [finished[job.key] for job in jobs]

    def _job(self, method: Method, inputs: Inputs, name: str, cohort: str) -> _Job:
        fingerprints = {"method": method.fingerprint()}
        on_disk: dict[str, Path] = {}
        for label, value in inputs.items():

            def checksum(path: Path, label: str = label) -> str:
                on_disk[label] = path
                return self.checksums(path)

            fingerprints[label] = fingerprint(value, checksum)
        return _Job(inputs, fingerprints, on_disk, fingerprint([name, cohort, fingerprints]))

    def _record(self, job: _Job) -> Path:
        return self.results.cache / "work" / f"{job.key}.json"

    def _cached(self, job: _Job) -> Finished | None:
        if not self._record(job).exists():
            return None
        stored = Stored.model_validate_json(self._record(job).read_bytes())
        is_whole = all(self.objects.path(name).exists() for name in stored.objects())
        return Finished(stored, job.fingerprints, was_computed=False) if is_whole else None

    def _keep(self, job: _Job, outcome: Outcome | Skipped, name: str, cohort: str) -> Finished:
        for label, path in job.on_disk.items():
            if fingerprint(job.inputs[label], self.checksums) != job.fingerprints[label]:
                raise InputError(
                    Problem(cohort, "a file changed while it was being read", "run again", example=str(path))
                )
        if isinstance(outcome, Skipped):
            stored = Stored(skipped=str(outcome))
        else:
            stored = store_outcome(self.objects, outcome, name, cohort)
        self.results.write(self._record(job), stored.model_dump_json())
        return Finished(stored, job.fingerprints, was_computed=True)


_BATCH = 128


def _arguments(inputs: Inputs) -> list[object]:
    return [value.load() if isinstance(value, Deferred) else value for value in inputs.values()]


@dataclass
class _Checkpoints:
    """A method is a pure function, so after an interruption it asks for the same batches in the same order."""

    results: Results
    folder: Path
    batches: int = 0

    def begin(self, label: str) -> str:
        self.batches += 1
        return fingerprint([self.batches, label])

    def has(self, batch: str, index: int) -> bool:
        return (self.folder / f"{batch}-{index}").exists()

    def load(self, batch: str, index: int) -> Any:
        return state_from_bytes((self.folder / f"{batch}-{index}").read_bytes())["result"]

    def save(self, batch: str, index: int, result: Any) -> None:
        self.results.write(self.folder / f"{batch}-{index}", state_to_bytes({"result": result}))
