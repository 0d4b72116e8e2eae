"""What happens while a DAG is parsed. Airflow is imported only in a child process."""

import json
import subprocess
import sys

import pytest

from tests.support import airflow as support

pytestmark = pytest.mark.slow

SHAPES = {
    "always": "SpatialHealthGate(path='a') >> task('a') >> task('publish', 'always')",
    "eager": "[SpatialHealthGate(path='a'), task('other')] >> task('publish', 'one_success')",
    "eager_allowed": "[SpatialHealthGate(path='a', allow=['b']), task('other')] >> task('b', 'one_failed')",
    "allowed_later": "g = SpatialHealthGate(path='a'); t = task('b', 'always'); g >> t; g.allow(t)",
    "allow_misspelt": "SpatialHealthGate(path='a', allow=['notfy']) >> task('notify')",
    "option_misspelt": "SpatialHealthGate(path='a', sird=4326)",
    "option_wrong": "SpatialHealthGate(path='{{ x }}', load='full')",
    "stub": "SpatialHealthGate(path='a') >> task('a') >> in_go()",
    "stub_mapped": "SpatialHealthGate(path='a') >> in_go.expand(item=[1])",
    "stub_allowed": "SpatialHealthGate(path='a', allow=['in_go']) >> in_go()",
    "stub_before": "in_go() >> SpatialHealthGate(path='a')",
    "reviewed": "SpatialHealthGate(path='a', review=True) >> task('a')",
    "review_timeout_wrong": "SpatialHealthGate(path='a', review=True, review_timeout=60)",
    "two_gates": "SpatialHealthGate(path='a') >> SpatialHealthGate(path='b')",
    "secret": "SpatialHealthGate(table='t', dsn='password=hunter2', ledger='postgresql://u:hunter2@x/y', notify='json://x/hunter2') >> "
    "BashOperator.partial(task_id='m').expand(bash_command=['true'])",
}
PRELUDE = """
from airflow.sdk import DAG, task as decorate
from airflow.providers.standard.operators.bash import BashOperator
from spatial_health.airflow import SpatialHealthGate
def task(name, rule="all_success"):
    return BashOperator(task_id=name, bash_command="true", trigger_rule=rule)
@decorate.stub
def in_go(item=0): ...
"""
PROBE = """
import json, sys
from pathlib import Path
from airflow.dag_processing.dagbag import DagBag
from airflow.providers_manager import ProvidersManager
from airflow.serialization.serialized_objects import DagSerialization
before = set(sys.modules)
sys.path.append(sys.argv[1])
shapes, shipped = DagBag("shapes"), DagBag(sys.argv[1])
loaded = sorted(set(sys.modules) - before)
stored = lambda bag: {name: json.dumps(DagSerialization.to_dict(dag), default=str) for name, dag in bag.dags.items()}
Path("result.json").write_text(json.dumps({
    "errors": {Path(file).stem: text for file, text in (shapes.import_errors | shipped.import_errors).items()},
    "stored": stored(shapes) | stored(shipped),
    "loaded": loaded,
    "providers": list(ProvidersManager().providers),
}))
"""


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    home = tmp_path_factory.mktemp("parsing")
    (home / "shapes").mkdir()
    for name, line in SHAPES.items():
        (home / f"shapes/{name}.py").write_text(f"{PRELUDE}\nwith DAG({name!r}):\n    {line}\n")
    command = [sys.executable, "-c", PROBE, support.ROOT / "dags"]
    subprocess.run(command, env=support.environment(home), cwd=home, check=True)
    return json.loads((home / "result.json").read_text())


def test_only_the_impossible_and_the_mistaken_are_refused(parsed):
    expected = {
        "always": "task 'publish' has trigger rule 'always'",
        "eager": "task 'publish' has trigger rule 'one_success'",
        "stub": "task 'in_go' is a @task.stub",
        "stub_mapped": "task 'in_go' is a @task.stub",
        "allow_misspelt": "did you mean 'notify'",
        "option_misspelt": "did you mean 'srid'",
        "review_timeout_wrong": "review_timeout is a timedelta",
        "option_wrong": "'snapshot', 'incremental' or 'changes'",
    }
    assert parsed["errors"].keys() == expected.keys()
    for name, message in expected.items():
        assert message in parsed["errors"][name]


def test_parsing_loads_nothing_heavy(parsed):
    heavy = {
        "psycopg",
        "shapely",
        "pyproj",
        "pyogrio",
        "pyarrow",
        "numpy",
        "pandas",
        "rasterio",
        "laspy",
        "pyflwdir",
        "google.cloud.bigquery",
        "s3fs",
        "gcsfs",
    }
    assert not heavy & set(parsed["loaded"])


def test_what_airflow_stores_has_no_password_and_does_not_change_between_parses(parsed):
    for stored in parsed["stored"].values():
        assert "hunter2" not in stored
        assert " at 0x" not in stored


def test_the_package_is_a_provider(parsed):
    assert "spatial-health" in parsed["providers"]


def test_the_ingestion_dag_is_scheduled_as_documented(parsed):
    dag = json.loads(parsed["stored"]["spatial_ingestion_health_checks"])["dag"]
    assert (dag["catchup"], dag["max_active_runs"], dag["max_active_tasks"]) == (False, 1, 1)
    assert dag["timetable"]["__var"]["expression"] == "0 0 * * *"
    assert "7200" in json.dumps(dag["deadline"])
    retries = {(task["__var"]["retries"], task["__var"]["retry_delay"]) for task in dag["tasks"]}
    assert retries == {(2, 30)}


RENAME = """
from airflow.sdk import BaseOperator
BaseOperator.{0} = property(lambda t: vars(t).get("new"), lambda t, v: vars(t).update(new=v))
"""
GATED = """
with DAG("d") as dag:
    gate = SpatialHealthGate(path="a")
    gate >> task("publish")
"""


def run_script(home, text):
    (home / "script.py").write_text(PRELUDE + text)
    command = [sys.executable, home / "script.py"]
    return subprocess.run(command, env=support.environment(home), text=True, capture_output=True)


@pytest.mark.parametrize("name", ["_pre_execute_hook", "on_execute_callback"])
def test_an_airflow_that_renames_what_the_guard_sets_is_refused(tmp_path, name):
    error = run_script(tmp_path, RENAME.format(name) + GATED).stderr
    assert "cannot guard the tasks after it on this version of Airflow (a task keeps its" in error


def test_a_gate_fails_if_airflow_never_let_it_guard_the_dag(tmp_path):
    error = run_script(tmp_path, GATED + "gate.task._pre_execute_hook({})").stderr
    assert "AirflowFailException: Airflow did not validate this DAG" in error


def test_only_review_needs_a_recent_standard_provider(tmp_path):
    older = "from importlib import metadata; metadata.version = lambda name: '1.12.2'\n"
    script = f"{GATED}    {older}    SpatialHealthGate(path='b'); print('parsed')\n"
    ended = run_script(tmp_path, script + "    SpatialHealthGate(path='c', review=True)")
    assert "parsed" in ended.stdout
    assert "pip install 'apache-airflow-providers-standard>=1.12.3'" in ended.stderr


def test_without_airflow_the_install_command_is_given():
    script = "import sys; sys.modules['airflow'] = None; from spatial_health.airflow import SpatialHealthGate"
    error = subprocess.run([sys.executable, "-c", script], text=True, capture_output=True).stderr
    assert "pip install 'spatial-health[airflow]'" in error
