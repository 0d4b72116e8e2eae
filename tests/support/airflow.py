"""A real Airflow on loopback: API server, DAG processor and scheduler, on PostgreSQL."""

import json
import os
import re
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx
from psycopg.conninfo import conninfo_to_dict

from tests.support.servers import free_port, running, wait_for

ROOT = Path(__file__).parents[2]
AIRFLOW = Path(sys.executable).with_name("airflow")
USER = "on_call"
GUEST = "guest"
"""Can sign in, and may read nothing."""
VIEWER = "viewer"
"""May read, but not answer."""
# Only two DAGs send lineage, and with all of their tasks' attributes.
_LINEAGE_POLICY = [
    {"scope": {}, "controls": {"emit": False}},
    {
        "scope": {"dag_id": "lineage_.*"},
        "match_mode": "regex",
        "controls": {"emit": True, "include_full_task_info": True},
    },
]


def connection_json(dsn, **extra):
    parts = conninfo_to_dict(dsn)
    fields = {"host": "host", "login": "user", "password": "password", "schema": "dbname"}
    named = {field: parts.get(key) for field, key in fields.items()}
    return named | {
        "conn_type": "postgres",
        "port": int(parts.get("port", 5432)),
        "extra": json.dumps(extra),
    }


def environment(home, **variables):
    bundles = [
        {
            "name": folder.name,
            "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle",
            "kwargs": {"path": str(folder)},
        }
        for folder in (ROOT / "dags", ROOT / "tests/airflow_dags")
    ]
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AIRFLOW", "GRPC"))
    }
    return inherited | {
        "PATH": f"{AIRFLOW.parent}{os.pathsep}{os.environ['PATH']}",
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles),
        **variables,
    }


@dataclass
class DagRun:
    airflow: "Airflow"
    dag_id: str
    run_id: str

    @property
    def url(self):
        return f"dags/{self.dag_id}/dagRuns/{self.run_id}"

    @property
    def state(self):
        return self.airflow.call("GET", self.url)["state"]

    def wait(self, seconds=180):
        wait_for(lambda: self.state in ("success", "failed"), seconds, self.url, pause=0.4)
        return self

    @property
    def tasks(self):
        """Task instances by id, with `[index]` after those that are mapped."""
        listed = self.airflow.call("GET", f"{self.url}/taskInstances?limit=100")["task_instances"]
        return {
            ti["task_id"] + (f"[{ti['map_index']}]" if ti["map_index"] >= 0 else ""): ti
            for ti in listed
        }

    @property
    def states(self):
        return {name: ti["state"] for name, ti in self.tasks.items()}

    @property
    def asset_events(self):
        return self.airflow.call("GET", f"assets/events?source_run_id={self.run_id}")[
            "total_entries"
        ]

    def xcom(self, task_id, key="return_value"):
        return self.airflow.call("GET", f"{self.url}/taskInstances/{task_id}/xcomEntries/{key}")[
            "value"
        ]

    def _logs(self, task_id):
        return (
            self.airflow.home / f"logs/dag_id={self.dag_id}/run_id={self.run_id}/task_id={task_id}"
        )

    def log(self, task_id):
        return "".join(file.read_text() for file in sorted(self._logs(task_id).rglob("*.log")))

    def clear(self, *task_ids, downstream=True, wait=True):
        request = {
            "dag_run_id": self.run_id,
            "task_ids": task_ids,
            "include_downstream": downstream,
        }
        self.airflow.call(
            "POST",
            f"dags/{self.dag_id}/clearTaskInstances",
            dry_run=False,
            only_failed=False,
            **request,
        )
        return self.wait() if wait else self

    def mark(self, task_id, state):
        self.airflow.call("PATCH", f"{self.url}/taskInstances/{task_id}", new_state=state)

    def link(self, task_id, index=-1):
        url = f"{self.url}/taskInstances/{task_id}/links?map_index={index}"
        return self.airflow.call("GET", url)["extra_links"]["Report"]

    def request(self, task_id, index=-1):
        """Waits until the task asks a person, and gives what it asks."""
        name = task_id + (f"[{index}]" if index >= 0 else "")
        wait_for(lambda: self.states.get(name) == "awaiting_input", 90, "the request", pause=0.4)
        # If the task resumes before the scheduler has seen its worker exit, Airflow fails the try.
        attempt = self.tasks[name]["try_number"]
        key = (
            f"task_id='{task_id}', run_id='{self.run_id}', try_number={attempt}, map_index={index})"
        )
        exited = re.compile(f"executor event with state success.*{re.escape(key)}")
        folder = self._logs(task_id) / (f"map_index={index}" if index >= 0 else "")

        def has_exited():
            asked = (folder / f"attempt={attempt}.log").read_text().count("Waiting for response")
            return len(exited.findall((self.airflow.home / "scheduler.log").read_text())) >= asked

        wait_for(has_exited, what="the worker to exit", pause=0.4)
        return self.airflow.call("GET", f"{self.url}/taskInstances/{task_id}/{index}/hitlDetails")

    def answer(self, task_id, option, index=-1, **form):
        self.request(task_id, index)
        url = f"{self.url}/taskInstances/{task_id}/{index}/hitlDetails"
        self.airflow.call("PATCH", url, chosen_options=[option], params_input=form)
        return self


