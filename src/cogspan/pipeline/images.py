"""The visits tier for maps: each image is read once, into a file of its own."""

from collections.abc import Iterator
from copy import copy
from functools import partial
from pathlib import Path

import polars as pl

from cogspan.compute import Compute
from cogspan.errors import InputError, Problem, Skipped
from cogspan.pipeline.run import Run
from cogspan.pipeline.stage import CohortStage, Upstream
from cogspan.pipeline.visits import VISITS_STAGE, reading_of
from cogspan.store.pointers import Unit, address
from cogspan.store.work import Deferred, Finished, Method
from cogspan.study.settings import Study
from cogspan.tables.core import VISITS
from cogspan.tables.schema import VISIT_KEY
from cogspan.voxels.grid import Grid
from cogspan.voxels.inventory import ImageSet
from cogspan.voxels.maps import Maps
from cogspan.voxels.matching import match_images
from cogspan.voxels.settings import ImageSettings
from cogspan.voxels.sources import image_files, with_partner
from cogspan.voxels.tables import IMAGE_GRIDS, IMAGES

# Raise the version whenever a change to the reader would change a stored map or a refusal.
_READ = Method("cogspan.voxels.reading", "read_image", version=1)
_INVENTORY = Method("cogspan.voxels.inventory", "inventory")
_NAME = "images"


def maps_for(run: Run, upstream: Upstream, cohort: str, image_set: str, visits: pl.DataFrame) -> Maps:
    """The used maps of one image set, in the row order of `visits`."""
    pointer = upstream.get(address(IMAGES_STAGE.name, cohort))
    tables = pointer.units[0].stored.tables if pointer and pointer.units else {}
    if IMAGES.name not in tables:
        return Maps.absent(visits.height)
    used = run.objects.rows(tables[IMAGES.name]).filter("is_used", image_set=image_set)
    if used.is_empty():
        return Maps.absent(visits.height)
    # From the table and not the settings, which a refused delivery leaves ahead of the stored maps.
    grid = Grid(run.objects.rows(tables[IMAGE_GRIDS.name]).filter(image_set=image_set)["voxel_size"].item())
    return _stored_maps(run, visits.select(VISIT_KEY).join(used, VISIT_KEY, "left", maintain_order="left"), grid)


def _stored_maps(run: Run, images: pl.DataFrame, grid: Grid) -> Maps:
    return Maps(tuple(name and run.objects.path(name) for name in images["stored_file"]), grid)


def _read_images(run: Run, upstream: Upstream, cohort: str) -> Iterator[Unit]:
    reading = reading_of(upstream, cohort)

    def read() -> Unit:
        if VISITS.name not in reading.stored.tables:
            raise Skipped("the cohort could not be read")
        visits = run.objects.scan(reading.stored.tables[VISITS.name]).select("participant_id", "visit_id").collect()
        sets = [_read_set(run, cohort, name, visits) for name in run.study.cohorts[cohort].images]
        listed = run.work.run(_INVENTORY, {"visits": visits, "maps": sets}, _NAME, cohort)
        return Unit(name=_NAME, cohort=cohort, stored=listed.stored)

    yield run.attempt_reading(_NAME, cohort, read)


def _read_set(run: Run, cohort: str, name: str, visits: pl.DataFrame) -> ImageSet:
    folder, settings = run.study.folder, run.study.cohorts[cohort].images[name]
    matched = match_images(settings, folder, visits, run.study.cohorts[cohort].withdrawn)
    images = matched.images.filter(pl.col("reason").is_null())
    finished = _read_each(run, cohort, settings, images, matched.listed)
    if count := sum(one.was_computed for one in finished):
        run.note_computed(_NAME, cohort, f"{count:,} new in {name}")
    checksums = [" ".join(map(run.work.checksums, with_partner(folder / file))) for file in images["file"]]
    images = images.with_columns(
        checksum=pl.Series(checksums, dtype=pl.String),
        stored_file=pl.Series([one.stored.voxel_values for one in finished], dtype=pl.String),
        reason=pl.Series([one.stored.skipped for one in finished], dtype=pl.String),
    ).sort("participant_id", "visit_id", "file", "volume")
    maps = _stored_maps(run, images, Grid(settings.voxel_size))
    return ImageSet(name, settings.smoothing, images, maps, matched.images.drop_nulls("reason"))


def _read_each(
    run: Run, cohort: str, settings: ImageSettings, images: pl.DataFrame, listed: int | None
) -> list[Finished]:
    work, recipe, many = run.work, settings.recipe, []
    series = None if listed is None else _open_series(run.study.folder, settings, listed)
    if series:
        # In order and on one thread, so that a compressed file is inflated in one pass.
        work = copy(work)
        work.compute = Compute(progress=run.work.compute.progress)

    def known_by(path: Path) -> object:
        return [path.suffix, with_partner(path)]

    for file, volume in images.select("file", "volume").iter_rows():
        path = run.study.folder / file
        source = Deferred(partial(lambda chosen: chosen, series or path), partial(known_by, path))
        many.append({"image": source, "volume": volume, "recipe": recipe})
    return work.each(_READ, many, _NAME, cohort, f"Reading {cohort}'s maps")


def _open_series(folder: Path, settings: ImageSettings, listed: int) -> object:
    from cogspan.voxels.nifti import Image, UnusableImage

    try:
        series = Image(folder / settings.path)
    except UnusableImage as error:
        raise InputError(Problem(settings.path, str(error), "replace it with a whole 4D NIfTI file")) from error
    if series.volumes != listed:
        cause = f"it lists {listed:,} maps, but {settings.path} holds {series.volumes:,}"
        raise InputError(Problem(str(settings.ids), cause, "give one line per volume, in the order of the volumes"))
    return series


def _settings(study: Study, cohort: str) -> dict[str, object]:
    settings = study.cohorts[cohort]
    return {_NAME: [settings.images, settings.withdrawn]} if settings.images else {}


def _files(study: Study, cohort: str) -> list[Path]:
    return [file for settings in study.cohorts[cohort].images.values() for file in image_files(settings, study.folder)]


IMAGES_STAGE = CohortStage(
    "voxel_matrices",
    "A cohort's grey-matter maps on the common grid, one Parquet file each. Query them as `voxel_values`.",
    IMAGES,
    upstream=(VISITS_STAGE,),
    settings=_settings,
    build=_read_images,
    files=_files,
)
