"""Tells the causes apart, and names none rather than a wrong one."""

from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from spatial_health.crs import from_srid, horizontal, same
from spatial_health.diagnosis import candidates, hypotheses, search
from spatial_health.diagnosis.fitting import CLOSE_METERS, MARGIN, Fit, Proof, Subject, Yardstick
from spatial_health.diagnosis.fixes import Scope, Target
from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.diagnosis.search import distance
from spatial_health.geodesy import Box
from spatial_health.profile import DEGREE_SLACK, Crs
from spatial_health.report import Cause
from spatial_health.survey import Cloud, Ground, Group, Points

_FEW_ROWS, _FEW_SHARE = 3, 0.05


@dataclass(frozen=True, kw_only=True)
class Case:
    groups: list[Group]
    """Largest first."""
    expected: Crs
    features: int
    snapshot: bool
    extent_breached: bool
    ground: Ground | None
    reference: Cloud
    reference_features: int
    target: Target | None
    accept_command: str | None
    """Lets the batch through as it is."""
    incremental_command: str | None


@dataclass
class Diagnosis:
    causes: tuple[Cause, ...] = ()
    """Best first."""
    readings: dict[Crs, Hypothesis] = field(default_factory=dict)
    """For each label whose rows are all wrong, the best way to read them, for the map."""


def diagnose(case: Case) -> Diagnosis:
    found = Diagnosis()
    yardstick = case.ground and Yardstick(case.ground, case.reference, case.reference_features)
    with candidates.offline():
        for group in [group for group in case.groups[:3] if group.count]:
            inquiry = _Inquiry(case, group, found)
            causes = inquiry.against(yardstick) if yardstick else []
            found.causes += tuple(causes or inquiry.from_coordinates_alone())
    return found


def _box(points: Points, pad: Points | float = 0) -> Box:
    xmin, ymin, xmax, ymax = np.concatenate(
        [points.min(axis=0) - pad, points.max(axis=0) + pad]
    ).tolist()
    return round(xmin, 7), round(ymin, 7), round(xmax, 7), round(ymax, 7)


