"""What each stage last produced for each cohort, and from what."""

from pathlib import Path
from typing import Literal

from cogspan.fingerprint import fingerprint
from cogspan.store.folder import FORMAT_VERSION, Results
from cogspan.store.stored import Record, Stored

Status = Literal["done", "skipped", "failed", "stale"]


class Unit(Record):
    """One cohort's reading, or one step of a model or analysis."""

    name: str
    cohort: str
    status: Status = "done"
    reason: str | None = None
    stored: Stored = Stored()
    members: tuple[str, ...] = ()
    """The cohorts whose rows a pooled unit was given."""
    rests_on: tuple[str, ...] = ()
    """The addresses of the readings behind it. When one of them is out of date, so is this."""
    fingerprints: dict[str, str] = {}
    """Of its inputs, so that the next run can say what changed."""

    def with_stored(self, **changes: object) -> "Unit":
        return self.model_copy(update={"stored": self.stored.model_copy(update=changes)})


class Pointer(Record):
    format: int = FORMAT_VERSION
    stage: str
    cohort: str | None
    """None for a stage that spans cohorts."""
    upstream: dict[str, str] = {}
    """The key of each pointer that it was made from, by address."""
    made_with: dict[str, str] = {}
    """Fingerprints of its settings, its input files and the software."""
    units: tuple[Unit, ...] = ()

    @property
    def address(self) -> str:
        return address(self.stage, self.cohort)

    @property
    def key(self) -> str:
        """Depends on the output alone, so work that comes out the same disturbs nothing after it."""
        return fingerprint([unit.model_dump_json(exclude={"fingerprints"}) for unit in self.units])

    def objects(self) -> list[str]:
        return [name for unit in self.units for name in unit.stored.objects()]


def address(stage: str, cohort: str | None) -> str:
    return stage if cohort is None else f"{stage}/{cohort}"


def pointer_file(results: Results, pointer_address: str) -> Path:
    return results.pointers / f"{pointer_address}.json"


def save_pointer(results: Results, pointer: Pointer) -> None:
    results.update(pointer_file(results, pointer.address), pointer.model_dump_json())


def load_pointers(results: Results, stage: str | None = None) -> dict[str, Pointer]:
    """The pointers of one stage or of all, by address."""
    patterns = ["**/*.json"] if stage is None else [f"{stage}.json", f"{stage}/*.json"]
    files = sorted(file for pattern in patterns for file in results.pointers.glob(pattern))
    pointers = [Pointer.model_validate_json(file.read_bytes()) for file in files]
    return {pointer.address: pointer for pointer in pointers}
