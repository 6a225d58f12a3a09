"""What is verified about an age model in each cohort."""

from typing import Any

import polars as pl
from scipy import stats

from cogspan.ages.accuracy import Accuracy
from cogspan.ages.calibration import COVERAGE, MIN_PEOPLE
from cogspan.ages.confounds import MIN_LEVEL, SITE, SITE_KEY
from cogspan.ages.model import AgeModel
from cogspan.outcome import Outcome

OFFSET_YEARS = 2.0
_LEAST_COVERAGE = 0.87


def check_beats_mean(found: Accuracy, where: str, outcome: Outcome) -> None:
    detail = (
        f"The error is {found.mae:.1f} years {where}, against {found.baseline_mae:.1f} for guessing their mean age."
    )
    if not found.beats_mean:
        detail += " That is not clearly better, so the gaps may say little beyond age."
    outcome.check("beats_mean", found.beats_mean, detail)


def check_age_range(gaps: pl.DataFrame, outcome: Outcome) -> None:
    if gaps["is_in_age_range"].has_nulls():
        detail = "No reference people calibrate this model, so its gaps are as predicted, with no z-score or interval."
        outcome.check("calibrated", False, detail)
        return
    outside = gaps.filter(~pl.col("is_in_age_range"))
    outcome.leave_out(outside, "scored, but outside the ages of the model's reference people", "age")
    detail = f"{outside.height} of {gaps.height} visits lie outside the ages of the model's reference people."
    advice = " Their gaps are extrapolated; `age_gaps.is_in_age_range` marks them."
    outcome.check("within_age_range", not outside.height, detail + advice * bool(outside.height))


def check_offsets(people: pl.DataFrame, has_reference: bool, outcome: Outcome) -> None:
    """Whether the cohort, or one of its sites, has a mean gap that is both large and clearly not zero."""
    gap = pl.col("gap_corrected")
    moments = (pl.len(), gap.mean().alias("mean"), gap.std().alias("sd"))
    groups: list[tuple[Any, ...]] = [("the cohort", *people.select(moments).row(0))]
    if people["site"].n_unique() > 1:
        sites = people.drop_nulls("site").group_by("site").agg(moments).sort("site")
        groups += [(f"site {site}", *rest) for site, *rest in sites.rows()]
    offset = [
        f"{mean:+.1f} years in {name}"
        for name, n, mean, sd in groups
        if n >= MIN_LEVEL and abs(mean) > max(OFFSET_YEARS, stats.t.isf(0.025 / len(groups), n - 1) * sd / n**0.5)
    ]
    if not has_reference:
        advice = f"That may be disease or the site. Only {MIN_PEOPLE} reference people and `adapt_to` can tell which."
    elif people["is_adapted"].all():
        advice = f"A site needs {MIN_PEOPLE} reference people to be adapted to."
    elif people["is_out_of_fold"].all():
        advice = "Set `harmonise: true`."
    else:
        advice = f"List the cohort in `adapt_to`, which needs {MIN_PEOPLE} of them, or compare gaps only within a site."
    detail = f"The mean corrected gap is {groups[0][2]:+.1f} years, and no site is clearly off by {OFFSET_YEARS:g}."
    if offset:
        whose = "reference people" if has_reference else "all people"
        detail = f"The mean corrected gap of {whose} is {', '.join(offset)}. {advice}"
    outcome.check("site_offset", not offset, detail)


def check_sites_adapted(visits: pl.DataFrame, own_sites: list[str | None], outcome: Outcome) -> None:
    """Flag visits that borrow the whole cohort's adaptation, although the cohort has several sites."""
    if visits["site"].n_unique() > 1:
        borrowing = visits.filter(~pl.col("site").is_in(list(filter(None, own_sites))).fill_null(False))
        cause = f"the site has under {MIN_PEOPLE} reference people"
        outcome.leave_out(borrowing, f"scored, but adapted as the whole cohort: {cause}", "site")
        detail = f"{borrowing.height} visits are adapted as the whole cohort, and may keep an offset: {cause}."
        outcome.check("sites_adapted", not borrowing.height, detail if borrowing.height else "Each site is adapted.")


def check_coverage(coverage: float, n: int, outcome: Outcome) -> None:
    is_short = coverage < _LEAST_COVERAGE and stats.binom.cdf(round(coverage * n), n, COVERAGE) < 0.025
    detail = f"The {COVERAGE:.0%} intervals hold the true age of {coverage:.0%} of {n} reference people."
    outcome.check("interval_coverage", not is_short, detail + " They are too narrow for this cohort." * bool(is_short))


def check_rescans_timed(gaps: pl.DataFrame, rescan_window: float, outcome: Outcome) -> None:
    # Where nobody has had a birthday between visits, the visits are close together.
    is_coarse = rescan_window < 1 and (gaps["time"] % 1 == 0).all() and (gaps["time"] > 0).any()
    detail = (
        "Time is in whole years, so visits up to a year apart count as rescans, and reliability may be understated. "
        "Map `time`, or set `rescan_window: 1`."
    )
    outcome.check("rescans_are_timed", not is_coarse, detail if is_coarse else "Rescans can be told from follow-ups.")


def check_site_names(model: AgeModel, visits: pl.DataFrame, outcome: Outcome) -> None:
    """`adjust: [site]` goes by name, and another study may call another scanner `1` too."""
    known = model.summary["levels"].get("site", [])
    if shared := sorted(set(visits.filter(~pl.col("cohort").is_in(list(model.cohorts)))["site"]) & set(known)):
        detail = (
            f"The imported model removes the effect of its own site {', '.join(shared)} from the site of that name "
            "here. Unless it is the same scanner, rename the site."
        )
        outcome.check("site_names", False, detail)


def check_confound_levels(model: AgeModel, visits: pl.DataFrame, is_adapted: bool, outcome: Outcome) -> None:
    """Flag visits whose site, or level of a confound, has no effect of its own in the model."""
    levels = {
        name: known
        for name, known in model.summary.get("levels", {}).items()
        if not (is_adapted and name in (SITE, "site"))
    }
    visits, counts = visits.with_columns(SITE_KEY), []
    for name, known in levels.items():
        unseen = visits.filter(~pl.col(name).cast(pl.String).is_in(known).fill_null(False))
        variable = "site" if name == SITE else name
        outcome.leave_out(unseen, "scored, but adjusted as the training average: the level is new or rare", variable)
        counts += [f"{unseen.height} visits have a `{variable}`"] * bool(unseen.height)
    if counts:
        detail = (
            f"{' and '.join(counts)} that fewer than {MIN_LEVEL} training people had, so its effect was not removed."
        )
        outcome.check("confound_levels", False, detail)
    elif levels:
        outcome.check("confound_levels", True, "The model has an effect for every site and confound level here.")
