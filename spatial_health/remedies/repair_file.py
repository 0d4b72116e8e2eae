"""Writes a copy of a file with its invalid geometries repaired."""

import re
from collections.abc import Callable
from itertools import filterfalse
from pathlib import Path

from spatial_health.common.atomic_write import Draft
from spatial_health.config.output_files import ROWS
from spatial_health.geo import faults
from spatial_health.geo.rows import Rows
from spatial_health.model.errors import ConfigError
from spatial_health.remedies.file_copy import FileToCopy, as_sentences
from spatial_health.remedies.repair_geometry import Left, repaired, unchanged
from spatial_health.remedies.repair_outcome import Outcome
from spatial_health.sources import discovery, formats
from spatial_health.sources.file_source import FileSource
from spatial_health.writing.layer_file import LayerFile

_EXTENSION = re.compile(r"(\.[a-z]\w*)?(\.gz|\.zip)?$", re.IGNORECASE)


def repair(
    source: FileSource, max_area_change: float, output: Path | None, is_read: Callable[[Path], bool]
) -> Outcome:
    """`is_read` says whether a later check would take a file at that path for part of a batch."""
    data = FileToCopy(source, "repair")
    if len(source.readings) != 1:
        raise ConfigError("repair takes one vector file")
    (reading,) = source.readings
    if source.is_remote and not output:
        raise ConfigError("--output must say where the repaired copy of a remote file goes")
    outcome = Outcome(source.label, applied=True)
    if not output:
        if not data.profile.bad_rows:
            return outcome
        named = Path(source.patterns[0]).expanduser()
        if not named.exists():  # a glob
            named = next(filterfalse(formats.is_document, discovery.matching(named)), named)
        output = named.with_name(f"{_EXTENSION.sub('', named.name)}_repaired.gpkg")
        if is_read(output):
            raise ConfigError(f"{output} would be checked as part of the data: set --output")
    if output.suffix.lower() not in ROWS.suffixes or output.exists():
        raise ConfigError(
            f"--output must name a .gpkg or .parquet file that does not exist yet, unlike {output}"
        )

    with LayerFile() as file, Draft(output) as draft:
        for rows in data.rows():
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
