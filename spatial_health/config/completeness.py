"""Whether options describe a run that can be made, and that writes over none of its own data."""

from pathlib import Path

from spatial_health.config.options import OUTPUT_FILES, Options, as_list
from spatial_health.model.errors import ConfigError

_DATA_OUTPUTS = (".gpkg", ".parquet", ".geoparquet")


def require_complete(options: Options, *, has_data: bool) -> None:
    """Raise unless the options, now merged from everywhere, describe a check."""
    if has_data and (options.path or options.table):
        raise ConfigError("data in memory cannot be checked together with a path or a table")
    if not (has_data or options.path or options.table or options.batch_id is not None):
        raise ConfigError("nothing to check: give a path, a table, a batch id or a dataset")
    if options.offenders and not str(options.offenders).lower().endswith(".gpkg"):
        raise ConfigError("offenders is a GeoPackage: end its name in .gpkg")
    if options.clean_rows and not str(options.clean_rows).lower().endswith(_DATA_OUTPUTS):
        raise ConfigError(
            "clean_rows is a GeoPackage or GeoParquet: end its name in .gpkg or .parquet"
        )
    outputs = {option: output for option in OUTPUT_FILES if (output := getattr(options, option))}
    for option, output in outputs.items():
        _require_apart_from_inputs(options, option, output)
    if len({Path(output).expanduser().resolve() for output in outputs.values()}) < len(outputs):
        raise ConfigError(f"each of {', '.join(outputs)} needs a file of its own")
    needs = {
        "reference_where": "reference_table",
        "reference_layer": "reference",
        "x_column": "y_column",
        "y_column": "x_column",
    }
    for option, needed in needs.items():
        if getattr(options, option) and not getattr(options, needed):
            raise ConfigError(f"{option} needs {needed}")


def _require_apart_from_inputs(options: Options, option: str, output: str | Path) -> None:
    """An output must not overwrite the data, nor become a part of the next batch."""
    written = Path(output).expanduser().resolve()
    inputs = options.path, options.reference, options.expectations.within
    for path in [path for paths in inputs for path in as_list(paths or ())]:
        read = Path(path).expanduser().resolve()
        in_batch = written.is_relative_to(read) or written.match(str(read))
        if written == read or (in_batch and written.suffix.lower() in _DATA_OUTPUTS):
            raise ConfigError(f"{option} would be written over or among the data in {path}")