@dataclass(frozen=True)
class _Inquiry:
    """Into the rows of one label."""

    case: Case
    group: Group
    found: Diagnosis

    @property
    def _scope(self) -> Scope:
        return Scope(
            label=self.group.crs, wanted=self.case.expected, mixed=len(self.case.groups) > 1
        )

    @property
    def _hull(self) -> Points:
        return np.concatenate([self.group.inside.hull, self.group.outside.hull])

    def _cause(
        self, hypothesis: Hypothesis, evidence: str, scope: Scope, rows: int | None = None
    ) -> Cause:
        rows = rows or (self.group.count if scope.mixed else None)
        whose = (
            f"The coordinates of {rows:,} of the {self.case.features:,} rows"
            if rows
            else "These coordinates"
        )
        if scope.sound is None:
            self.found.readings.setdefault(self.group.crs, hypothesis)
        return Cause(
            kind=hypothesis.kind,
            message=f"{whose} {hypothesis.claim}. {evidence}",
            fix=self.case.target.undo(hypothesis, scope) if self.case.target else None,
            srid=hypothesis.crs.srid if hypothesis.kind == "wrong_crs" else None,
            features=rows,
        )

    def _causes(self, fits: list[Fit], scope: Scope, rows: int | None = None) -> list[Cause]:
        shown, tied = search.distinct(fits)
        causes = []
        for fit in shown:
            cause = self._cause(fit.hypothesis, search.evidence(fit, fits, tied), scope, rows)
            twins = search.twins(fit, fits) if cause.kind == "wrong_units" else []
            causes.append(
                cause.model_copy(
                    update={"tied": tied, "srid": twins[0].srid if twins else cause.srid}
                )
            )
        return causes

    def against(self, yardstick: Yardstick) -> list[Cause]:
        case, group, label = self.case, self.group, self.group.crs
        vertices = np.concatenate([group.inside.vertices, group.outside.vertices])
        covers_reference = case.snapshot and len(case.groups) == 1
        whole = Subject.of(vertices, self._hull if covers_reference else None)
        if self._in_0_360() and (fit := yardstick.fit(hypotheses.wrapped(label), whole, 0.999)):
            return self._causes([fit], self._scope)
        if label.definition and not (case.extent_breached or group.outside.count):
            return []  # rightly labelled and in place: only not in the CRS that was expected

        near, far = self._split(yardstick)
        divided = len(near) > 0 and len(far) > 0
        others = [case.expected, yardstick.ground.crs]
        fits = search.best_fits(
            yardstick, whole, label, others, least_inside=0.995 if divided else 0.9
        )
        if fits and not label.definition and same(fits[0].hypothesis.crs, yardstick.ground.crs):
            return []  # a label is missing, which the crs check says already
        if fits and not (divided and fits[0].proof == Proof.INSIDE):
            return self._causes(fits, self._scope)
        if causes := self._strays_among_the_rest(yardstick, far) or (
            divided and self._part(yardstick, near, far)
        ):
            return causes
        if divided:
            return []
        return self._change_of_area(yardstick, whole) if len(near) and len(case.groups) == 1 else []

    def _split(self, yardstick: Yardstick) -> tuple[Points, np.ndarray]:
        """The outline of the rows in or next to the reference, and the sampled rows past a gap."""
        ground, outside = yardstick.ground, self.group.outside.shapes
        corners = ground.place(self.group.crs, shapely.bounds(outside).reshape(-1, 2))
        beyond = np.minimum(ground.beyond(corners, MARGIN).reshape(-1, 2).min(axis=1), 1e30)
        size = 2 * float(np.hypot(*ground.half_size))
        widest_step = max(0.25, 2 / np.sqrt(self.case.reference_features)) * size + CLOSE_METERS
        steps = np.concatenate([[0], np.sort(beyond)])
        gaps = np.flatnonzero(np.diff(steps) > widest_step)
        is_far = beyond > steps[gaps[0]] if len(gaps) else np.zeros(len(beyond), dtype=bool)
        near = np.concatenate([self.group.inside.hull, shapely.get_coordinates(outside[~is_far])])
        return near, outside[is_far]

    def _part(self, yardstick: Yardstick, near: Points, far: np.ndarray) -> list[Cause]:
        """Some rows are in place, and others far away."""
        outside = self.group.outside
        rows = round(len(far) * outside.count / len(outside.shapes))
        vertices = shapely.get_coordinates(far)
        span = np.ptp(near, axis=0)
        scope = replace(
            self._scope,
            sound=_box(near, 0.01 * span + 1e-6),
            wrong=_box(vertices, 0.01 * np.ptp(vertices, axis=0) + 1e-6),
        )
        if len(outside.shapes) < outside.count:
            scope = replace(scope, wrong=_box(outside.hull, 1e-6))
        few = rows <= max(_FEW_ROWS, _FEW_SHARE * self.group.count) and 2 * rows < self.group.count
        if np.abs(vertices).max() < 1e-3:
            return [self._outliers(rows, "at 0, 0, where failed geocoding ends up", scope)]
        others = [self.case.expected, yardstick.ground.crs]
        fits = search.best_fits(
            yardstick, Subject.of(vertices, None), self.group.crs, others, least_inside=0.98
        )
        # A few rows can be moved onto the reference, or into its box, by chance.
        fits = [
            f
            for f in fits
            if not few
            or (
                f.hypothesis.kind != "shifted"
                and (f.proof < Proof.INSIDE or f.hypothesis.kind != "wrong_crs")
            )
        ]
        if fits:
            return self._causes(fits, scope, rows)
        furthest = float(
            yardstick.ground.beyond(yardstick.ground.place(self.group.crs, vertices)).max()
        )
        where = (
            f"up to {distance(furthest)} from the reference"
            if furthest < 4e7
            else "nowhere on Earth"
        )
        return [self._outliers(rows, where, scope)] if few else []

    def _strays_among_the_rest(self, yardstick: Yardstick, far: np.ndarray) -> list[Cause]:
        """Most rows lie on the reference's vertices, and the others would if they were moved."""
        if yardstick.share < 1:
            return []
        shapes = np.concatenate([self.group.inside.shapes, self.group.outside.shapes])[:5000]
        points, owners = shapely.get_coordinates(shapes, return_index=True)
        firsts = points[np.unique(owners, return_index=True)[1]]
        astray = shapes[yardstick.distances(yardstick.ground.place(self.group.crs, firsts)) > 1]
        if not _FEW_ROWS < len(astray) < 0.9 * len(shapes) or len(far) >= 0.5 * len(astray):
            return []
        subject = Subject.of(shapely.get_coordinates(astray), None)
        fits = search.best_fits(yardstick, subject, self.group.crs, [], least_inside=0.9)
        rows = round(len(astray) * self.group.count / len(shapes))
        scope = replace(self._scope, sound=_box(self._hull))
        advice = " They lie among the sound rows, so no command can pick them out: load them again."
        return [
            cause.model_copy(update={"fix": None, "message": cause.message + advice})
            for cause in self._causes(
                [fit for fit in fits if fit.proof == Proof.VERTICES], scope, rows
            )
        ]

    def _outliers(self, rows: int, where: str, scope: Scope) -> Cause:
        verb = "lies" if rows == 1 else "lie"
        return Cause(
            kind="outliers",
            message=f"{rows:,} of the {self.case.features:,} rows {verb} {where}. The rest are in place.",
            fix=self.case.target.drop(scope) if self.case.target else None,
            features=rows,
        )

    def _change_of_area(self, yardstick: Yardstick, whole: Subject) -> list[Cause]:
        """The coordinates are right, but cover more or less than the reference."""
        case, ground, label = self.case, yardstick.ground, self.group.crs
        placed = ground.place(label, np.concatenate([self._hull, whole.probes]))
        # How far the batch reaches past each side of the reference: negative where it falls short.
        sides = np.concatenate([-placed.min(axis=0), placed.max(axis=0)]) - np.tile(
            ground.half_size, 2
        )
        fit = yardstick.fit(hypotheses.as_labelled(label), whole, 0)
        in_place = (fit is not None and fit.proof < Proof.INSIDE and fit.metres < 1) or np.abs(
            sides
        ).min() < 1
        counts = f"{case.features:,} features against the reference's {case.reference_features:,}"
        furthest = int(np.abs(sides).argmax() if case.snapshot else sides.argmax())
        side = f"{distance(abs(sides[furthest]))} in the {('west', 'south', 'east', 'north')[furthest]}"
        more = case.features > case.reference_features and in_place
        if np.isfinite(sides).all() and sides[furthest] > 0 and (more or not case.snapshot):
            message = (
                f"The area has grown by {side}, with no gap between the old and the new"
                + (f": {counts}." if case.snapshot else ".")
                + " If that is real, let the batch through."
            )
            # New rows that share no vertex with the old ones say nothing of where they belong.
            tied = not (case.snapshot or yardstick.nearest(placed, 0) < 0.01)
            doubt = " A plain shift would look the same: look at the map first." * tied
            return [Cause(kind="grew", message=message + doubt, fix=case.accept_command, tied=tied)]
        if (
            case.snapshot
            and in_place
            and case.features < case.reference_features
            and sides[furthest] < 0
        ):
            message = (
                f"This is a part of the reference: {counts}, falling short by {side}. "
                "Load the rest, or if that is intended, judge it as an increment."
            )
            return [Cause(kind="partial", message=message, fix=case.incremental_command)]
        return []

    def _in_0_360(self) -> bool:
        label, (xmin, ymin, xmax, ymax) = self.group.crs, _box(self._hull)
        in_range = (
            xmin >= -180 - DEGREE_SLACK and xmax <= 360 and max(-ymin, ymax) <= 90 + DEGREE_SLACK
        )
        return (
            bool(label.definition)
            and horizontal(label).is_geographic
            and in_range
            and xmax > 180 + 0.01
        )

    def from_coordinates_alone(self) -> list[Cause]:
        group, label, scope = self.group, self.group.crs, self._scope
        if not label.definition:
            return []
        widest, tallest = np.abs(self._hull).max(axis=0)
        if horizontal(label).is_projected:
            return self._degrees_as_metres() if widest <= 180 and tallest <= 90 else []
        if widest <= 180.01 and tallest <= 90 + DEGREE_SLACK:
            return []
        if self._in_0_360() and not self.case.ground:
            return [self._cause(hypotheses.wrapped(label), f"They reach {widest:.6g}.", scope)]
        if group.inside.count and group.outside.count <= max(1, _FEW_SHARE * group.count):
            sound = _box(group.inside.hull, 1e-6)
            return [
                self._outliers(group.outside.count, "beyond ±180/±90", replace(scope, sound=sound))
            ]
        if widest <= 90 + DEGREE_SLACK and tallest <= 180 + DEGREE_SLACK:
            evidence = f"No latitude is {tallest:.6g}, and swapped they are all in range."
            return [self._cause(hypotheses.swapped(label), evidence, scope)]
        if group.inside.count or max(widest, tallest) < 1000:
            return []
        message = (
            f"These coordinates are projected, in metres or feet, but labelled {label.label}. "
            + (
                "No CRS for the reference's area fits them."
                if self.case.ground
                else "A reference would show which CRS they are in."
            )
        )
        return [Cause(kind="wrong_crs", message=message)]

    def _degrees_as_metres(self) -> list[Cause]:
        area, (lon, lat) = horizontal(self.group.crs).area_of_use, np.median(self._hull, axis=0)
        fits_area = (
            area
            and (lon - area.west + 1) % 360 <= ((area.east - area.west) % 360 or 360) + 2
            and area.south - 1 <= lat <= area.north + 1
        )
        if self.case.ground or not fits_area:
            return []
        evidence = "As degrees they lie within the area of that CRS. Their datum cannot be told."
        return [
            self._cause(
                hypotheses.relabelled(from_srid(4326), self.group.crs), evidence, self._scope
            )
        ]
