"""A snapshot: the manifest of one published warehouse."""

import json
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any

from cogspan.errors import InputError, Problem
from cogspan.store.folder import FORMAT_VERSION, Results, no_results
from cogspan.store.stored import Record


class Contents(Record):
    """What a publish puts out. A new snapshot is made only when this changes."""

    settings: dict[str, Any]
    """The study file with its defaults filled in, without the ids of withdrawn participants."""
    versions: dict[str, str | None]
    tables: dict[str, list[str]]
    features: dict[str, list[str]]
    files: dict[str, str]


class Snapshot(Contents):
    format: int = FORMAT_VERSION
    number: int
    created_at: str
    is_redacted: bool = False
    withdrawn_visits: int = 0
    """How many visits later withdrawals have taken out of it."""
    fits: dict[str, dict[str, str]] = {}
    """Fitted models by name and cohort. Only recent snapshots keep them; a pin keeps one for good."""
    working_objects: list[str] = []
    """Other objects that cached work refers to, kept as long as `fits`."""

    def holds(self, contents: Contents) -> bool:
        return all(getattr(self, field) == value for field, value in contents)

    def row_objects(self) -> list[str]:
        return [name for names in (*self.tables.values(), *self.features.values()) for name in names]

    def without_working_objects(self) -> "Snapshot":
        return self.model_copy(update={"fits": {}, "working_objects": []})


def snapshot_file(results: Results, number: int) -> Path:
    return results.snapshots / f"{number:06}.json"


def snapshot_numbers(results: Results) -> list[int]:
    return sorted(int(file.stem) for file in results.snapshots.glob("[0-9]*.json") if file.stem.isdigit())


def save_snapshot(results: Results, snapshot: Snapshot) -> None:
    results.update(snapshot_file(results, snapshot.number), snapshot.model_dump_json(indent=1))


def load_snapshot(results: Results, number: int) -> Snapshot:
    file = snapshot_file(results, number)
    if not file.exists():
        raise InputError(Problem(results.folder, f"there is no snapshot {number}", "see `cogspan history`"))
    manifest = json.loads(file.read_bytes())
    if manifest["format"] > FORMAT_VERSION:
        raise InputError(Problem(file, "a newer release of cogspan wrote these results", "upgrade cogspan"))
    return Snapshot.model_validate(manifest)


def latest_snapshot(results: Results) -> Snapshot | None:
    numbers = snapshot_numbers(results)
    return load_snapshot(results, numbers[-1]) if numbers else None


def find_snapshot(results: Results, when: str | None = None) -> Snapshot:
    """The snapshot with this number, the last one made up to this UTC date or time, or else the latest."""
    numbers = snapshot_numbers(results)
    if not numbers:
        raise no_results(results)
    if when is None or when.isdecimal():
        return load_snapshot(results, numbers[-1] if when is None else int(when))
    try:
        is_date = len(when) <= len("2027-01-31")
        moment = datetime.combine(date.fromisoformat(when), time.max) if is_date else datetime.fromisoformat(when)
    except ValueError:
        fix = "give a number from `cogspan history`, or a date such as 2027-01-31"
        raise InputError(Problem(results.folder, f"'{when}' is neither a snapshot nor a date", fix)) from None
    for number in reversed(numbers):
        snapshot = load_snapshot(results, number)
        if datetime.fromisoformat(snapshot.created_at) <= moment.replace(tzinfo=moment.tzinfo or UTC):
            return snapshot
    raise InputError(Problem(results.folder, f"no kept snapshot is as old as {when}", "see `cogspan history`"))
