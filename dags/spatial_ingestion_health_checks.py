"""### Cadastral parcels, gated

Ingests a delivery into `raw_ingestion_layer`, judges it against the published parcels, and only
then transforms and publishes it. Each of those steps verifies, in its own transaction, that
staging still has the rows that passed. Create the tables with `sql/demo/schema.sql`, whose deliveries
`bowtie`, `mixed_srid` and `annexation` show what the gate does with a bad batch.

A few bad rows do not hold the day: the gate lists them in `ingestion_offenders`, and `transform`
leaves them out. The delivery `stray` shows that.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import DAG, Param, task
from airflow.sdk.definitions.callback import SyncCallback
from airflow.sdk.definitions.deadline import DeadlineAlert, DeadlineReference
from airflow.sdk.exceptions import AirflowFailException

from pipelines import warehouse
from spatial_health import verify
from spatial_health.airflow import SpatialHealthGate
from spatial_health.airflow.callbacks import log_failure, log_missed_deadline

CONNECTION = "gis_warehouse"
DATASET, STAGING = "cadastral_parcels", "raw_ingestion_layer"


def _connect() -> Any:
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    return PostgresHook(postgres_conn_id=CONNECTION).get_conn()


def _verified(batch_id: str) -> Any:
    """A connection whose transaction sees the very rows that passed, whatever is loaded meanwhile."""
    connection = _connect()
    found = verify(connection=connection, dataset=DATASET, table=STAGING, batch_id=batch_id)
    if not found:
        connection.close()
        raise AirflowFailException(f"The staged rows are not accepted: {found.why}")
    return connection


class _TestableDAG(DAG):
    def test(self, *args: Any, **kwargs: Any) -> Any:
        # Airflow 3.3 crashes at the end of a successful `dag.test()` if the DAG has a deadline.
        deadline, self.deadline = self.deadline, None
        try:
            return super().test(*args, **kwargs)
        finally:
            self.deadline = deadline


with _TestableDAG(
    "spatial_ingestion_health_checks",
    schedule="@daily",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    max_active_tasks=1,
    default_args={
        "retries": 2,
        "retry_delay": timedelta(seconds=30),
        "retry_exponential_backoff": 2.0,
        "on_failure_callback": log_failure,
    },
    deadline=DeadlineAlert(
        reference=DeadlineReference.DAGRUN_QUEUED_AT,
        interval=timedelta(hours=2),
        callback=SyncCallback(log_missed_deadline),
    ),
    params={
        "delivery": Param("clean", type="string", description="A delivery in parcel_deliveries.")
    },
    tags=["spatial-health"],
    doc_md=__doc__,
) as dag:

    @task
    def ingest(**context: Any) -> int:
        delivery = context["params"]["delivery"]
        return warehouse.execute(
            _connect(), "ingest", batch_id=context["run_id"], delivery=delivery
        )

    @task
    def transform(**context: Any) -> int:
        return warehouse.execute(
            _verified(context["run_id"]), "transform", batch_id=context["run_id"]
        )

    @task
    def publish(**context: Any) -> int:
        return warehouse.execute(
            _verified(context["run_id"]), "publish", batch_id=context["run_id"]
        )

    ingested = ingest()
    gate = SpatialHealthGate(
        conn_id=CONNECTION,
        ledger_conn_id=CONNECTION,
        dataset=DATASET,
        table=STAGING,
        batch_id="{{ run_id }}",
        srid=25832,
        reference_table="validated_master_layer",
        reference_where="layer_type = 'cadastral'",
        ignore_columns=["layer_type", "area_m2"],  # only the published layer has them
        index_tables=["validated_master_layer"],
        expect={"unique": ["parcel_id"], "not_null": ["parcel_id"]},
        rules=[{"name": "parcel_sized", "sql": "ST_Area(geom) BETWEEN 10 AND 1e6"}],
        thresholds={"max_stray_ratio": 0.01, "max_rule_failed_ratio": 0.01},
        offenders_table="ingestion_offenders",
        expected_interval="26h",
    )
    ingested >> gate >> transform() >> publish()
