"""The link from the gate's task to its report."""

from typing import Any
from urllib.parse import quote, urlencode, urljoin, urlsplit

from airflow.sdk import BaseOperatorLink, conf

PLUGIN_PATH = "/spatial-health"
# Airflow's UI shows only HTTP links, so use each store's console, which requires a login.
_STORES = {
    "gs": "https://storage.cloud.google.com/{bucket}/{key}",
    "s3": "https://s3.console.aws.amazon.com/s3/object/{bucket}?prefix={key}",
}


class ReportLink(BaseOperatorLink):
    @property
    def name(self) -> str:
        return "Report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        """The report's URL, or else that of the task log, which has the report as text or the error."""
        return str(operator.report_link or getattr(ti_key, "log_url", ""))


def web_address(report: str) -> str | None:
    """The browser URL of a report in object storage, or None for an unknown store."""
    scheme, _, rest = report.partition("://")
    if scheme not in _STORES:
        return None
    bucket, _, key = rest.partition("/")
    return _STORES[scheme].format(bucket=quote(bucket.rpartition("@")[2]), key=quote(key))


def _base_url() -> str:
    return conf.get("api", "base_url", fallback="") or ""


def airflow_path() -> str:
    """The path prefix of Airflow's base URL."""
    return urlsplit(_base_url()).path.rstrip("/")


def in_plugin(page: str, ti: Any) -> str:
    """The URL path of a plugin page for this task instance."""
    task = {name: getattr(ti, name) for name in ("dag_id", "run_id", "task_id", "map_index")}
    return f"{airflow_path()}{PLUGIN_PATH}/{page}?{urlencode(task)}"


def served(page: str, ti: Any) -> str:
    """The page's absolute URL if `base_url` is configured, so that callbacks can forward it."""
    return urljoin(_base_url(), in_plugin(page, ti))


def for_markdown(url: str) -> str:
    return quote(url, safe=":/?&=%#@+")
