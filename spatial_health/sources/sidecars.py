"""Sidecar files, which share the data file's name but not its extension."""

from pathlib import Path

from spatial_health.geo import crs as crs_tools
from spatial_health.model.places import Crs


def sidecar(path: Path, suffix: str) -> Path | None:
    candidates = (path.with_suffix(suffix), path.with_suffix(suffix.upper()))
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def prj_crs(path: Path) -> Crs:
    """The CRS in the `.prj` beside a file."""
    prj = sidecar(path, ".prj")
    return crs_tools.from_definition(prj and prj.read_text("utf-8-sig", errors="replace").strip())
