"""The causes that the coordinates show without a reference."""

import numpy as np

from spatial_health.diagnosis import hypotheses
from spatial_health.diagnosis.case import FEW_SHARE, Suspects
from spatial_health.geo.crs import from_srid, horizontal
from spatial_health.geo.geodesy import in_area
from spatial_health.model.places import DEGREE_SLACK
from spatial_health.model.report import Cause


def causes(suspects: Suspects) -> list[Cause]:
    group, label, scope = suspects.group, suspects.group.crs, suspects.scope
    if not label.definition:
        return []
    widest, tallest = np.abs(group.corners).max(axis=0)
    if horizontal(label).is_projected:
        return _degrees_as_metres(suspects) if widest <= 180 and tallest <= 90 else []
    if widest <= 180.01 and tallest <= 90 + DEGREE_SLACK:
        return []
    if suspects.in_0_360() and not suspects.case.plane:
        return [suspects.cause(hypotheses.wrapped(label), f"They reach {widest:.6g}.", scope)]
    if group.count > group.outside and group.outside <= max(1, FEW_SHARE * group.count):
        outside = np.ones(len(group.outside_boxes), dtype=bool)
        return [
            suspects.outliers(
                "beyond ±180/±90", scope.narrowed(group, outside, group.inside_corners)
            )
        ]
    if widest <= 90 + DEGREE_SLACK and tallest <= 180 + DEGREE_SLACK:
        evidence = f"No latitude is {tallest:.6g}, and swapped they are all in range."
        return [suspects.cause(hypotheses.swapped(label), evidence, scope)]
    if group.count > group.outside or max(widest, tallest) < 1000:
        return []
    message = (
        f"These coordinates are projected, in metres or feet, but labelled {label.label}. "
        + (
            "No CRS for the reference's area fits them."
            if suspects.case.plane
            else "A reference would show which CRS they are in."
        )
    )
    return [Cause(kind="wrong_crs", message=message)]


def _degrees_as_metres(suspects: Suspects) -> list[Cause]:
    area, (lon, lat) = (
        horizontal(suspects.group.crs).area_of_use,
        np.median(suspects.group.corners, axis=0),
    )
    fits_area = area and in_area(area, lon, lat, 1, 1)
    if suspects.case.plane or not fits_area:
        return []
    evidence = "As degrees they lie within the area of that CRS. Their datum cannot be told."
    return [
        suspects.cause(
            hypotheses.relabelled(from_srid(4326), suspects.group.crs), evidence, suspects.scope
        )
    ]
