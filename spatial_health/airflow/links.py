"""The link from the gate's task to its report."""

from typing import Any
from urllib.parse import quote, urlencode, urljoin, urlsplit

from airflow.sdk import BaseOperatorLink, conf

PLUGIN_PATH = "/spatial-health"
# Airflow's UI shows only links to the web. These pages ask the reader to sign in.
_STORES = {
    "gs": "https://storage.cloud.google.com/{bucket}/{key}",
    "s3": "https://s3.console.aws.amazon.com/s3/object/{bucket}?prefix={key}",
}


class ReportLink(BaseOperatorLink):
    @property
    def name(self) -> str:
        return "Report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        """The log has the report as text, or else the reason why there is none."""
        return str(operator.report_link or getattr(ti_key, "log_url", ""))


def web_address(report: str) -> str | None:
    """Where a browser finds a report that was written to object storage."""
    scheme, _, rest = report.partition("://")
    if scheme not in _STORES:
        return None
    bucket, _, key = rest.partition("/")
    return _STORES[scheme].format(bucket=quote(bucket.rpartition("@")[2]), key=quote(key))


def _base_url() -> str:
    return conf.get("api", "base_url", fallback="") or ""


def airflow_path() -> str:
    """Where on its host Airflow is served."""
    return urlsplit(_base_url()).path.rstrip("/")


def in_plugin(page: str, ti: Any) -> str:
    """The path of one of the plugin's pages about a task."""
    task = {name: getattr(ti, name) for name in ("dag_id", "run_id", "task_id", "map_index")}
    return f"{airflow_path()}{PLUGIN_PATH}/{page}?{urlencode(task)}"


def served(page: str, ti: Any) -> str:
    """With its host, if Airflow knows that, so that a callback can send it on."""
    return urljoin(_base_url(), in_plugin(page, ti))


def for_markdown(url: str) -> str:
    return quote(url, safe=":/?&=%#@+")
