"""The two checks of every stage. Neither blocks: in one run over all cohorts, that would stop the sound ones too."""

from collections.abc import Sequence

import dagster as dg

from cogspan.pipeline.run import Run
from cogspan.store.pointers import Unit
from cogspan.tables.core import CHECKS

_NOTHING_FAILED, _RESULTS_ARE_SOUND = "nothing_failed", "results_are_sound"


def check_specs(asset: str) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(_NOTHING_FAILED, asset=asset, description="No delivery was refused, and no work failed."),
        dg.AssetCheckSpec(_RESULTS_ARE_SOUND, asset=asset, description="Every row that it adds to `checks` passed."),
    ]


def check_results(run: Run, units: Sequence[Unit]) -> list[dg.AssetCheckResult]:
    failures = [f"{u.name} in {u.cohort}: {u.reason}" for u in units if u.status in ("failed", "stale")]
    doubts = [
        f"{check['name']} in {check['cohort']}: {check['detail']}"
        for unit in units
        if CHECKS.name in unit.stored.tables
        for check in run.objects.rows(unit.stored.tables[CHECKS.name]).iter_rows(named=True)
        if not check["is_passed"]
    ]
    return [
        _result(_NOTHING_FAILED, failures, dg.AssetCheckSeverity.ERROR),
        _result(_RESULTS_ARE_SOUND, doubts, dg.AssetCheckSeverity.WARN),
    ]


def _result(name: str, findings: list[str], severity: dg.AssetCheckSeverity) -> dg.AssetCheckResult:
    # As plain text: a description would be rendered as Markdown.
    metadata = {f"finding {number}": dg.MetadataValue.text(text) for number, text in enumerate(findings, 1)}
    return dg.AssetCheckResult(check_name=name, passed=not findings, severity=severity, metadata=metadata)
