"""What a model's training maps are like, and whether another cohort's maps are like them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.errors import Skipped
from cogspan.outcome import Outcome
from cogspan.voxels.grid import Grid
from cogspan.voxels.maps import Maps
from cogspan.voxels.quality import PROBABILITY_PEAK, unit_rows

# Ratios of grey-matter volume at equal age. Pipelines differ by about a tenth, and leaving out modulation by a third.
_NOTABLE, _OTHER_SCALE, _BEYOND_ADJUSTING = 1.12, 1.25, 2.0
_SIMILAR, _OTHER_SPACE = 0.95, 0.8


@dataclass(frozen=True)
class _Scan:
    """One pass over some maps."""

    mean: NDArray[np.float64]
    sd: NDArray[np.float64]
    log_volumes: NDArray[np.float64]
    exceeds_one: NDArray[np.bool_]

    @classmethod
    def of(cls, maps: Maps, *, with_sd: bool = False) -> Self:
        total, squares = np.zeros(maps.grid.size), np.zeros(maps.grid.size)
        volumes, peaks = np.zeros(len(maps)), np.zeros(len(maps))
        for row, values in maps.each():
            total += values
            if with_sd:
                squares += np.square(values, dtype=np.float64)
            volumes[row], peaks[row] = maps.grid.millilitres(values), values.max()
        mean = total / len(maps)
        sd = np.sqrt(np.maximum(squares / len(maps) - mean**2, 0))
        return cls(mean, sd, np.log(np.maximum(volumes, 1e-9)), peaks > PROBABILITY_PEAK)


def _differ_in_modulation(share: float, other: float) -> bool:
    """Each is a share of maps with values above 1."""
    return min(share, other) <= 0.02 and max(share, other) >= 0.9


@dataclass(frozen=True)
class Profile:
    """Only sums over all the training people. Nothing in it reaches a predicted age."""

    voxel_size: float
    mean: NDArray[np.float32]
    sd: NDArray[np.float32]
    ages: list[float]
    """A low and a high age, between which the log of grey-matter volume follows a line."""
    log_volumes: list[float]
    share_above_one: float
    adjusted_cohorts: list[str]
    """The training cohorts, if the model removes their sites' effects."""

    @classmethod
    def of(cls, maps: Maps, visits: pl.DataFrame, is_adjusted_for_site: bool) -> Self:
        """Raises `Skipped` if the training cohorts are on different scales."""
        scan = _Scan.of(maps, with_sd=True)
        rows = visits.select("cohort", "age").with_columns(volume=scan.log_volumes, above=scan.exceeds_one)
        # Within cohorts, or an older cohort on a smaller scale would pass for ageing.
        age, volume = (pl.col(name) - pl.col(name).mean().over("cohort") for name in ("age", "volume"))
        slope = rows.select((age * volume).sum() / ((age**2).sum() + 1)).item()
        rows = rows.with_columns(level=pl.col("volume") - slope * pl.col("age"))
        cohorts = rows.group_by("cohort").agg(pl.median("level"), pl.mean("above"), pl.len()).sort("level", "cohort")
        tolerance = _BEYOND_ADJUSTING if is_adjusted_for_site else _OTHER_SCALE
        (low, low_level, _, _), (high, high_level, _, _) = cohorts.row(0), cohorts.row(-1)
        if (ratio := np.exp(high_level - low_level)) > tolerance:
            raise Skipped(
                f"the training maps are on different scales: at equal age, {high}'s hold {ratio:.3g} times the grey "
                f"matter of {low}'s; check `scale` and modulation, or choose cohorts with `train_on`"
            )
        shares = cohorts.filter(pl.col("len") >= 10)["above"].to_list()
        if shares and _differ_in_modulation(min(shares), max(shares)) and not is_adjusted_for_site:
            raise Skipped(
                "one training cohort's maps exceed 1 and another's never do, so they differ in modulation or "
                "smoothing; give all the same kind of map, or choose cohorts with `train_on`"
            )
        ages = np.round(np.quantile(rows["age"].to_numpy(), [0.01, 0.99]))
        line = float(np.median(rows["level"].to_numpy())) + slope * ages
        mean, sd = scan.mean.astype(np.float32), scan.sd.astype(np.float32)
        adjusted = sorted(cohorts["cohort"]) if is_adjusted_for_site else []
        return cls(maps.grid.voxel_size, mean, sd, ages.tolist(), line.tolist(), scan.exceeds_one.mean(), adjusted)

    @property
    def grid(self) -> Grid:
        return Grid(self.voxel_size)

    def compare(self, maps: Maps, visits: pl.DataFrame, is_adapted: bool, outcome: Outcome) -> None:
        """Record checks, and raise `Skipped` for maps whose predicted ages would mean nothing."""
        rows = np.flatnonzero(maps.present & visits["age"].is_not_null().to_numpy())
        if maps.present.any() and maps.grid != self.grid:
            raise Skipped(f"the model reads {self.voxel_size:g} mm voxels; give the image set that `voxel_size`")
        if not len(rows):
            return
        scan = _Scan.of(maps.take(rows))
        self._compare_scale(scan, visits[rows], is_adapted, outcome)
        ours, theirs = (unit_rows(self.grid.sketch(mean)) for mean in (self.mean, scan.mean))
        found = f"their mean correlates {(similarity := float(ours @ theirs)):.2f} with the training mean"
        if similarity < _OTHER_SPACE:
            raise Skipped(f"the maps show another space or tissue than the training maps: {found}")
        advice = "" if similarity >= _SIMILAR - 0.06 / len(rows) else " Check the template and the smoothing."
        outcome.check("maps_like_training", not advice, f"{found.capitalize()}.{advice}")

    def _compare_scale(self, scan: _Scan, visits: pl.DataFrame, is_adapted: bool, outcome: Outcome) -> None:
        expected = np.interp(visits["age"].to_numpy(), self.ages, self.log_volumes)
        ratio = float(np.exp(np.median(scan.log_volumes - expected)))
        found = f"hold {ratio:.3g} times the grey matter of training maps of the same age"
        remedy = f"check their modulation, or multiply the image set's `scale` by {ratio:.3g}"
        # A few people can be large or small by chance.
        apart = max(ratio, 1 / ratio) / (1 + 0.25 / visits.height)
        is_adjusted = set(visits["cohort"]) <= set(self.adjusted_cohorts)
        # Adaptation is no cure: it never shrinks predictions, so it would leave every gap too large.
        if apart > (_BEYOND_ADJUSTING if is_adjusted else _OTHER_SCALE):
            raise Skipped(f"the maps are on another scale: they {found}; {remedy}")
        is_alike = apart <= _NOTABLE
        if visits.height >= 5 and _differ_in_modulation(scan.exceeds_one.mean(), self.share_above_one):
            is_alike, remedy = False, "give maps made as the training maps were"
            is_above = scan.exceeds_one.mean() > self.share_above_one
            found = "exceed 1 and the training maps do not" if is_above else "never exceed 1, as if unmodulated"
            if not is_adapted and not is_adjusted:
                raise Skipped(f"the maps are on another scale: they {found}; {remedy}, or use `adapt_to`")
        outcome.check("maps_on_training_scale", is_alike, f"The maps {found}{'' if is_alike else f'; {remedy}'}.")
