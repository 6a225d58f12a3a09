"""What differs between two snapshots."""

from dataclasses import dataclass

import polars as pl

from cogspan.cohorts.ids import id_key
from cogspan.cohorts.settings import ORDERING_VALUE
from cogspan.store.objects import Objects
from cogspan.store.snapshots import Snapshot
from cogspan.tables.core import VISIT_SCORES, VISITS
from cogspan.tables.schema import VISIT_KEY

_SAME_VISIT = ("_person", "_visit")
_IDENTIFIERS = (*VISIT_KEY, *_SAME_VISIT, ORDERING_VALUE)
_VISIT_CHANGES = pl.Schema(dict.fromkeys((*VISIT_KEY, "change", "what"), pl.String))
_SCORE_CHANGES = pl.Schema(dict.fromkeys((*VISIT_KEY, "score", "before", "after"), pl.String) | {"moved": pl.Float64})


@dataclass(frozen=True)
class Changes:
    visits: pl.DataFrame
    """The visit key, `change` (added, changed or removed), and `what` changed."""
    scores: pl.DataFrame
    """For visits in both: the visit key, `score`, `before` and `after` as text, and how far a number `moved`."""
    withdrawn_visits: int
    """Only a count: those people are gone from the earlier snapshot too."""
    settings: list[str]
    """The entries of the study file that differ."""


def changes_between(objects: Objects, earlier: Snapshot, later: Snapshot) -> Changes:
    visits, scores = [pl.DataFrame(schema=_VISIT_CHANGES)], [pl.DataFrame(schema=_SCORE_CHANGES)]
    for cohort in sorted({*earlier.settings["cohorts"], *later.settings["cohorts"]}):
        before, after = _Cohort(objects, earlier, cohort), _Cohort(objects, later, cohort)
        visits += _visit_changes(before, after)
        scores += _score_changes(before, after, _methods(earlier) & _methods(later))
    return Changes(
        pl.concat(visits).sort(VISIT_KEY),
        pl.concat(scores).sort(*VISIT_KEY, "score"),
        max(0, earlier.withdrawn_visits - later.withdrawn_visits),
        _setting_changes(earlier, later),
    )


def _methods(snapshot: Snapshot) -> set[str]:
    return {*snapshot.settings["models"], *snapshot.settings["analyses"]}


class _Cohort:
    """One cohort's rows in one snapshot, keyed so that a renumbered visit is still the same visit."""

    def __init__(self, objects: Objects, snapshot: Snapshot, cohort: str) -> None:
        def own(names: list[str]) -> str | None:
            return next((name for name in names if name.split("/")[1] == cohort), None)

        self._objects = objects
        self.scores = own(snapshot.tables.get(VISIT_SCORES.name, []))
        self.measurements = {name: own(names) for name, names in snapshot.features.items()}
        self.measurements["images"] = own(snapshot.tables.get("images", []))
        stored = own(snapshot.tables.get(VISITS.name, []))
        visits = objects.rows(stored) if stored else pl.DataFrame(schema=VISITS.schema)
        # A late row renumbers the visits after it, but their ordering values stay.
        visit = pl.coalesce(ORDERING_VALUE, "visit_id") if ORDERING_VALUE in visits else pl.col("visit_id")
        self.visits = visits.with_columns(_person=id_key(pl.col("participant_id")), _visit=visit)
        self.keys = self.visits.select(*VISIT_KEY, *_SAME_VISIT)

    def rows(self, stored: str | None) -> pl.DataFrame:
        if stored is None:
            return self.keys
        rows = self._objects.rows(stored)
        if "stored_file" in rows:
            rows = rows.group_by(VISIT_KEY).agg(pl.col("stored_file").sort().str.join())
        return self.keys.join(rows, on=VISIT_KEY, how="left")


def _paired(before: pl.DataFrame, after: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, tuple[pl.Series, pl.Series]]]:
    """The keys of the visits in both, and each column before and after for those visits."""
    before = before.join(after, on=_SAME_VISIT, how="semi").sort(_SAME_VISIT)
    after = after.join(before, on=_SAME_VISIT, how="semi").sort(_SAME_VISIT)
    # Stacking gives a column that only one of them has, or whose type has changed, one type in both.
    both = pl.concat([before, after], how="diagonal_relaxed").drop(_IDENTIFIERS, strict=False)
    pairs = {column.name: (column[: before.height], column[before.height :]) for column in both}
    return after.select(*VISIT_KEY, *_SAME_VISIT), pairs


def _visit_changes(before: _Cohort, after: _Cohort) -> list[pl.DataFrame]:
    added = after.keys.join(before.keys, on=_SAME_VISIT, how="anti")
    removed = before.keys.join(after.keys, on=_SAME_VISIT, how="anti")
    keys, variables = _paired(before.visits, after.visits)
    differs = {name: old.ne_missing(new) for name, (old, new) in variables.items()}
    # Time counts from the first visit, so it moves by itself when an earlier one arrives.
    differs["time"] &= ~keys["_person"].is_in([*added["_person"], *removed["_person"]])
    for name in sorted({*before.measurements, *after.measurements}):
        old_file, new_file = before.measurements.get(name), after.measurements.get(name)
        if old_file != new_file and (pairs := _paired(before.rows(old_file), after.rows(new_file))[1]):
            columns = pl.DataFrame({column: old.ne_missing(new) for column, (old, new) in pairs.items()})
            differs[name] = columns.select(pl.any_horizontal(pl.all())).to_series()
    what = pl.concat_str(
        (pl.when(is_new).then(pl.lit(n)) for n, is_new in differs.items()), separator=", ", ignore_nulls=True
    )
    changed = keys.with_columns(what=what).filter(pl.col("what") != "")
    nothing = pl.lit(None, pl.String).alias("what")
    return [
        added.select(*VISIT_KEY, pl.lit("added").alias("change"), nothing),
        removed.select(*VISIT_KEY, pl.lit("removed").alias("change"), nothing),
        changed.select(*VISIT_KEY, pl.lit("changed").alias("change"), "what"),
    ]


def _score_changes(before: _Cohort, after: _Cohort, methods: set[str]) -> list[pl.DataFrame]:
    if before.scores == after.scores:
        return []
    keys, columns = _paired(before.rows(before.scores), after.rows(after.scores))
    return [
        keys.select(VISIT_KEY)
        .with_columns(
            score=pl.lit(name),
            before=old.cast(pl.String),
            after=new.cast(pl.String),
            moved=(new - old).cast(pl.Float64) if new.dtype.is_numeric() else pl.lit(None, pl.Float64),
        )
        .filter(old.ne_missing(new))
        for name, (old, new) in columns.items()
        if name.partition(".")[0] in methods
    ]


def _setting_changes(earlier: Snapshot, later: Snapshot) -> list[str]:
    def entries(snapshot: Snapshot) -> dict[str, object]:
        flat: dict[str, object] = {}
        for key, value in snapshot.settings.items():
            flat |= (
                {f"{key}.{name}": entry for name, entry in value.items()} if isinstance(value, dict) else {key: value}
            )
        return flat

    before, after = entries(earlier), entries(later)
    return sorted(key for key in {*before, *after} if before.get(key) != after.get(key))
