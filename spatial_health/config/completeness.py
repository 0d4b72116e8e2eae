"""Validates that the merged options describe a complete run."""

from spatial_health.config.options import Options
from spatial_health.model.errors import ConfigError


def require_complete(options: Options, *, has_data: bool) -> None:
    """Raise `ConfigError` if an option is missing or contradicts another."""
    named = options.path or options.table or options.schema
    if has_data and named:
        raise ConfigError("data in memory cannot be checked together with a path or a table")
    if not (has_data or named or options.batch_id is not None):
        raise ConfigError("nothing to check: give a path, a table, a batch id or a dataset")
    for option in ("layers", "reference_schema"):
        if getattr(options, option) and (options.layer or not (options.path or options.schema)):
            raise ConfigError(f"{option} is for a delivery: give a path or a schema, and no layer")
    if options.schema and options.layer:
        raise ConfigError("pick one table of a schema with table, and not with layer")
    if any(own.load == "changes" for own in options.layer_options.values()):
        raise ConfigError("a load of changes is for one layer: give that a dataset of its own")
    if options.load == "changes" and not options.id_column:
        raise ConfigError("a load of changes needs id_column, to tell which rows it replaces")
    if options.load == "changes" and options.clean_rows:
        raise ConfigError("clean_rows is not for a load of changes: `export` writes their result")
    if options.deleted and options.load is None:
        raise ConfigError("deleted applies only if load is set to changes")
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
