"""The warehouse tables that this subject fills."""

from cogspan.tables.schema import COHORT, MODEL, VISIT_COLUMNS, Column, Table

_IMAGE_SET = Column("image_set", "text", "The image set's name in the study file.")
_AXES = {"x": "left to right", "y": "back to front", "z": "bottom to top"}

IMAGES = Table(
    "images",
    "One row per image that belongs to a visit. The view `voxel_values` holds the voxels of those that are used.",
    (
        *VISIT_COLUMNS,
        _IMAGE_SET,
        Column("file", "text", "The image file, as the study file's pattern spells it."),
        Column("volume", "integer", "The volume of a 4D file, from 0."),
        Column("checksum", "text", "The XXH3-128 hash of the file, or of each half of a .hdr/.img pair."),
        Column("stored_file", "text", "The Parquet file of its voxels. NULL if the image could not be read."),
        Column("is_used", "boolean", "Whether it passed the checks."),
        Column("reason", "text", "Why it was set aside or flagged."),
        Column("grey_matter_volume", "real", "The sum of its densities times the volume of a voxel.", "mL"),
        Column("peak", "real", "Its largest density. Only modulated maps exceed 1."),
        Column("similarity", "real", "Its correlation with the mean of the cohort's other maps."),
    ),
)

IMAGE_GRIDS = Table(
    "image_grids",
    "The common grid of each image set. The view `voxel_index` lists its voxels with their MNI coordinates.",
    (
        COHORT,
        _IMAGE_SET,
        Column("voxel_size", "real", "The side of a voxel.", "mm"),
        Column("smoothing", "real", "The full width at half maximum of the smoothing that cogspan added.", "mm"),
        *(Column(f"{axis}_count", "integer", f"Voxels from {way}.") for axis, way in _AXES.items()),
        *(Column(f"{axis}_origin", "real", f"The MNI {axis} of voxel 0.", "mm") for axis in _AXES),
    ),
    key=("cohort", "image_set"),
)

VOXEL_MODELS = Table(
    "voxel_models",
    "Each model on maps as one formula: predicted age = intercept + Σ weight × density, after any `adjust`.",
    (
        MODEL,
        Column("voxel_size", "real", "The side of a voxel.", "mm"),
        Column("n_voxels", "integer", "Its rows in `voxel_weights`."),
        Column("intercept", "real", "The predicted age of an empty map.", "years"),
    ),
    key=("model",),
)

VOXEL_WEIGHTS = Table(
    "voxel_weights",
    "The non-zero weights of each model on maps, averaged over its members and ranked by size.",
    (
        MODEL,
        Column("rank", "integer", "1 for the largest absolute `standardised_weight`."),
        Column("voxel", "integer", "The voxel's number in `voxel_index`."),
        *(Column(axis, "real", f"The MNI coordinate from {way}.", "mm") for axis, way in _AXES.items()),
        Column("weight", "real", "The change in predicted age per unit of density.", "years"),
        Column("standardised_weight", "real", "The change per standard deviation of the training maps.", "years"),
        Column("selection_frequency", "real", "The share of the elastic nets, over draws and folds, that use it."),
        Column("label", "integer", "The atlas's value at the voxel. NULL without an atlas, or outside its regions."),
        Column("region", "text", "The label's name in `atlas_labels`."),
    ),
    key=("model", "rank"),
)

GAP_SEX_DIFFERENCES = Table(
    "gap_sex_differences",
    "Welch's test of each age gap between women and men, at one visit per person. It does not adjust for age.",
    (
        MODEL,
        COHORT,
        Column("gap", "text", "`gap` or `gap_corrected`."),
        *(
            column
            for sex in ("female", "male")
            for column in (
                Column(f"n_{sex}", "integer", f"People recorded as {sex}."),
                Column(f"mean_{sex}", "real", "Their mean gap.", "years"),
                Column(f"sd_{sex}", "real", "The standard deviation of their gaps.", "years"),
            )
        ),
        Column("difference", "real", "The male mean less the female mean.", "years"),
        Column("difference_low", "real", "The lower end of its 95% interval.", "years"),
        Column("difference_high", "real", "The upper end of its 95% interval.", "years"),
        Column("t", "real", "Welch's t."),
        Column("df", "real", "The Welch–Satterthwaite degrees of freedom."),
        Column("p", "real", "The two-sided p-value."),
        Column("reason", "text", "Why there is no test."),
    ),
    key=("model", "cohort", "gap"),
)

TABLES = (IMAGES, IMAGE_GRIDS, VOXEL_MODELS, VOXEL_WEIGHTS, GAP_SEX_DIFFERENCES)
