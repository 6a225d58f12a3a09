"""Takes withdrawn participants out of everything stored, and remembers that they left."""

import hashlib
import json
import shutil
from collections.abc import Callable
from functools import cache

import polars as pl

from cogspan.cohorts.ids import id_key, id_keys
from cogspan.store.folder import Results
from cogspan.store.objects import Objects
from cogspan.store.pointers import load_pointers, pointer_file, save_pointer
from cogspan.store.snapshots import load_snapshot, save_snapshot, snapshot_numbers
from cogspan.study.settings import Study
from cogspan.tables.core import VISITS

_READINGS = ("visits", "images")


def apply_withdrawals(study: Study, results: Results) -> None:
    """Redact the store for anyone newly withdrawn. The next publish deletes the files that still hold them."""
    before = _ledger(results)
    if any(_digests(cohort.withdrawn) - set(before.get(name, ())) for name, cohort in study.cohorts.items()):
        _redact(study, results)
    ledger = dict(before)
    for name in study.cohorts:
        if (gone := _gone(study, name, before)) or name in ledger:
            ledger[name] = ledger[study.id_space(name)] = sorted(gone)
    if ledger != before:
        results.write(results.withdrawals, json.dumps(ledger))  # Last, so that an interrupted redaction is repeated.


def unconfirmed_returns(study: Study, results: Results) -> dict[str, int]:
    """By cohort, how many people who once withdrew are now listed neither as withdrawn nor as reinstated."""
    ledger = _ledger(results)
    returns = {name: _gone(study, name, ledger) - _digests(cohort.withdrawn) for name, cohort in study.cohorts.items()}
    return {name: len(people) for name, people in returns.items() if people}


def _ledger(results: Results) -> dict[str, list[str]]:
    """Hashes of withdrawn ids, under each cohort's name and under its id space."""
    return json.loads(results.withdrawals.read_bytes()) if results.withdrawals.exists() else {}


def _gone(study: Study, name: str, ledger: dict[str, list[str]]) -> set[str]:
    recorded = {*ledger.get(name, ()), *ledger.get(study.id_space(name), ())}
    return (recorded - _digests(study.cohorts[name].reinstated)) | _digests(study.cohorts[name].withdrawn)


def _digests(ids: list[str]) -> set[str]:
    return {hashlib.sha256(key.encode()).hexdigest() for key in id_keys(ids)}


def _redact(study: Study, results: Results) -> None:
    snapshots = [load_snapshot(results, number) for number in snapshot_numbers(results)]
    by_space = {study.id_space(name): cohort.withdrawn for name, cohort in study.cohorts.items()}
    withdrawn = {(name, key) for name, cohort in study.cohorts.items() for key in id_keys(cohort.withdrawn)}
    # A cohort that has left the study still stands in old snapshots, and may share its ids with one that has not.
    past = {(name, old["id_space"] or name) for s in snapshots for name, old in s.settings["cohorts"].items()}
    withdrawn |= {(name, key) for name, space in past for key in id_keys(by_space.get(space, []))}
    objects = Objects(results)
    without = _redactor(objects, sorted(f"{cohort}/{key}" for cohort, key in withdrawn))

    for snapshot in snapshots:
        tables = {table: [without(name) for name in names] for table, names in snapshot.tables.items()}
        features = {table: [without(name) for name in names] for table, names in snapshot.features.items()}
        is_redacted = snapshot.is_redacted or (tables, features) != (snapshot.tables, snapshot.features)
        taken = sum(
            objects.height(name) - objects.height(without(name)) for name in snapshot.tables.get(VISITS.name, ())
        )
        update = {
            "tables": tables,
            "features": features,
            "is_redacted": is_redacted,
            "withdrawn_visits": snapshot.withdrawn_visits + taken,
        }
        save_snapshot(results, snapshot.without_working_objects().model_copy(update=update))
    for address, pointer in load_pointers(results).items():
        if any(unit.name not in _READINGS for unit in pointer.units):
            pointer_file(results, address).unlink()  # A fit cannot be redacted. Unaffected ones return from the cache.
        else:
            units = [u.model_copy(update={"stored": u.stored.with_rows_replaced(without)}) for u in pointer.units]
            save_pointer(results, pointer.model_copy(update={"units": tuple(units)}))
    results.report.unlink(missing_ok=True)
    results.keep_only(results.figures, [])
    shutil.rmtree(results.cache / "pieces", ignore_errors=True)


def _redactor(objects: Objects, people: list[str]) -> Callable[[str], str]:
    """Maps an object to the same rows without these people, given as `cohort/id`."""
    is_withdrawn = pl.concat_str("cohort", pl.lit("/"), id_key(pl.col("participant_id"))).is_in(people).fill_null(False)

    @cache
    def without(name: str) -> str:
        rows = objects.scan(name)
        if "participant_id" not in rows.collect_schema() or not rows.select(is_withdrawn.any()).collect().item():
            return name
        kind, cohort, _ = name.split("/")
        return objects.put_rows(kind, cohort, rows.filter(~is_withdrawn).collect())

    return without
