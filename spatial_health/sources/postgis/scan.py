"""The one scan of a table: the queries of all measures, joined into one statement."""

from collections.abc import Mapping
from typing import Any

from spatial_health.common.quoting import sql_quoted
from spatial_health.common.statements import Template
from spatial_health.geo.faults import NON_FINITE_PATTERN
from spatial_health.measures.base import NO_ID, Query, Request, Table
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.measures.columns import COLUMNS, as_declared
from spatial_health.measures.counts import COUNTS
from spatial_health.model.places import MAX_COORDINATE
from spatial_health.model.profile import Counts, Profile, merge_profiles
from spatial_health.model.rows import ID_WIDTH, MAX_OFFENDERS, Row
from spatial_health.sources.postgis.connection import Session
from spatial_health.sources.postgis.selection import Selection

_UNDECIDED = -1


def scan(session: Session, selection: Selection, request: Request, table: Table) -> Profile:
    results: dict[int, list[Any]] = {}
    for row in session.fetch("profile", **variables_of(selection, request, table)):
        results.setdefault(row.measure, []).append(row.result)
    states = {
        measure.name: measure.of_groups(results.get(number, []), table)
        for number, measure in enumerate(request.measures)
    }
    profile = Profile(states=states)
    if undecided := results.get(_UNDECIDED):
        profile = profile.merge(_measure_on_client(undecided, selection, request, table))
        if COLUMNS in profile:
            declared = as_declared(profile[COLUMNS], table)
            profile = Profile(states={**profile.states, COLUMNS.name: declared})
    return profile


def hashed(session: Session, selection: Selection, table: Table) -> Profile:
    """The same count and checksum as `scan`, without validating geometries."""
    query = CHECKSUM.query(table)
    request = Request((COUNTS, CHECKSUM))
    found = session.fetch(
        "checksum",
        **selection.variables,
        facts=named_columns(query.facts),
        sums=named_columns({name: f"sum({term})" for name, term in query.sums.items()}),
    )[0]
    if found.undecided:  # those rows must be hashed on the client, as in a check
        return scan(session, selection, request, table)
    sums = CHECKSUM.of_groups([found._asdict()], table)
    return Profile(states={COUNTS.name: Counts(features=found.features), CHECKSUM.name: sums})


def variables_of(selection: Selection, request: Request, table: Table) -> dict[str, object]:
    """The variables of sql/postgis/profile.sql."""
    queries = [measure.query(table) for measure in request.measures]
    facts = {name: fact for query in queries for name, fact in query.facts.items()}
    # What several measures ask for is computed once.
    keys = list(dict.fromkeys(key for query in queries for key in query.keys.values()))
    sums = [f"{f}({value})" for query in queries for f, _, value in _aggregates(query)]
    aliases = {value: f"c{n}" for n, value in enumerate(dict.fromkeys([*keys, *sums]))}
    return selection.variables | {
        "facts": named_columns(facts),
        "keys": named_columns({aliases[key]: key for key in keys}),
        "aggregates": named_columns({aliases[each]: each for each in sums}),
        "key_positions": Template(", ".join(map(str, [1, *range(3, len(keys) + 3)]))),
        "summaries": Template("".join(_summary(n, q, aliases) for n, q in enumerate(queries))),
        "attributes": selection.values_as_text(wanted=request.reads_attributes),
        "sortable_id": sortable_id(selection),
        "x": Template.of_file("postgis/facts/x"),
        "max_coordinate": MAX_COORDINATE,
        "non_finite": NON_FINITE_PATTERN,
        "max_offenders": MAX_OFFENDERS,
    }


def sortable_id(selection: Selection) -> Template:
    """A non-null id that sorts like `Row.order`. Integers stay integers, which is faster."""
    if selection.integer_id():
        return Template(f"coalesce(:row_id, '{NO_ID}'::bigint)")
    return Template(f"""format('%{ID_WIDTH}s', (:row_id)::text) COLLATE "C" """)


def _quoted(name: str) -> str:
    return sql_quoted(name, '"')


def named_columns(expressions: Mapping[str, str]) -> Template:
    """Further items of a select list, each with a leading comma."""
    items = (f",\n        {value} AS {_quoted(name)}" for name, value in expressions.items())
    return Template("".join(items))


def _aggregates(query: Query) -> list[tuple[str, str, str]]:
    """Only sum, min and max, since partial results of these can be aggregated again."""
    by_function = {"sum": query.sums, "min": query.minimums, "max": query.maximums}
    return [
        (function, *item) for function, values in by_function.items() for item in values.items()
    ]


def _summary(number: int, query: Query, aliases: Mapping[str, str]) -> str:
    keys = [aliases[key] for key in query.keys.values()]
    columns = [f"{aliases[key]} AS {_quoted(name)}" for name, key in query.keys.items()]
    columns += [
        f"{f}({aliases[f'{f}({value})']}) AS {_quoted(name)}"
        for f, name, value in _aggregates(query)
    ]
    groups = (
        f"SELECT {', '.join([*columns, 'sum(features)::bigint AS features'])} FROM grouped "
        f"WHERE undecided IS NULL GROUP BY {', '.join(keys) or '()'} HAVING count(*) > 0"
    )
    return (
        f"UNION ALL SELECT {number}, row_to_json(summary) FROM (\n"
        f"WITH groups AS ({groups})\nSELECT * FROM (\n{query.summary}\n) AS own\n) AS summary\n"
    )


def _measure_on_client(
    groups: list[Any], selection: Selection, request: Request, table: Table
) -> Profile:
    from spatial_health.geo.rows import assess
    from spatial_health.sources.postgis.rows import TableRow, chunks_of

    rows = [
        TableRow(**g["row"] | {"wkb": bytes.fromhex(g["row"]["wkb"])})
        for g in sorted(groups, key=lambda group: Row(id=group["row"]["id"]).order)
        for _ in range(g["features"])
    ]
    chunks = chunks_of(rows, selection, table.crs_of)
    return merge_profiles(request.of_rows(assess(chunk)) for chunk in chunks)
