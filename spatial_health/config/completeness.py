"""Whether options describe a run that can be made."""

from spatial_health.config.options import Options
from spatial_health.model.errors import ConfigError


def require_complete(options: Options, *, has_data: bool) -> None:
    """Raise unless the options, now merged from everywhere, describe a check."""
    if has_data and (options.path or options.table):
        raise ConfigError("data in memory cannot be checked together with a path or a table")
    if not (has_data or options.path or options.table or options.batch_id is not None):
        raise ConfigError("nothing to check: give a path, a table, a batch id or a dataset")
    needs = {
        "reference_where": "reference_table",
        "reference_layer": "reference",
        "reference_encoding": "reference",
        "x_column": "y_column",
        "y_column": "x_column",
    }
    for option, needed in needs.items():
        if getattr(options, option) and not getattr(options, needed):
            raise ConfigError(f"{option} needs {needed}")