class Airflow:
    def __init__(self, home, client, login, variables):
        self.home, self.client, self.login, self.variables = home, client, login, variables

    def call(self, method, url, **body):
        response = self.client.request(method, f"/api/v2/{url}", json=body or None)
        assert response.is_success, response.text
        return response.content and response.json()

    def connect(self, conn_id, dsn, **extra):
        self.client.delete(f"/api/v2/connections/{conn_id}")
        self.call("POST", "connections", connection_id=conn_id, **connection_json(dsn, **extra))
        return conn_id

    def trigger(self, dag_id, logical_date=None, **conf):
        wait_for(
            lambda: self.client.get(f"/api/v2/dags/{dag_id}").is_success, 90, dag_id, pause=0.4
        )
        run_id = f"test_{uuid.uuid4().hex[:8]}"
        conf = json.loads(json.dumps(conf, default=str))
        self.call(
            "POST",
            f"dags/{dag_id}/dagRuns",
            dag_run_id=run_id,
            logical_date=logical_date,
            conf=conf,
        )
        return DagRun(self, dag_id, run_id)


@contextmanager
def airflow_server(home, metadata_dsn, **variables):
    port, parts = free_port(), conninfo_to_dict(metadata_dsn)
    query = "&".join(f"{key}={quote(value)}" for key, value in parts.items())
    settings = {
        "DATABASE__SQL_ALCHEMY_CONN": f"postgresql+psycopg://?{query}",
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__PARALLELISM": "3",
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin,{VIEWER}:viewer,{GUEST}:",
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
        "API__HOST": "127.0.0.1",
        "API__PORT": str(port),
        "API__BASE_URL": f"http://127.0.0.1:{port}",
        "API_AUTH__JWT_SECRET": uuid.uuid4().hex * 2,
        "SCHEDULER__USE_JOB_SCHEDULE": "false",
        "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.2",
        "SCHEDULER__TRIGGER_TIMEOUT_CHECK_INTERVAL": "1",
        "OPENLINEAGE__TRANSPORT": json.dumps(
            {"type": "file", "log_file_path": str(home / "lineage.jsonl"), "append": True}
        ),
        "OPENLINEAGE__EMISSION_POLICY": json.dumps(_LINEAGE_POLICY),
        "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
        "WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
    }
    login = {"username": USER, "password": uuid.uuid4().hex}
    (home / "passwords.json").write_text(
        json.dumps(dict.fromkeys([USER, VIEWER, GUEST], login["password"]))
    )
    env = environment(
        home, **{f"AIRFLOW__{key}": value for key, value in settings.items()}, **variables
    )
    subprocess.run([AIRFLOW, "db", "migrate"], env=env, check=True, capture_output=True)
    with ExitStack() as stack:
        for command in (["api-server"], ["dag-processor"], ["scheduler", "--skip-serve-logs"]):
            stack.enter_context(
                running([AIRFLOW, *command], home / f"{command[0]}.log", env=env, cwd=home)
            )
        client = stack.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)
        )

        def token():
            with suppress(httpx.TransportError):
                return client.post("/auth/token", json=login).json()["access_token"]

        client.headers["Authorization"] = (
            f"Bearer {wait_for(token, 120, 'the API server', pause=0.5)}"
        )
        yield Airflow(home, client, login, env)
