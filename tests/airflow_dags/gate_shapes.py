"""DAGs of many shapes. Each task that runs leaves a file in the run's `marks` folder."""

from datetime import timedelta
from pathlib import Path

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.date_time import DateTimeSensorAsync
from airflow.sdk import (
    DAG,
    Asset,
    ObjectStoragePath,
    TriggerRule,
    get_current_context,
    task,
    task_group,
)
from airflow.sdk.exceptions import AirflowSkipException

from spatial_health.airflow import SpatialHealthGate, gate_outcomes

PATH, LEDGER = "{{ dag_run.conf.path }}", "{{ dag_run.conf.ledger }}"


def leave_mark(context, suffix="", text=""):
    ti = context["ti"]
    index = f"[{ti.map_index}]" if ti.map_index >= 0 else ""
    Path(context["dag_run"].conf["marks"], f"{ti.task_id}{index}{suffix}").write_text(text)


@task
def mark(value=None):
    leave_mark(get_current_context())
    return value


def step(name, rule="all_success", **arguments):
    return mark.override(task_id=name, trigger_rule=rule, **arguments)()


with DAG("every_rule"):
    gate = SpatialHealthGate(
        path=PATH,
        allow=["notify"],
        pool="gates",
        outlets=[Asset("gated_parcels")],
        on_skipped_callback=lambda context: leave_mark(context, ".on_skipped"),
    )
    other = step("other")
    for rule in set(TriggerRule) - {TriggerRule.ALWAYS, TriggerRule.ALL_DONE_SETUP_SUCCESS}:
        consumer = step(rule.value, rule)
        gate >> consumer
        if not rule.value.startswith("one_"):
            other >> consumer
    notify = step("notify", "all_done")
    gate >> notify >> step("after_notify") >> step("grandchild", "all_done")
    gate >> step("cleanup").as_teardown()
    gate >> mark.override(task_id="mapped", trigger_rule="none_failed").expand(value=[1])
    gate >> EmptyOperator(task_id="empty", trigger_rule="none_failed")
    gate >> step(
        "hooked", "none_failed", pre_execute=lambda context: leave_mark(context, ".own_hook")
    )

with DAG("from_trigger"):
    SpatialHealthGate(path=PATH) >> DateTimeSensorAsync(
        task_id="wait",
        target_time="2020-01-01T00:00:00Z",
        start_from_trigger=True,
        trigger_rule="none_failed",
    )

with DAG("chain"):
    (
        step("ingest")
        >> SpatialHealthGate(path=PATH)
        >> step("child")
        >> step("grandchild", "none_failed")
    )

with DAG("repairing"):
    gate = SpatialHealthGate(
        conn_id="{{ dag_run.conf.conn_id }}",
        ledger_conn_id="{{ dag_run.conf.conn_id }}",
        table="t",
        repair=True,
        report=ObjectStoragePath("file:///{{ dag_run.conf.marks[1:] }}/reports/batch.html"),
    )
    gate >> step("publish")

with DAG("configured"):
    gate = SpatialHealthGate(
        dataset="parcels",
        config="{{ dag_run.conf.config }}",
        ledger_conn_id="embedded_ledger",
        report=ObjectStoragePath("s3://data/reports/{{ run_id }}.html"),
    )
    gate >> step("publish")

with DAG("branches"):

    @task.branch
    def choose():
        return "left.check"

    branch, join = choose(), step("join", "none_failed_min_one_success")
    for side in ("left", "right"):
        branch >> SpatialHealthGate(side, path=PATH) >> join


with DAG("optional_parent"):

    @task
    def optional():
        raise AirflowSkipException

    join = step("join", "none_failed_min_one_success")
    [step("load"), optional()] >> SpatialHealthGate("left", path=PATH) >> join
    SpatialHealthGate("right", path=PATH) >> join

