"""The link from the gate's task to its report."""

from typing import Any
from urllib.parse import quote

from airflow.sdk import BaseOperatorLink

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
        return str(operator.written_to or getattr(ti_key, "log_url", ""))


def web_address(report: str) -> str | None:
    """Where a browser finds a report that was written to object storage."""
    scheme, _, rest = report.partition("://")
    if scheme not in _STORES:
        return None
    bucket, _, key = rest.partition("/")
    return _STORES[scheme].format(bucket=quote(bucket.rpartition("@")[2]), key=quote(key))
