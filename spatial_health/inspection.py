"""The second read of a batch: for its diagnosis, its map and its list of offenders."""

import warnings
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from spatial_health import diagnosis, suggestions
from spatial_health.checks import Evidence, validity
from spatial_health.checks.crs import most_common
from spatial_health.checks.extent import FAR_TILE, Limits
from spatial_health.checks.tiles import fault_of, strays
from spatial_health.crs import horizontal, same
from spatial_health.errors import CouldNotCheck
from spatial_health.inputs import Inputs
from spatial_health.profile import NO_CRS, Crs, Offender
from spatial_health.report import CheckResult
from spatial_health.sources.geometry.judging import Judged, judge_chunk, on_all_cores
from spatial_health.sources.geometry.screen import Indices
from spatial_health.survey import SAMPLE_FEATURES, Cloud, Ground, Group, Mask

_CLOSE_UPS = 6
_MARKED = 500


@dataclass
class Inspection:
    ground: Ground | None
    """The reference's surroundings, if there is one."""
    reference: Cloud = field(default_factory=Cloud)
    """In the CRS of `ground`. Empty for a stored baseline, of which only the box is known."""
    groups: dict[Crs, Group] = field(default_factory=dict)
    marked: list[tuple[Crs, Offender]] = field(default_factory=list)
    close_ups: list[tuple[Crs, Offender, Any]] = field(default_factory=list)
    diagnosis: "diagnosis.Diagnosis" = field(default_factory=diagnosis.Diagnosis)


def inspect(
    inputs: Inputs,
    evidence: Evidence,
    results: Sequence[CheckResult],
    *,
    diagnose: bool,
    reference_is_stored: bool,
) -> Inspection:
    options, groups = inputs.options, evidence.batch.groups
    found = Inspection(Ground.of(evidence.reference))
    expected = evidence.expected_crs or (most_common(groups) if groups else NO_CRS)
    breached = {result.name for result in results if result.breaches}
    sorter = _Sorter(found, evidence, expected, Limits.model_validate(options.thresholds), breached)
    sorter.bad_tiles = dict.fromkeys(
        (t.name for t in strays(evidence.batch.tiles, sorter.limits.max_tile_gap)[0]), FAR_TILE
    )
    most_nodata = validity.Limits.model_validate(options.thresholds).max_nodata_ratio
    sorter.bad_tiles |= {
        t.name: fault[0] for t in evidence.batch.tiles if (fault := fault_of(t, most_nodata))
    }

    rows_read = 0
    with ExitStack() as stack:
        if options.offenders:
            from spatial_health.offenders import offender_file

            main_crs = groups[0].crs if groups else NO_CRS
            sorter.file = stack.enter_context(
                offender_file(Path(options.offenders).expanduser(), main_crs)
            )
        for judged in on_all_cores(
            judge_chunk, stack.enter_context(closing(inputs.batch_chunks()))
        ):
            sorter.take(judged)
            rows_read += len(judged.located)
        if rows_read != evidence.batch.rows and options.offenders:
            raise CouldNotCheck("the batch changed while it was being checked")

    if (
        found.ground
        and evidence.reference
        and not reference_is_stored
        and (diagnose or options.report)
    ):
        _survey_reference(inputs, found, found.ground.crs, evidence.reference.rows)
    if diagnose and rows_read == evidence.batch.rows:
        case = diagnosis.Case(
            groups=sorted(found.groups.values(), key=lambda group: -group.count),
            expected=expected,
            ground=found.ground,
            reference=found.reference,
            reference_features=evidence.reference.rows if evidence.reference else 0,
            features=evidence.batch.rows,
            snapshot=evidence.load == "snapshot",
            extent_breached="extent" in breached,
            target=None if evidence.batch.tiles else suggestions.target(inputs),
            accept_command=suggestions.accept(inputs),
            incremental_command=suggestions.recheck(inputs, "--load", "incremental"),
        )
        try:
            found.diagnosis = diagnosis.diagnose(case)
        except Exception as error:  # the verdict stands without it, and must not be lost
            warnings.warn(f"the diagnosis failed: {error!r}", RuntimeWarning, stacklevel=1)
    return found


