"""Gates on one delivery, in each kind of store."""

from airflow.sdk import DAG

from spatial_health.airflow import SpatialHealthGate

LAYERS = {
    "addresses": {
        "id_column": "address_id",
        "expect": {"within_layer": "parcels", "within_by": "pin"},
    },
    "owners": {"id_column": "deed", "expect": {"references": {"pin": "parcels.pin"}}},
}
SOURCES = {
    "gpkg": {"path": "{{ dag_run.conf.gpkg }}"},
    "gdb": {"path": "{{ dag_run.conf.gdb }}"},
    "schema": {"schema": "county", "conn_id": "{{ dag_run.conf.conn_id }}"},
}

with DAG("lineage_of_deliveries"):
    for name, source in SOURCES.items():
        offenders = f"{{{{ dag_run.conf.marks }}}}/../{name}.gpkg"
        SpatialHealthGate(name, **source, layers=LAYERS, offenders=offenders, retries=0)
