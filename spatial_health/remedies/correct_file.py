"""A copy of some files, with the coordinates of their rows corrected, or some rows set aside."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from spatial_health.common.atomic_write import Draft
from spatial_health.common.wording import plural
from spatial_health.geo.crs import same
from spatial_health.model.errors import ConfigError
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
    corrected = unreadable = 0
    with ExitStack() as stack:
        kept, aside = stack.enter_context(LayerFile()), stack.enter_context(LayerFile())
        for rows in data.rows():
            picked = correction.picked(rows)
            shapes = np.array([*map(rows.iso_wkb, range(len(rows)))], dtype=object)
            unreadable += sum(
                new is None and old is not None
                for new, old in zip(shapes, rows.chunk.wkb, strict=True)
            )
            indices = np.flatnonzero(picked)
            if set_aside:
                aside.add(rows.chunk, indices, shapes[indices].tolist())
                kept.add(rows.chunk, np.flatnonzero(~picked), shapes[~picked].tolist())
            else:
                shapes[indices] = np.array(correction.applied(rows, indices, data.crs), object)
                kept.add(rows.chunk, rows.indices, shapes.tolist())
                corrected += len(indices) * correction.changes_rows

        lines, drafts = [], []
        for path, file in [(set_aside, aside)] * bool(set_aside) + [(output, kept)]:
            assert path is not None
            drafts.append(draft := stack.enter_context(Draft(path)))
            remarks = file.write(draft, crs)
            lines += [f"Wrote {plural(file.rows, 'row')} to {path}.", *as_sentences(remarks)]
        for draft in drafts:
            draft.publish()
    if corrected:
        lines.append(f"Corrected {plural(corrected, 'row')}.")
    if unreadable:
        lines.append(f"The copy has no geometry for {plural(unreadable, 'unreadable row')}.")
    return [*lines, "The originals are unchanged."]