def _survey_reference(inputs: Inputs, found: Inspection, frame: Crs, features: int) -> None:
    with closing(inputs.reference_chunks(min(1.0, SAMPLE_FEATURES / max(features, 1)))) as chunks:
        for judged in on_all_cores(judge_chunk, chunks):
            for crs, rows in judged.rows_by_crs.items():
                if same(crs, frame):
                    found.reference.add(judged.geometries[rows[judged.located[rows]]])


@dataclass
class _Sorter:
    """Sorts each chunk's rows into the survey, and picks out its offenders."""

    found: Inspection
    evidence: Evidence
    expected: Crs
    limits: Limits
    breached: set[str]
    file: Any = None
    bad_tiles: dict[str, str] = field(default_factory=dict)

    def take(self, judged: Judged) -> None:
        bad = np.zeros(len(judged.located), dtype=bool)
        bad[list(judged.findings)] = True
        missing = np.ones_like(bad)
        for crs, rows in judged.rows_by_crs.items():
            missing[rows] = False
            located = rows[judged.located[rows]]
            impossible, far = (
                self._impossible(crs, judged, located),
                self._far(crs, judged, located),
            )
            group = self.found.groups.setdefault(crs, Group(crs))
            group.inside.add(judged.geometries[located[~(far | impossible)]])
            group.outside.add(judged.geometries[located[far | impossible]])

            reasons = np.full(len(bad), "", dtype=object)
            if "extent" in self.breached:
                reasons[located[far]] = "outside the reference"
            if "crs" in self.breached:
                reasons[located[impossible]] = f"cannot be in {crs.label}"
            if judged.chunk.tile and judged.chunk.tile.name in self.bad_tiles:
                reasons[rows] = self.bad_tiles[judged.chunk.tile.name]
            if not same(crs, self.expected):
                reasons[rows] = f"in {crs.label}" if crs.definition else f"with {crs.label}"
            self._list(judged, crs, rows[bad[rows] | (reasons[rows] != "")], reasons)
        self._list(judged, None, np.flatnonzero(missing), [""] * len(bad))

    def _impossible(self, crs: Crs, judged: Judged, rows: Indices) -> Mask:
        beyond = judged.beyond_degree_range(rows)
        if crs.definition and horizontal(crs).is_geographic:
            return beyond
        all_degrees = all(
            not g.beyond_degree_range for g in self.evidence.batch.groups if g.crs == crs
        )
        return np.full_like(beyond, bool(crs.definition and all_degrees))

    def _far(self, crs: Crs, judged: Judged, rows: Indices) -> Mask:
        if (ground := self.found.ground) is None:
            return np.zeros(len(rows), dtype=bool)
        corners = ground.place(crs, judged.bounds[rows].reshape(-1, 2))
        beyond = ground.beyond(corners, self.limits.incremental_margin).reshape(-1, 2).max(axis=1)
        return np.asarray(beyond > self.limits.max_drift_meters)

    def _list(self, judged: Judged, crs: Crs | None, rows: Indices, reasons: Any) -> None:
        found = self.found
        wanted = rows.tolist() if self.file else rows[: _MARKED - len(found.marked)].tolist()
        offenders = [judged.offender(i, reasons[i]) for i in wanted]
        if self.file and wanted:
            self.file.add(crs, offenders, [*map(judged.portable, wanted)])
        if crs is None:
            return
        found.marked += [(crs, row) for row in offenders if row.location][
            : _MARKED - len(found.marked)
        ]
        drawable = [i for i in rows.tolist() if i in judged.findings and judged.located[i]]
        for i in drawable[: _CLOSE_UPS - len(found.close_ups)]:
            found.close_ups.append((crs, judged.offender(i), judged.geometries[i]))
