"""Evaluates expectations and rules in the database."""

from collections.abc import Sequence

import psycopg

from spatial_health.common.statements import Template
from spatial_health.geo.faults import finite_point
from spatial_health.measures.base import Table, id_of
from spatial_health.measures.condition import Condition
from spatial_health.measures.flag import Flagged
from spatial_health.measures.rules import SqlRule, cannot_run
from spatial_health.model.errors import first_line
from spatial_health.model.rows import MAX_OFFENDERS, Offender
from spatial_health.sources.postgis.connection import Session
from spatial_health.sources.postgis.scan import sortable_id
from spatial_health.sources.postgis.selection import Selection

_ABOUT_THE_RULE = (
    psycopg.ProgrammingError,
    psycopg.DataError,
    psycopg.InternalError,
    psycopg.NotSupportedError,
)


def as_array(conditions: Sequence[Condition], table: Table) -> Template:
    """A SQL array with one boolean per condition: true if the row breaks it."""
    flags = (
        f"({condition.sql_for(table)}) IS NOT FALSE"
        for condition in conditions
        if condition.sql_for
    )
    return Template(f"ARRAY[{', '.join(flags)}]::boolean[]")


def evaluate(
    session: Session, selection: Selection, conditions: Sequence[Condition], table: Table
) -> dict[str, Flagged]:
    rules = [condition for condition in conditions if isinstance(condition, SqlRule)]
    for rule in rules:
        # A read-only transaction still lets a function read the server's files, or open a connection.
        for found in session.fetch("volatile_functions", names=sorted(rule.functions)):
            raise cannot_run(
                rule.rule_name, f"{found.name} may have side effects, and is not allowed"
            )

    def flagged(some: Sequence[Condition]) -> dict[str, Flagged]:
        variables = selection.variables | {
            "flags": as_array(some, table),
            "sortable_id": sortable_id(selection),
        }
        with session.planning(enable_sort="on"):
            rows = session.fetch("conditions", **variables, max_offenders=MAX_OFFENDERS)
        return {
            condition.name: Flagged(
                count=max((row.total for row in rows if row.number == number), default=0),
                offenders=tuple(
                    Offender(
                        id=id_of(row.row_id),
                        reason=condition.reason,
                        location=None if row.x is None else finite_point(row.x, row.y),
                    )
                    for row in rows
                    if row.number == number
                ),
            )
            for number, condition in enumerate(some, 1)
        }

    try:
        return flagged(conditions)
    except _ABOUT_THE_RULE:
        for rule in rules:  # find the rule that caused the error
            try:
                flagged([rule])
            except _ABOUT_THE_RULE as error:
                raise rule.blame(error.diag.message_primary or first_line(error)) from None
        raise
