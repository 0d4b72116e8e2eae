"""Finds columns that have a generated default, but whose values came from the loader."""

import re

from spatial_health.common.quoting import sql_quoted
from spatial_health.common.statements import Template
from spatial_health.measures.base import Column
from spatial_health.sources.postgis.connection import Session
from spatial_health.sources.postgis.selection import Selection

_TESTS = {"D": "loaded_time", "N": "loaded_number"}
"""The SQL file for each type category. UUIDs have no test: a loader's look the same as generated ones."""


def filled_by_loader(session: Session, selection: Selection) -> frozenset[str]:
    columns = [c for c in selection.attribute_columns if c.generated and c.category in _TESTS]
    if not columns:
        return frozenset()

    def test(column: Column) -> str:
        name = sql_quoted(column.name, "'")
        sequence = f"pg_get_serial_sequence(:'relation_name', {name})"
        condition = Template.of_file(f"postgis/facts/{_TESTS[column.category]}")
        pieces = {":sequence": sequence, ":column": column.sql}
        own = re.sub("|".join(pieces), lambda found: pieces[found[0]], condition)
        return f"CASE WHEN {own}\nTHEN {name} END"

    (found,) = session.fetch(
        "loaded_columns",
        **selection.variables,
        relation_name=selection.relation.label,
        tests=Template(", ".join(map(test, columns))),
        columns=Template(", ".join(column.sql for column in columns)),
    )
    return frozenset(found.names)
