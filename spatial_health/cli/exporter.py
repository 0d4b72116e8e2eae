"""`spatial-health exporter`."""

import sys

from spatial_health.cli.flags import flag, on_ledger
from spatial_health.config import datasets as config
from spatial_health.config.options import Options
from spatial_health.ledger import summary
from spatial_health.ledger.database import Ledger
from spatial_health.model.errors import ConfigError, Stopped
from spatial_health.model.status import DatasetStatus

# Below Prometheus's default scrape timeout, so that a locked ledger shows as down.
_LEDGER_TIMEOUT_SECONDS = 5


@on_ledger(
    config="The config file with the datasets that ought to have run: spatial-health.toml unless set."
)
def command(
    options: Options,
    port: int = flag("--port NUMBER", "The port to listen on.", 9466, min=0, max=65535),
    host: str = flag("--host ADDRESS", "The address to listen on.", "127.0.0.1"),
) -> None:
    """Serve the ledger to Prometheus."""
    from prometheus_client import start_http_server

    from spatial_health.outputs.prometheus import registry

    ledger = Ledger.at(options.ledger, timeout=_LEDGER_TIMEOUT_SECONDS)
    configured = config.datasets_of(options)
    places = {name: config.place_of(own.ledger) for name, own in configured.items()}
    # If no dataset names this ledger, it may be theirs under another URL, such as a read-only one.
    if (here := config.place_of(options.ledger)) in places.values():
        configured = {name: own for name, own in configured.items() if places[name] in (here, None)}

    def read() -> list[DatasetStatus]:
        with ledger.reading() as sql:
            found = {status.name: status for status in summary.statuses(sql)}
        for name, dataset in configured.items():
            status = found.get(name, DatasetStatus(name=name, runs={}, quarantined=0))
            found[name] = config.as_configured(status, dataset)
        return list(found.values())

    try:
        server, thread = start_http_server(port, host, registry(read))
    except OSError as error:
        raise ConfigError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    print(f"Serving http://{host}:{server.server_port}/metrics", file=sys.stderr)
    try:
        thread.join()
    except Stopped:
        server.shutdown()
