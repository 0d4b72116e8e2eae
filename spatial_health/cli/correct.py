"""`spatial-health correct`."""

import math
from pathlib import Path

from spatial_health.cli.console import opened, say
from spatial_health.cli.flags import Given, flag, with_options
from spatial_health.config.completeness import require_complete
from spatial_health.config.options import Options
from spatial_health.config.output_files import ROWS
from spatial_health.config.scopes import Scope
from spatial_health.geo import crs as crs_tools
from spatial_health.inputs.output_guard import require_harmless
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import Crs

_BOX = "XMIN,YMIN,XMAX,YMAX"


@with_options(
    Options.named(Scope.FILES),
    path="Files, folders or globs.",
    srid="The CRS of a CSV that has none.",
)
def command(
    given: Given,
    output: Path = flag("--output FILE", "The copy: .gpkg or .parquet.", ...),
    affine: str | None = flag("--affine A,B,C,D,DX,DY", "x becomes A*x+B*y+DX, and y C*x+D*y+DY."),
    wrap_longitudes: bool = flag("--wrap-longitudes", "Subtract 360 from longitudes over 180."),
    from_crs: str | None = flag(
        "--from-crs CRS", "The true CRS of the coordinates, after any other fix."
    ),
    to_crs: str | None = flag("--to-crs CRS", "Reproject to this."),
    within: str | None = flag(f"--within {_BOX}", "Only the rows that lie within this box."),
    not_within: str | None = flag(
        f"--not-within {_BOX}", "Only the rows that do not lie within this box."
    ),
    set_aside: Path | None = flag("--set-aside FILE", "Move those rows here, unchanged."),
) -> None:
    """Copy files with their coordinates corrected and every value kept, as a diagnosis suggests."""
    from spatial_health.remedies.correct_file import correct
    from spatial_health.remedies.correction import Correction

    options = Options.of(given)
    if not options.path:
        raise ConfigError("nothing to correct: give a path")
    require_complete(options, has_data=False)
    named = {"--output": output, "--set-aside": set_aside}
    require_harmless({flag: (path, ROWS) for flag, path in named.items() if path}, options)
    correction = Correction(
        affine=_numbers("--affine", affine, 6),
        wrap_longitudes=wrap_longitudes,
        from_crs=_crs("--from-crs", from_crs),
        to_crs=_crs("--to-crs", to_crs),
        within=_box("--within", within),
        not_within=_box("--not-within", not_within),
    )
    if set_aside and (correction.changes_rows or not correction.picks_rows):
        raise ConfigError("--set-aside goes with --within or --not-within, and with no correction")
    output = output.expanduser()
    set_aside = set_aside and set_aside.expanduser()
    with opened(options, needs_geometry=True) as inputs:
        lines = correct(inputs.batch_files, correction, output, set_aside)
    say(*lines)


def _numbers(flag: str, text: str | None, count: int) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        numbers = ()
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise ConfigError(f"{flag} takes {count} numbers with commas between them, not {text!r}")
    return numbers


def _box(flag: str, text: str | None) -> tuple[float, ...] | None:
    if (box := _numbers(flag, text, 4)) and (box[0] > box[2] or box[1] > box[3]):
        raise ConfigError(f"{flag} takes {_BOX}, with each minimum first, not {text!r}")
    return box


def _crs(flag: str, text: str | None) -> Crs | None:
    if text is None:
        return None
    crs = crs_tools.from_srid(int(text)) if text.isdecimal() else crs_tools.from_definition(text)
    return crs_tools.require_known(crs, flag)
