"""Adds the gate's pages to Airflow's API server."""

from typing import Any

from airflow.sdk.plugins_manager import AirflowPlugin

from spatial_health.airflow.links import PLUGIN_PATH


async def _app(scope: Any, receive: Any, send: Any) -> None:
    # Imported lazily: every task loads the plugins, and the API server is slow to import.
    from spatial_health.airflow.pages import app

    await app(scope, receive, send)


class SpatialHealthPlugin(AirflowPlugin):
    name = "spatial_health"
    fastapi_apps = [{"name": "Spatial Health", "app": _app, "url_prefix": PLUGIN_PATH}]  # noqa: RUF012 (as in the base class)
