"""The causes that the coordinates show without a reference."""

import numpy as np

from spatial_health.diagnosis import hypotheses
from spatial_health.diagnosis.case import FEW_SHARE, Suspects
from spatial_health.geo.crs import from_srid, horizontal
from spatial_health.geo.geodesy import in_area
from spatial_health.model.places import MAX_LATITUDE, MAX_LONGITUDE
from spatial_health.model.report import Cause


def causes(suspects: Suspects) -> list[Cause]:
    group = suspects.group
    label = suspects.group.crs
    has_reference = bool(suspects.case.fitter)
    if not label.definition:
        return []
    widest, tallest = np.abs(group.corners).max(axis=0)
    if horizontal(label).is_projected:
        may_be_degrees = widest <= 180 and tallest <= 90 and not has_reference
        return _degrees_as_metres(suspects) if may_be_degrees else []
    if widest <= MAX_LONGITUDE and tallest <= MAX_LATITUDE:
        return []
    if suspects.in_0_360() and not has_reference:
        return [suspects.cause(hypotheses.wrapped(label), f"They reach {widest:.6g}.")]
    if group.count > group.outside and group.outside <= max(1, FEW_SHARE * group.count):
        outside = np.ones(len(group.outside_boxes), dtype=bool)
        part = suspects.scope.narrowed(group, outside, group.inside_corners)
        return [suspects.outliers("beyond ±180/±90", part)]
    if widest <= MAX_LATITUDE and tallest <= MAX_LONGITUDE:
        evidence = f"No latitude is {tallest:.6g}, and swapped they are all in range."
        return [suspects.cause(hypotheses.swapped(label), evidence)]
    if group.count > group.outside or max(widest, tallest) < 1000:
        return []
    message = f"These coordinates are projected, in metres or feet, but labelled {label.label}. "
    if has_reference:
        message += "No CRS for the reference's area fits them."
    else:
        message += "A reference would show which CRS they are in."
    return [Cause(kind="wrong_crs", message=message)]


def _degrees_as_metres(suspects: Suspects) -> list[Cause]:
    label = suspects.group.crs
    lon, lat = np.median(suspects.group.corners, axis=0)
    if not ((area := horizontal(label).area_of_use) and in_area(area, lon, lat, 1, 1)):
        return []
    evidence = "As degrees they lie within the area of that CRS. Their datum cannot be told."
    return [suspects.cause(hypotheses.relabelled(from_srid(4326), label), evidence)]
