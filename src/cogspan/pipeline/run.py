"""One run of the pipeline: it brings stages up to date, and keeps one failure from spreading."""

import os
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cogspan.compute import SERIAL, Compute
from cogspan.errors import InputError, Problem, Skipped
from cogspan.fingerprint import fingerprint
from cogspan.pipeline.stage import Stage, Upstream
from cogspan.store.folder import Results
from cogspan.store.pointers import Pointer, Unit, address, load_pointers
from cogspan.store.snapshots import latest_snapshot
from cogspan.store.source import package_fingerprint
from cogspan.store.withdrawal import apply_withdrawals, unconfirmed_returns
from cogspan.store.work import Inputs, Method, Work
from cogspan.study.settings import Study


class Blocked(Exception):
    """Something that this work needs has failed. The message says what."""


@dataclass(frozen=True)
class Computed:
    stage: str
    name: str
    cohort: str
    why: str


@dataclass
class Journal:
    """What a run did, for whoever started it."""

    computed: list[Computed] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Whole messages, which may quote a participant's value. They go to the terminal, and are never stored."""
    seconds: dict[str, float] = field(default_factory=dict)
    """By stage."""


class Run:
    """Make it while holding the lock of `results`."""

    def __init__(self, study: Study, results: Results, compute: Compute = SERIAL, journal: Journal | None = None):
        latest_snapshot(results)  # Refuses a newer release's results before anything is written.
        self.study = study
        self.results = results
        self.journal = journal or Journal()
        self.work = Work(results, compute)
        self.objects = self.work.objects
        apply_withdrawals(study, results)
        self.unconfirmed_returns = unconfirmed_returns(study, results)
        self.previous: Pointer | None = None
        """What the stage in hand last produced for the cohort in hand."""
        self._stage = ""

    def made_with(self, stage: Stage, cohort: str | None) -> dict[str, str]:
        """Fingerprints of what a stage reads from outside the store."""
        settings = stage.settings_for(self.study, cohort)
        id_spaces = [self.study.id_space(name) for name in sorted(stage.cohorts_read(self.study, cohort))]
        return {
            "settings": fingerprint([settings, id_spaces], self.work.checksums),
            "files": fingerprint(self.by_relative_path(stage.files_for(self.study, cohort)), self.work.checksums),
            "software": package_fingerprint(),
        }

    def by_relative_path(self, files: Sequence[Path]) -> dict[str, Path]:
        return {Path(os.path.relpath(file, self.study.folder)).as_posix(): file for file in sorted(files)}

    def materialise(self, stage: Stage, cohort: str | None, available: Upstream) -> Pointer:
        """Bring one stage up to date for one cohort, from the pointers of the stages before it."""
        wanted = stage.upstream_addresses(self.study, cohort)
        if not all(name in available and self._is_usable(available[name], wanted[name]) for name in wanted):
            return Pointer(stage=stage.name, cohort=cohort)  # Made from nothing, and so never published.
        upstream = {name: available[name] for name in wanted}
        pointer = Pointer(
            stage=stage.name,
            cohort=cohort,
            upstream={name: earlier.key for name, earlier in upstream.items()},
            made_with=self.made_with(stage, cohort),
        )
        self._stage = stage.name
        self.previous = load_pointers(self.results, stage.name).get(address(stage.name, cohort))
        if self.previous and self._still_holds(self.previous, pointer):
            return self.previous
        started = time.perf_counter()
        units = stage.units(self, upstream, cohort) if stage.settings_for(self.study, cohort) else []
        self.journal.seconds[stage.name] = self.journal.seconds.get(stage.name, 0) + time.perf_counter() - started
        return pointer.model_copy(update={"units": tuple(units)})

    def _is_usable(self, pointer: Pointer, stage: Stage) -> bool:
        """After a partial run, a pointer may be empty, or lack a model that the study file has since gained."""
        if not pointer.made_with:
            return False
        return stage.is_source or pointer.made_with["settings"] == self.made_with(stage, pointer.cohort)["settings"]

    def _still_holds(self, previous: Pointer, wanted: Pointer) -> bool:
        return (
            (previous.upstream, previous.made_with) == (wanted.upstream, wanted.made_with)
            and all(unit.status in ("done", "skipped") for unit in previous.units)
            and previous.cohort not in self.unconfirmed_returns
            and all(self.objects.path(name).exists() for name in previous.objects())
        )

    def compute(self, method: Method, inputs: Inputs, name: str, cohort: str, rests_on: Sequence[str] = ()) -> Unit:
        """One unit of work, from the cache where it can be."""
        finished = self.work.run(method, inputs, name, cohort)
        if finished.was_computed:
            earlier = self._previous_unit(name, cohort)
            before = earlier.fingerprints if earlier else {}
            changed = [label for label, now in finished.fingerprints.items() if before.get(label) != now]
            why = "new" if not before else f"{' and '.join(changed)} changed" if changed else "not in the cache"
            self.note_computed(name, cohort, why)
        return Unit(
            name=name,
            cohort=cohort,
            status="done" if finished.stored.skipped is None else "skipped",
            reason=finished.stored.skipped,
            stored=finished.stored,
            rests_on=tuple(sorted(set(rests_on))),
            fingerprints=finished.fingerprints,
        )

    def note_computed(self, name: str, cohort: str, why: str) -> None:
        self.journal.computed.append(Computed(self._stage, name, cohort, why))

    def attempt(self, name: str, cohort: str, work: Callable[[], Unit]) -> Unit:
        """The unit that `work` gives, or one that says why there is none."""
        try:
            return work()
        except Skipped as skipped:
            return Unit(name=name, cohort=cohort, status="skipped", reason=str(skipped))
        except Blocked as blocked:
            reason = str(blocked)
        except InputError as error:
            self.journal.errors.append(f"Problems with {name} in {cohort}:\n{error}")
            reason = error.without_examples()
        except OSError:
            raise  # A full disk is no fault of this unit, and nothing after it would fare better.
        except Exception as error:
            self.journal.errors.append(f"A fault in cogspan, met in {name} in {cohort}:\n{traceback.format_exc()}")
            # A library's message can quote a value, so the stored reason gives only the place.
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
            reason = f"cogspan met an unexpected {place}. `cogspan run` prints the details."
        return Unit(name=name, cohort=cohort, status="failed", reason=reason)

    def attempt_reading(self, name: str, cohort: str, work: Callable[[], Unit]) -> Unit:
        """Like `attempt`, but when a delivery is refused, what was last accepted stands as `stale`."""

        def read() -> Unit:
            if count := self.unconfirmed_returns.get(cohort):
                cause = f"{count} participant(s) who withdrew from {cohort} are no longer listed under `withdrawn`"
                fix = "list them there again or, if they have consented anew or the id was a slip, under `reinstated`"
                raise InputError(Problem(self.study.file.name, cause, fix))
            return work()

        unit, accepted = self.attempt(name, cohort, read), self._previous_unit(name, cohort)
        if unit.status == "failed" and accepted and accepted.status in ("done", "stale"):
            unit = accepted.model_copy(update={"status": "stale", "reason": unit.reason})
        return unit.model_copy(update={"rests_on": (address(self._stage, cohort),)})

    def _previous_unit(self, name: str, cohort: str) -> Unit | None:
        units = self.previous.units if self.previous else ()
        return next((unit for unit in units if (unit.name, unit.cohort) == (name, cohort)), None)
