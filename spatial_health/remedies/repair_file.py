"""Writes a copy of a file with its invalid geometries repaired."""

from pathlib import Path

from spatial_health.common.atomic_write import Draft
from spatial_health.config.output_files import ROWS
from spatial_health.geo import faults
from spatial_health.geo.rows import Rows
from spatial_health.model.errors import ConfigError
from spatial_health.remedies.file_copy import FileToCopy, as_sentences
from spatial_health.remedies.repair_geometry import Left, repaired, unchanged
from spatial_health.remedies.repair_outcome import Outcome
from spatial_health.sources.file_source import FileSource
from spatial_health.writing.layer_file import LayerFile


def repair(source: FileSource, max_area_change: float, output: Path | None) -> Outcome:
    data = FileToCopy(source, "repair")
    if len(source.readings) != 1:
        raise ConfigError("repair takes one vector file")
    (reading,) = source.readings
    if source.is_remote and not output:
        raise ConfigError("--output must say where the repaired copy of a remote file goes")
    stem = Path(source.patterns[0]).expanduser()
    output = output or stem.with_name(f"{stem.name.partition('.')[0]}_repaired.gpkg")
    if output.suffix.lower() not in ROWS.suffixes or output.exists():
        raise ConfigError(
            f"--output must name a .gpkg or .parquet file that does not exist yet, unlike {output}"
        )

    outcome = Outcome(source.label, applied=True)
    if not data.profile.bad_rows:
        return outcome
    with LayerFile() as file, Draft(output) as draft:
        for rows in data.rows():
            if rows.chunk.spherical and output.suffix.lower() == ".gpkg":
                raise ConfigError("a GeoPackage cannot keep spherical edges: write .parquet")
            file.add(rows.chunk, rows.indices, _repair_chunk(rows, max_area_change, outcome))
        remarks = file.write(draft, data.crs, reading.layer or reading.path.stem)
        draft.publish()
    wrote = f"Wrote {output}. The original is unchanged."
    outcome.next_step = " ".join([wrote, *as_sentences(remarks)])
    return outcome


def _repair_chunk(rows: Rows, max_area_change: float, outcome: Outcome) -> list[bytes | None]:
    values = [unchanged(rows, index) for index in range(len(rows))]
    for index, (reason, _) in sorted(rows.faults.items()):
        if isinstance(result := repaired(rows, index, max_area_change), bytes):
            values[index] = result
        elif values[index] is None and reason != faults.MISSING:
            result = Left(f"{result.why}; the copy has no geometry for it")
        outcome.add(rows.chunk.row(index).id, reason, result)
    return values
