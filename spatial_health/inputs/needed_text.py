"""Works out which text columns must be decoded, because the options use them."""

from spatial_health.common.names import ID_COLUMNS
from spatial_health.config.options import Options
from spatial_health.model.sql_condition import SqlCondition
from spatial_health.sources.text import NeededText


def needed_text(options: Options) -> NeededText:
    expect, rules = options.expectations, options.row_rules
    in_sql = [name for rule in rules if rule.sql for name in SqlCondition.of(rule.sql).names]
    columns = [*expect.allowed, *in_sql, *(link.column for link in expect.links if link.column)]
    if options.offenders or options.offenders_table:  # other programs join on their ids
        columns += [options.id_column] if options.id_column else ID_COLUMNS
    named = [*columns, *expect.columns, *expect.row_columns]
    return NeededText(
        columns=tuple(columns),
        names=not all(name.isascii() for name in [*named, options.id_column or ""]),
        everything=any(rule.function for rule in rules),  # a function may ask for any column
    )