with DAG("optional_parent_on_a_branch"):

    @task.branch
    def choose_all():
        return ["load", "optional", "right.check"]

    parents, right = [step("load"), optional()], SpatialHealthGate("right", path=PATH)
    left = SpatialHealthGate("left", path=PATH)
    choose_all() >> [*parents, right.task]
    parents >> left
    [left, right] >> step("join", "none_failed_min_one_success")

with DAG("empty_rule"):

    @task
    def no_boundary():
        return None

    SpatialHealthGate(path=PATH, expect={"within": no_boundary()}) >> step("publish")


@task
def discover(dag_run=None):
    return dag_run.conf["paths"]


@task_group
def tile(path, review):
    gate = SpatialHealthGate(path=path, allow=["collect"], ledger=LEDGER, review=review)
    gate >> step("process", "none_failed")


@task(trigger_rule="all_done")
def collect():
    outcomes = gate_outcomes()
    leave_mark(get_current_context())
    return {side: [item["path"] for item in getattr(outcomes, side)] for side in ("passed", "held")}


for name, review in {"tiles": False, "reviewed_tiles": True}.items():
    with DAG(name):
        tiles = tile.partial(review=review).expand(path=discover())
        tiles >> [collect(), step("needs_all", "none_failed")]


@task_group
def either_side(path):
    """A file takes the branch that its folder names. Branch operators skip nothing in here."""

    @task
    def only_in(path, *folders):
        if Path(path).parent.name not in folders:
            raise AirflowSkipException

    left, right = SpatialHealthGate("left", path=path), SpatialHealthGate("right", path=path)
    only_in.override(task_id="load_left")(path, "left", "partly") >> left
    only_in.override(task_id="optional")(path, "left") >> left
    only_in.override(task_id="load_right")(path, "right", "partly") >> right
    [left, right] >> step("join", "none_failed_min_one_success")


with DAG("mapped_branches"):
    either_side.expand(path=discover()) >> step("needs_all", "none_failed")

for name, arguments in {
    "reviewed": {},
    "reviewed_in_haste": {"review_timeout": timedelta(seconds=2)},
    "reviewed_with_a_rule": {"expect": {"allowed": {"zone": ["a"]}}},
    "reviewed_with_values": {
        "expect": {"allowed": {"zone": ["a"]}},
        "show_values": True,
        "review_timeout": timedelta(seconds=2),
    },
    "reviewed_with_own_site": {
        "report": "{{ dag_run.conf.marks }}/../reports/{{ run_id }}.html",
        "report_url": "http://127.0.0.1/{{ run_id }}.html",
    },
}.items():
    with DAG(name, params={"of_the_dag": 1}):
        gate = SpatialHealthGate(
            path=PATH,
            ledger_conn_id="{{ dag_run.conf.conn_id }}",
            review=True,
            retries=10,
            retry_delay=timedelta(seconds=2),
            retry_exponential_backoff=0,
            pool="gates",
            outlets=[Asset("reviewed_parcels")],
            **arguments,
        )
        gate >> step("publish", "all_done")

with DAG("reviewed_without_ledger"):
    SpatialHealthGate(path=PATH, review=True)

with DAG("lineage_of_files"):
    SpatialHealthGate(path=PATH, outlets=[Asset("file:///published/parcels.gpkg")])

with DAG("lineage_of_a_table"):
    SpatialHealthGate(
        conn_id="{{ dag_run.conf.conn_id }}",
        table="t",
        ledger="{{ var.value.ledger }} sslpassword=hunter2",
        review=True,
    )

for name, arguments in {
    "table": {},
    "table_with_timeout": {"execution_timeout": timedelta(seconds=2)},
}.items():
    with DAG(name, default_args={"retries": 1, "retry_delay": timedelta(seconds=2)}):

        @task
        def ingest(dag_run=None):
            return dag_run.conf.get("batch_id")

        gate = SpatialHealthGate(
            conn_id="{{ dag_run.conf.conn_id }}", table="t", batch_id=ingest(), **arguments
        )
        gate >> step("publish")

with DAG("notifying"):
    SpatialHealthGate(path=PATH, ledger=LEDGER, notify=["{{ dag_run.conf.notify }}"])
