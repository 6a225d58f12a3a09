"""Removes what no kept snapshot and no stage refers to. It runs under the lock, after a publish."""

import shutil

from cogspan.store.folder import Results
from cogspan.store.objects import Objects
from cogspan.store.pointers import load_pointers, pointer_file
from cogspan.store.references import voxel_files
from cogspan.store.snapshots import load_snapshot, save_snapshot, snapshot_file, snapshot_numbers
from cogspan.store.stored import Stored

SNAPSHOTS_WITH_FITS = 3
"""Undoing a change within this many publishes costs no refit."""


def clean_up(results: Results, addresses: set[str], keep_snapshots: int | None) -> None:
    """`addresses` are those of the pointers that the study still has."""
    numbers = snapshot_numbers(results)
    kept = numbers[-keep_snapshots:] if keep_snapshots else numbers
    for number in numbers[: -len(kept)]:
        snapshot_file(results, number).unlink()

    needed: set[str] = set()
    for number in kept:
        snapshot = load_snapshot(results, number)
        if snapshot.working_objects and number not in kept[-SNAPSHOTS_WITH_FITS:]:
            snapshot = snapshot.without_working_objects()
            save_snapshot(results, snapshot)
        needed.update(snapshot.row_objects(), snapshot.files.values(), snapshot.working_objects)
    for address, pointer in load_pointers(results).items():
        if address in addresses:
            needed.update(pointer.objects())
        else:
            pointer_file(results, address).unlink()
    needed |= voxel_files(Objects(results), needed)

    stored = {file.relative_to(results.objects).as_posix() for file in results.objects.glob("*/*/*")}
    if unneeded := stored - needed:
        for record in (results.cache / "work").glob("*.json"):
            if not unneeded.isdisjoint(Stored.model_validate_json(record.read_bytes()).objects()):
                record.unlink()
        for name in unneeded:
            (results.objects / name).unlink()
    for leftovers in (results.unfinished, results.cache / "pieces"):
        shutil.rmtree(leftovers, ignore_errors=True)
