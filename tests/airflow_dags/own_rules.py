"""A gate with a team's own rules, and with outputs."""

from datetime import date

import shapely
from airflow.sdk import DAG

from spatial_health import Rule
from spatial_health.airflow import SpatialHealthGate


def not_the_first(rows):
    return rows["id"] != 1


with DAG("own_rules"):
    SpatialHealthGate(
        path="{{ dag_run.conf.path }}",
        expect={"between": {"id": [0, float("inf")], "day": [date(2026, 1, 1), date(2027, 1, 1)]}},
        rules=[
            not_the_first,
            Rule(name="has_area", function=lambda rows: shapely.area(rows.geometries) > 0),
            {"name": "not_the_second", "sql": "id <> 2"},
        ],
        clean_rows="{{ dag_run.conf.clean }}",
        retries=0,
    )
