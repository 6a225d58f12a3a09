"""Every stage, by tier, in the order in which they run."""

from functools import cache

from cogspan.pipeline.analyses import analysis_stages
from cogspan.pipeline.gaps import GAPS_STAGE, INPUT_STAGES, MODELS_STAGE, NULLS_STAGE
from cogspan.pipeline.replications import replicate, replicated_cohorts
from cogspan.pipeline.stage import PooledStage, Stage
from cogspan.pipeline.visits import VISITS_STAGE
from cogspan.study.base import Tier
from cogspan.tables.registry import TABLES

_RESERVE = analysis_stages(
    "reserve",
    "reserve_scores",
    "The residual reserve index and its clinical proxies, for every visit.",
    TABLES["reserve_scores"],
    (*INPUT_STAGES, GAPS_STAGE),
)
_LIFESTYLE = analysis_stages(
    "lifestyle",
    "lifestyle_classes",
    "Cumulative lifestyle scores, and latent classes of their trajectories.",
    TABLES["lifestyle_fits"],
    (VISITS_STAGE, GAPS_STAGE, _RESERVE[1]),
)
_AGERS = analysis_stages(
    "agers",
    "ager_classes",
    "Positive-Agers and Cognitive Decliners, and how well features tell them apart.",
    TABLES["ager_scores"],
    (*INPUT_STAGES, GAPS_STAGE, _RESERVE[1], _LIFESTYLE[1]),
)
_SCORES = (VISITS_STAGE, GAPS_STAGE, _RESERVE[1], _LIFESTYLE[1], _AGERS[1])
_CORRELATIONS = analysis_stages(
    "correlation",
    "correlations",
    "Partial Spearman correlations of a score with many measures, tested by permutation.",
    TABLES["correlations"],
    _SCORES,
)
_REPLICATIONS = PooledStage(
    "replications",
    "Whether each domain's correlation holds, with one sign, in more than one cohort.",
    TABLES["replications"],
    (VISITS_STAGE, _CORRELATIONS[1]),
    replicated_cohorts,
    replicate,
)
_ASSOCIATIONS = analysis_stages(
    "association", "associations", "Standardised regressions of scores on predictors.", TABLES["associations"], _SCORES
)
_MODERATION = analysis_stages(
    "moderation",
    "moderation_tests",
    "Nested mixed models that test whether reserve softens the effect of atrophy.",
    TABLES["moderation_tests"],
    _SCORES,
)

TIER_STAGES: dict[Tier, tuple[Stage, ...]] = {
    "visits": INPUT_STAGES,
    "gaps": (MODELS_STAGE, GAPS_STAGE, NULLS_STAGE),
    "reserve": _RESERVE,
    "lifestyle": _LIFESTYLE,
    "agers": _AGERS,
    "statistics": (*_CORRELATIONS, _REPLICATIONS, *_ASSOCIATIONS, *_MODERATION),
}

STAGES = tuple(stage for stages in TIER_STAGES.values() for stage in stages)


@cache
def lineage_of(name: str) -> frozenset[str]:
    """The names of a stage and of every stage that it rests on."""
    (stage,) = (stage for stage in STAGES if stage.name == name)
    return frozenset({name}.union(*(lineage_of(earlier.name) for earlier in stage.upstream)))
