"""Ties each image to a visit by its ids, never by its position, and lists what matches nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cogspan.cohorts.ids import id_key, id_keys
from cogspan.errors import InputError, Problem
from cogspan.voxels.settings import ImageSettings
from cogspan.voxels.sources import matching_names, readings, with_partner
from cogspan.voxels.text import cells_of, headed

_PARTICIPANT_HEADER = r"(participant|subject|subj?|patient|record)s?([ _]?ids?)?|(e|r|pt)?ids?"
_VISIT_HEADER = r"(visit|session|ses|wave|viscode)([ _]?id)?"
_CANDIDATES = {"file": pl.String, "volume": pl.Int64, "participant": pl.String, "visit": pl.String}

Candidate = tuple[str, int | None, str, str | None]


@dataclass(frozen=True)
class Matched:
    images: pl.DataFrame
    """file, volume, participant_id and visit_id. `reason` says why an image belongs to no visit, and is else null."""
    listed: int | None = None
    """The number of volumes that an id list accounts for."""


def match_images(settings: ImageSettings, folder: Path, visits: pl.DataFrame, withdrawn: Sequence[str]) -> Matched:
    """Only names and the id list are read. A withdrawn participant's images are left out without a trace."""
    candidates = _from_list(settings, folder) if settings.ids else _from_names(settings, folder)
    found = pl.DataFrame(candidates, _CANDIDATES, orient="row")
    found = found.with_columns(visit=pl.col("visit").fill_null(pl.lit(settings.visit, pl.String)))
    has_visit = found["visit"].is_not_null().any()
    if not has_visit and visits["participant_id"].is_duplicated().any():
        cause = "people have several visits, and nothing says at which one each map was taken"
        raise InputError(Problem(settings.path, cause, "put {visit} in the pattern, or give the set a `visit`"))

    keys = {"_participant": "participant", **({"_visit": "visit"} if has_visit else {})}
    known = visits.select("participant_id", "visit_id", **{k: id_key(pl.col(f"{c}_id")) for k, c in keys.items()})
    found = found.with_columns(**{key: id_key(pl.col(column)) for key, column in keys.items()})
    is_gone = pl.col("_participant").is_in(id_keys(list(withdrawn))).any().over("file", "volume")
    fits = pl.col("participant_id").count().over("file", "volume")
    joined = found.join(known, on=list(keys), how="left", maintain_order="left").with_columns(fits=fits)
    joined = joined.filter(~is_gone | (pl.col("fits") > 0))
    if joined.height and not joined["fits"].sum():
        cause, example = "no map's ids match a visit of the cohort", f"'{joined['participant'][0]}'"
        fix = "make {participant} and {visit} stand for the ids as the tables spell them"
        raise InputError(Problem(settings.ids or settings.path, cause, fix, example=example))

    # A known participant is the likeliest reading of a name that fits no visit, and the one that withdrawal needs.
    is_known = pl.col("_participant").is_in(known["_participant"].implode())
    best = joined.sort(pl.col("participant_id").is_null(), ~is_known, maintain_order=True)
    images = best.unique(["file", "volume"], keep="first").select(
        "file",
        "volume",
        participant_id=pl.coalesce("participant_id", "participant"),
        visit_id=pl.coalesce("visit_id", "visit"),
        reason=pl.when(pl.col("fits") == 0)
        .then(pl.lit("the map matches no visit"))
        .when(pl.col("fits") > 1)
        .then(pl.lit("the map's name fits more than one visit")),
    )
    return Matched(images.sort("file", "volume"), found["volume"].n_unique() if settings.ids else None)


def _from_names(settings: ImageSettings, folder: Path) -> list[Candidate]:
    # A wildcard can match both halves of a .hdr/.img pair.
    names = {with_partner(Path(name))[0]: name for name in matching_names(settings.path, folder)}
    found: list[Candidate] = [(name, None, *ids) for name in names.values() for ids in readings(settings.path, name)]
    if not found:
        raise InputError(Problem(settings.path, "no file matches this pattern", "give it relative to the study file"))
    return found


def _from_list(settings: ImageSettings, folder: Path) -> list[Candidate]:
    name = str(settings.ids)
    rows = cells_of(folder / name, name)
    if len({len(row) for row in rows}) == 1 and (id_column := headed(rows[0], _PARTICIPANT_HEADER)) is not None:
        visit_column = headed(rows[0], _VISIT_HEADER)
        rows = [[row[id_column]] if visit_column is None else [row[id_column], row[visit_column]] for row in rows[1:]]
    if {len(row) for row in rows} not in ({1}, {2}):
        raise InputError(
            Problem(name, "it is not a list of ids", "give a line per volume: participant, or participant,visit")
        )
    found: list[Candidate] = []
    for volume, row in enumerate(rows):
        visit = row[1] if len(row) == 2 else None
        ids = readings(settings.id_pattern, row[0]) if settings.id_pattern else [(row[0], None)]
        if not ids:
            raise InputError(Problem(name, "a line does not fit `id_pattern`", "correct one of them", example=row[0]))
        found += [(settings.path, volume, participant, in_name or visit) for participant, in_name in ids]
    return found
