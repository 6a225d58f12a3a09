"""What became of each of a cohort's images, as tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from cogspan.outcome import Outcome
from cogspan.tables.core import DATA_ISSUES
from cogspan.voxels.maps import Maps
from cogspan.voxels.quality import review
from cogspan.voxels.tables import IMAGE_GRIDS, IMAGES


@dataclass(frozen=True)
class ImageSet:
    name: str
    smoothing: float
    images: pl.DataFrame
    """Those that belong to a visit. `reason` says why one could not be read."""
    maps: Maps
    """In the row order of `images`."""
    unmatched: pl.DataFrame


def inventory(visits: pl.DataFrame, image_sets: Sequence[ImageSet]) -> Outcome:
    """`visits` holds only ids, so that a corrected score does not have every map compared again."""
    outcome = Outcome()
    for image_set in image_sets:
        _list_set(visits, image_set, outcome)
    return outcome


def _list_set(visits: pl.DataFrame, image_set: ImageSet, outcome: Outcome) -> None:
    name, grid, is_read = image_set.name, image_set.maps.grid, image_set.maps.present
    images = image_set.images.with_columns(image_set=pl.lit(name), is_used=False)
    reviewed = [review(images.filter(is_read), image_set.maps.take(is_read), name, outcome)] if is_read.any() else []
    images = pl.concat([*reviewed, images.filter(~is_read)], how="diagonal_relaxed")
    outcome.add(IMAGES, images)

    without = visits.join(images, ["participant_id", "visit_id"], "anti")
    for rows in (images, image_set.unmatched, without.with_columns(file=None, reason=pl.lit("the visit has no map"))):
        listed = rows.drop_nulls("reason").select("participant_id", "visit_id", "file", "reason")
        outcome.add(DATA_ISSUES, listed.with_columns(variable=pl.lit(name)))
    used, found = int(images["is_used"].sum()), images.height + image_set.unmatched.height
    detail = f"{used:,} of {found:,} maps in {name} are used. `data_issues` lists any others."
    outcome.check("most_maps_are_used", used >= 0.9 * found, detail)

    counts = {f"{axis}_count": count for axis, count in zip("xyz", grid.shape, strict=True)}
    origins = {f"{axis}_origin": origin for axis, origin in zip("xyz", grid.origin, strict=True)}
    described = {"image_set": name, "voxel_size": grid.voxel_size, "smoothing": image_set.smoothing}
    outcome.add(IMAGE_GRIDS, [described | counts | origins])
