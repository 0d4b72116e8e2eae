"""A copy of some files, with the coordinates of their rows corrected, or some rows set aside."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from spatial_health.common.atomic_write import Draft
from spatial_health.common.wording import plural
from spatial_health.geo.crs import horizontal, same, vertical
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import Crs
from spatial_health.remedies.correction import Correction
from spatial_health.remedies.file_copy import FileToCopy, as_sentences
from spatial_health.sources.file_source import FileSource
from spatial_health.writing.layer_file import LayerFile


def correct(
    source: FileSource, correction: Correction, output: Path, set_aside: Path | None
) -> list[str]:
    """Write the corrected copy, and return the lines to print."""
    data = FileToCopy(source, "correct")
    crs = correction.to_crs or correction.from_crs or data.crs
    if correction.picks_rows and data.crs.definition and not same(crs, data.crs):
        raise ConfigError(
            f"the rows that are not selected stay in {data.crs.label}: give that as --to-crs"
        )
    stays_spherical = not (correction.to_crs and horizontal(correction.to_crs).is_projected)
    corrected = unreadable = 0
    with LayerFile() as kept, LayerFile() as aside, ExitStack() as stack:
        for rows in data.rows():
            _require_same_heights(rows.chunk.crs, correction.from_crs, correction.to_crs)
            picked = np.flatnonzero(correction.picked(rows))
            shapes = np.array([*map(rows.iso_wkb, range(len(rows)))], dtype=object)
            unreadable += sum(
                new is None and old is not None
                for new, old in zip(shapes, rows.chunk.wkb, strict=True)
            )
            left = np.delete(rows.indices, picked) if set_aside else rows.indices
            if set_aside:
                aside.add(rows.chunk, picked, shapes[picked].tolist())
            elif correction.changes_rows:
                shapes[picked] = np.array(
                    correction.applied(shapes[picked].tolist(), data.crs), object
                )
                corrected += len(picked)
            chunk = rows.chunk if stays_spherical else replace(rows.chunk, spherical=False)
            kept.add(chunk, left, shapes[left].tolist())

        files = {set_aside: aside, output: kept}
        lines = []
        drafts = [stack.enter_context(Draft(path)) for path in files if path]
        for draft in drafts:
            remarks = (file := files[draft.path]).write(draft, crs)
            lines += [f"Wrote {plural(file.rows, 'row')} to {draft.path}.", *as_sentences(remarks)]
        for draft in drafts:
            draft.publish()
    if corrected:
        lines.append(f"Corrected {plural(corrected, 'row')}.")
    if unreadable:
        lines.append(f"The copy has no geometry for {plural(unreadable, 'unreadable row')}.")
    return [*lines, "The originals are unchanged."]


def _require_same_heights(*systems: Crs | None) -> None:
    if len({vertical(crs.with_heights) for crs in systems if crs and crs.with_heights}) > 1:
        raise ConfigError("correct cannot change the height system: name a CRS without heights")
