"""A copy of a file as a GeoPackage, with its invalid geometries repaired as they would be in a table."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pyogrio.errors import DataLayerError, DataSourceError, FieldError

from spatial_health.common.atomic_write import atomic_write
from spatial_health.common.parallel import on_all_cores
from spatial_health.geo import faults
from spatial_health.geo.rows import Rows, assess
from spatial_health.measures.base import Request
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.faults import FAULTS
from spatial_health.measures.places import PLACES
from spatial_health.model.errors import ConfigError, first_line
from spatial_health.remedies.repair_attributes import Attributes
from spatial_health.remedies.repair_geometry import Left, repaired, unchanged
from spatial_health.remedies.repair_geopackage import GeoPackageCopy
from spatial_health.remedies.repair_outcome import Outcome
from spatial_health.sources.file_source import FileSource


def repair(source: FileSource, max_area_change: float, output: Path | None) -> Outcome:
    profile = source.measure(Request((COUNTS, FAULTS, PLACES)))
    groups = [group for group in profile.groups if group.extent] or profile.groups[:1]
    if len(source.readings) != 1 or len(groups) > 1 or profile.tiles:
        raise ConfigError("repair takes one vector file, in one CRS")
    if profile.damage:
        raise ConfigError(f"a repair cannot bring back lost rows: {profile.damage[0]}")
    (reading,) = source.readings
    if not reading.opens_in_gdal or reading.name.lower().endswith(".gz"):
        raise ConfigError(f"repair cannot keep the attributes of {reading.name}: convert it first")
    if source.is_remote and not output:
        raise ConfigError("--output must say where the repaired copy of a remote file goes")
    stem = Path(source.patterns[0])
    output = output or stem.with_name(f"{stem.name.partition('.')[0]}_repaired.gpkg")
    if output.suffix.lower() != ".gpkg" or output.exists():
        raise ConfigError(
            f"--output must name a .gpkg file that does not exist yet, unlike {output}"
        )

    outcome = Outcome(source.label, applied=True)
    if not profile.bad_rows:
        return outcome
    geometries = (
        geometry
        for rows in on_all_cores(assess, source.chunks())
        for geometry in _repair_chunk(rows, max_area_change, outcome)
    )
    crs = groups[0].crs.definition if groups else None
    with atomic_write(output, DataSourceError, DataLayerError) as draft, _refusing(reading.name):
        copy = GeoPackageCopy(Attributes(reading))
        written = copy.write(
            draft,
            geometries,
            layer=reading.layer or reading.path.stem,
            crs=crs,
            SPATIAL_INDEX=faults.NON_FINITE not in profile.faults,  # it cannot take those
        )
        if written != profile.features:
            raise ValueError("they cannot be matched to its rows: convert it first")
    outcome.next_step = f"Wrote {output}. The original is unchanged."
    if copy.as_text:
        names = ", ".join(map(repr, sorted(copy.as_text)))
        outcome.next_step += f" Kept as text, since no GeoPackage type fits them: {names}."
    return outcome


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    """Turns the reason why attributes cannot be kept into an error for the user."""
    refusal = f"cannot keep the attributes of {name}"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of the faults that are left
            yield
    except UnicodeError as error:
        raise ConfigError(
            f"{refusal}: its text is not UTF-8 ({error}). "
            "Save it as UTF-8, or name a Shapefile's encoding in a .cpg file"
        ) from None
    except (ValueError, FieldError, pa.ArrowException) as error:
        raise ConfigError(f"{refusal}: {first_line(error)}") from None


def _repair_chunk(rows: Rows, max_area_change: float, outcome: Outcome) -> list[bytes | None]:
    if rows.chunk.spherical:
        raise ConfigError(
            "a GeoPackage cannot keep spherical edges: load the file as geography, and repair that"
        )
    values = [unchanged(rows, index) for index in range(len(rows))]
    for index, (reason, _) in sorted(rows.faults.items()):
        if isinstance(result := repaired(rows, index, max_area_change), Left):
            lost = values[index] is None and reason != faults.MISSING
            why = result.why + ("; the copy has no geometry for it" if lost else "")
            outcome.leave(rows.chunk.row(index).id, reason, why)
        else:
            values[index] = result
            outcome.by_reason[reason] += 1
    return values
